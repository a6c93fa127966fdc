"""Requests through PyGithub, one at a time and within GitHub's rate limits."""

from __future__ import annotations

import itertools
import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
from github import Auth, Github, GithubException
from github.Requester import Requester

from bot.github.errors import Limited, Unavailable, classify, stated_wait
from bot.settings import Settings

T = TypeVar("T")

PAGE = 100
# GitHub itself gives up on a request after ten seconds.
TIMEOUT_SECONDS = 15
# So by then a comment that was sent is either there or never will be.
IN_FLIGHT_SECONDS = 12
# GitHub allows 80 a minute. The rest is left for a second bot worker.
_CREATIONS_A_MINUTE = 60
# GitHub needs one, from a repository's old name to its id.
_MOST_REDIRECTS = 3


class Connection:
    """One identity: the App or one of its installations. GitHub asks that each sends requests serially."""

    def __init__(self, settings: Settings, make_auth: Callable[[], Auth.Auth | None]) -> None:
        self._settings = settings
        self._make_auth = make_auth
        self._lock = threading.Lock()
        self._requester = self._connect()
        self._paused_until = 0.0
        self._created: deque[float] = deque(maxlen=_CREATIONS_A_MINUTE)

    def _connect(self) -> Requester:
        # PyGithub's own retries would repeat a POST that has already made its comment.
        return Github(
            auth=self._make_auth(),
            base_url=self._settings.github_api_url,
            user_agent="whichop",
            timeout=TIMEOUT_SECONDS,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def _pace(self, verb: str) -> None:
        now = time.monotonic()
        until = self._paused_until
        if verb == "POST" and len(self._created) == _CREATIONS_A_MINUTE:
            until = max(until, self._created[0] + 60)
        if until > now:
            raise Limited("waiting for GitHub's rate limit", until - now)
        if verb == "POST":
            self._created.append(now)

    def _send(self, verb: str, path: str, body: object) -> tuple[dict[str, Any], Any]:
        try:
            return self._request(verb, path, body)
        except GithubException as error:
            if error.status != 401:
                raise
        # The token expired early or was revoked. Nothing was done, so even a POST may be repeated.
        self._requester = self._connect()
        return self._request(verb, path, body)

    def _request(self, verb: str, path: str, body: object) -> tuple[dict[str, Any], Any]:
        """A write to a renamed repository is answered with 307, which PyGithub would take for success."""
        api = self._settings.github_api_url
        for _ in range(_MOST_REDIRECTS + 1):
            status, headers, text = self._requester.requestJson(verb, path, input=body)
            if status < 300:
                return headers, json.loads(text) if text else None
            location = str(headers.get("location", ""))
            if status >= 400 or not location.startswith(f"{api}/"):  # The token goes nowhere else.
                break
            path = location.removeprefix(api)
        try:
            said = json.loads(text)
        except ValueError:  # a proxy's page
            said = None
        raise GithubException(status, said, headers)

    def exchange(self, verb: str, path: str, body: object = None) -> tuple[dict[str, Any], Any]:
        """The answer's headers and JSON. Raises only GitHubError."""
        with self._lock:
            self._pace(verb)
            try:
                return self._send(verb, path, body)
            except GithubException as error:
                failure = classify(error, self._settings.github_wait_seconds)
                limit = error.status == 429 or stated_wait(error) or "rate limit" in str(failure).lower()
                if isinstance(failure, Limited) and limit:
                    self._paused_until = time.monotonic() + failure.seconds
                raise failure from None
            # In turn: from `requests`, from half an answer, and from a bad redirect.
            except (OSError, ValueError, RuntimeError) as error:
                raise Unavailable(f"no answer from GitHub: {type(error).__name__}") from None

    def call(self, verb: str, path: str, kind: type[T], body: object = None) -> T:
        return read(self.exchange(verb, path, body)[1], kind)

    def pages(self, path: str, kind: type[T]) -> Iterator[T]:
        for page in itertools.count(1):
            query = f"{'&' if '?' in path else '?'}per_page={PAGE}&page={page}"
            items = self.call("GET", path + query, list[object])
            yield from (read(item, kind) for item in items)
            if len(items) != PAGE:
                return


def read(answer: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(answer, kind)
    except msgspec.ValidationError as error:
        raise Unavailable(f"GitHub's answer could not be read: {error}") from None
