"""Carries out a command, and sees that it gets an answer."""

from __future__ import annotations

import time
from dataclasses import replace

from sqlalchemy.orm import Session

from bot.digest import offers
from bot.github.commands import STOPPED, USAGE, WITHDRAWN, Command
from bot.github.payloads import IssueComment
from bot.github.thread import Thread
from bot.github.triggers import REFUSAL
from bot.render.text import sentence
from bot.service import checks, erase, jobs, orders, quotas
from bot.service.context import Service
from bot.service.digest.stored import CHECK
from bot.service.results import configuration_note, orders_for
from bot.service.retries import schedule
from bot.service.store.tables import Case, Delivery, Repository, Tally

ANSWER = "<!-- whichop answer"
ON_A_PULL_REQUEST = """\
whichop takes commands on issues. To check this pull request:

- `whichop retest CASES --backend NAME@BUILD` runs the stored cases on its wheel, as a workflow step. \
It prints what the wheel fixes and breaks, and exits with 1 on a regression. See "Retest" in whichop's \
`docs/commands.md`.
- Once the operator has named the wheel as a build, `/whichop rerun NAME@BUILD` on an issue adds the result \
to the answer there."""


def run_command(
    service: Service, session: Session, case: Case, thread: Thread, delivery: Delivery, command: Command
) -> None:
    assert delivery.event and delivery.event.comment
    comment = delivery.event.comment
    remote = service.remote(case.repository)
    by_maintainer = remote.can_triage(comment.author.login)
    if not by_maintainer and not quotas.may_be_answered(session, comment.author.id):
        may_reply = False
    else:
        may_reply = not service.in_shadow(case.repository)

    # `answer` is always said, and `receipt` only where a reaction cannot be.
    answer = receipt = None
    understood = True
    if command.name == "help" and not command.mistake:
        answer = USAGE
    elif not by_maintainer and comment.author.login != thread.issue.author.login:
        answer, understood = REFUSAL, False
    elif command.mistake:
        answer, understood = f"{sentence(command.mistake, 600)}\n\n{USAGE}", False
    elif refusal := offers.refusal(command.targets):
        answer, understood = refusal, False
    elif comment.id >= case.last_command:  # or else a later command has overtaken it
        case.last_command = comment.id
        if command.name == "forget":
            receipt = _forget(service, session, case)
        elif command.name == "stop":
            receipt = _stop(service, session, case)
        elif command.name == "wrong":
            if understood := _wrong(service, session, case, command.why):
                receipt = WITHDRAWN
            else:
                answer = "There is no comment of whichop's here to withdraw."
        else:
            cause = f"comment {comment.id}" if delivery.event.action == "created" else delivery.id
            answer = _rerun(service, session, case, thread, comment, command, cause, by_maintainer)
            understood = answer is None
    session.commit()

    if may_reply:
        reacted = remote.react(comment.id, "eyes" if understood else "confused")
        text = answer or (None if reacted else receipt)
        _answer(service, session, case.repository, thread, comment, text)


def point_to_retest(
    service: Service, session: Session, repository: Repository, thread: Thread, comment: IssueComment
) -> None:
    """The answer to any command on a pull request."""
    if not service.in_shadow(repository) and quotas.may_be_answered(session, comment.author.id):
        _answer(service, session, repository, thread, comment, ON_A_PULL_REQUEST)


def _wrong(service: Service, session: Session, case: Case, why: str) -> bool:
    """Gives whether there was an answer to withdraw. One counts once, however often it is said."""
    job = case.job
    if job and job.withdrawn_at:
        return True
    if job is None or not (case.comment_id or case.posting_at):
        return False
    _stop(service, session, case, "stopped by `/whichop wrong`")
    job.withdrawn_at, job.why_wrong = time.time(), why
    kinds = ("withdrawn",) if case.comment_id else ("posted", "withdrawn")
    session.add_all(Tally(repository_id=case.repository_id, kind=kind) for kind in kinds)
    schedule(service, case)
    return True


def _forget(service: Service, session: Session, case: Case) -> str | None:
    receipt = None if case.comment_id else "Nothing of this issue is stored any more."
    erase.jobs(service, session, case, list(case.jobs))
    case.muted, case.title, case.brought, case.erased_serial = True, "", (), 0
    # A comment that came with a transfer is not on record, so look for one in any case.
    case.posting_at = case.posting_at or 0
    session.add(case)
    schedule(service, case)
    return receipt


def _stop(service: Service, session: Session, case: Case, reason: str = "stopped by `/whichop stop`") -> str:
    case.muted = True
    session.add(case)
    if case.job and case.job.finished_at is None:
        jobs.end(service, case.job, reason)
        schedule(service, case)
    elif case.job and (waiting := [order for order in orders_for(case.job, CHECK) if order.open]):
        orders.withdraw(service, waiting, reason)
        schedule(service, case)
    return STOPPED


def _rerun(
    service: Service,
    session: Session,
    case: Case,
    thread: Thread,
    comment: IssueComment,
    command: Command,
    cause: str,
    by_maintainer: bool,
) -> str | None:
    """Gives the reason if it does not start."""
    if jobs.was_started(case, cause):
        return None
    person = quotas.NOBODY if by_maintainer else comment.author.id
    if limit := quotas.reached(session, service.settings, case.repository.id, person):
        return f"Not run: {limit} is used up."
    case.muted = False
    case.brought = (*case.brought, comment.id)
    report = replace(thread, brought=case.brought).report(asked=True)
    if command.name == "rerun" and checks.start(
        service, session, case, report, command.targets, cause, person
    ):
        return None
    targets = checks.with_own_release(case, command.targets)
    job = jobs.start(service, session, case, report, cause=cause, person=person)
    job.asked, job.by_maintainer = True, by_maintainer
    job.targets, job.bisect = targets, command.name == "bisect"
    return None


def _answer(
    service: Service,
    session: Session,
    repository: Repository,
    thread: Thread,
    comment: IssueComment,
    text: str | None,
) -> None:
    """An answer goes under its command, where it is seen, and takes the place of the one before."""
    remote, marker = service.remote(repository), f"{ANSWER} {comment.id} -->"
    earlier = [one for one in thread.comments if service.github.wrote(one, ANSWER)]
    given = next((one for one in earlier if text and marker in (one.body or "")), None)
    if text and not given:
        parts = (text, configuration_note(repository), marker)
        remote.create_comment(thread.issue.number, "\n\n".join(filter(None, parts)))
        quotas.charge(session, repository.id, comment.author.id, "answers", 1)
    for one in earlier:
        if one is not given:
            remote.delete_comment(one.id)
