"""Records GitHub's deliveries, and asks for those that never arrived."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec
from msgspec.structs import replace
from sqlalchemy.dialects import postgresql, sqlite

from bot.github.payloads import Event
from bot.service.context import Service
from bot.service.publish import MARKER
from bot.service.retries import schedule, wake
from bot.service.store.tables import Delivery

log = logging.getLogger(__name__)

# How far back GitHub keeps them.
KEPT_SECONDS = 3 * 24 * 3600

ACTIONS = {
    "issues": {"opened", "reopened", "labeled", "edited", "closed", "unlocked", "deleted", "transferred"},
    "issue_comment": {"created", "edited", "deleted"},
    "installation": {"deleted"},
    "installation_repositories": {"removed"},
    "repository": {"deleted", "privatized", "publicized", "renamed", "transferred"},
}
_NEEDS = {
    "issues": ("installation", "repository", "issue"),
    "issue_comment": ("installation", "repository", "issue", "comment"),
    "repository": ("installation", "repository"),
}


class _Action(msgspec.Struct):
    action: object = None


def read_event(name: str, body: bytes) -> Event | None:
    """None for one that the bot does not act on. Raises ValueError for one that cannot be read."""
    try:
        if str(msgspec.json.decode(body, type=_Action).action) not in ACTIONS.get(name, ()):
            return None
        event = msgspec.json.decode(body, type=Event)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if missing := [part for part in _NEEDS.get(name, ("installation",)) if getattr(event, part) is None]:
        raise ValueError(f"it has no {missing[0]}")
    # The issue is read again when its turn comes, so its text need not be stored.
    return replace(event, issue=event.issue and replace(event.issue, body=None))


def _matters(service: Service, event: Event) -> bool:
    issue, comment = event.issue, event.comment
    if issue is None or event.repository is None:
        return True
    if issue.pull_request is not None and "/whichop" not in ((comment and comment.body) or "").lower():
        return False
    # What was stored is deleted even for an account that is no longer served.
    if event.action in ("deleted", "transferred") and comment is None:
        return True
    if not service.settings.serves(event.repository.owner_name):
        return False
    if comment is None:
        return True
    if comment.author.is_bot:
        by_a_person = event.sender is not None and not event.sender.is_bot
        return event.action == "deleted" and by_a_person and MARKER in (comment.body or "")
    before = event.changes and event.changes.body and event.changes.body.text
    commanding = "/whichop" in f"{comment.body} {before}".lower()
    return commanding or comment.author.login == issue.author.login


def delivery_of(service: Service, guid: str, name: str, event: Event | None) -> Delivery:
    delivery = Delivery(id=guid, name=name)
    if event and _matters(service, event):
        delivery.event = event
        schedule(service, delivery)
    return delivery


def record(service: Service, arrived: Sequence[Delivery]) -> list[Delivery]:
    """In one transaction. Gives those that are new and have something to do."""
    firsts = {one.id: one for one in reversed(arrived)}
    rows = [{"id": it.id, "name": it.name, "event": it.event, "due_at": it.due_at} for it in firsts.values()]
    insert = sqlite.insert if service.engine.dialect.name == "sqlite" else postgresql.insert
    with service.engine.begin() as connection:
        new = set(connection.scalars(insert(Delivery).on_conflict_do_nothing().returning(Delivery.id), rows))
    return [one for one in reversed(firsts.values()) if one.id in new and one.event]


class Recorder:
    """Records what arrives during one commit with the next, so that a burst waits for the database once."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: deque[tuple[Delivery, Future[None]]] = deque()
        self._writer = ThreadPoolExecutor(1, "recorder")
        # A thread of its own tells the workers, so that a slow Redis never delays an answer.
        self._messenger = ThreadPoolExecutor(1, "messenger")

    def submit(self, delivery: Delivery) -> Future[None]:
        """Done once the delivery is in the database."""
        recorded: Future[None] = Future()
        recorded.set_running_or_notify_cancel()  # It is recorded even if its sender leaves.
        self._waiting.append((delivery, recorded))
        self._writer.submit(self._flush)
        return recorded

    def _flush(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            new = record(self._service, [delivery for delivery, _ in batch]) if batch else []
        except Exception as error:
            for _, recorded in batch:
                recorded.set_exception(error)
            return
        for delivery in new:
            self._messenger.submit(wake, self._service, delivery)
        for _, recorded in batch:
            recorded.set_result(None)


def catch_up(service: Service, since: float) -> None:
    """GitHub never sends a failed delivery again by itself."""
    attempts = [attempt for attempt in service.github.attempts(since) if attempt.event in ACTIONS]
    arrived = {attempt.guid for attempt in attempts if 200 <= (attempt.status_code or 0) < 300}
    missed = {attempt.guid: attempt for attempt in reversed(attempts) if attempt.guid not in arrived}
    for attempt in missed.values():
        with service.session() as session:
            if session.get(Delivery, attempt.guid):
                continue
        log.info("asking for a missed delivery", extra={"delivery": attempt.guid})
        # Reading it works even while GitHub still cannot reach the listener.
        if (payload := service.github.payload(attempt)) is None:
            service.github.redeliver(attempt)
            continue
        try:
            event = read_event(attempt.event, msgspec.json.encode(payload))
        except ValueError:
            event = None
        for delivery in record(service, [delivery_of(service, attempt.guid, attempt.event, event)]):
            wake(service, delivery)
