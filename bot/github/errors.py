"""GitHub's failures, sorted by what the bot does about them."""

from __future__ import annotations

import math
import time

from github import GithubException

# No limit of GitHub's lasts longer than its hourly one.
_LONGEST_WAIT = 3600


class GitHubError(Exception):
    """A request did not succeed."""


class Unavailable(GitHubError):
    """A server error or a broken connection. The request may have taken effect."""


class Limited(GitHubError):
    """Nothing was done, and nothing should be asked for `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class GitHubRefused(GitHubError):
    """Nothing was done, and asking again would not help."""


class Missing(GitHubRefused):
    """It is not there, or not there yet, or the App may not see it."""


class Gone(Missing):
    """It was deleted, or moved to another repository."""


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def stated_wait(error: GithubException) -> float | None:
    """How long a rate limit says that it lasts."""
    headers = {name.lower(): value for name, value in (error.headers or {}).items()}
    seconds = _number(headers.get("retry-after"))
    reset = _number(headers.get("x-ratelimit-reset"))
    if seconds is None and reset is not None and headers.get("x-ratelimit-remaining") == "0":
        seconds = reset - time.time()
    return None if seconds is None else min(max(seconds, 1), _LONGEST_WAIT)


def classify(error: GithubException, default_wait: float) -> GitHubError:
    said = str(error.data.get("message", "") if isinstance(error.data, dict) else "")[:200]
    message = f"GitHub answered {error.status}: {said}"
    if error.status == 403 and any(word in said.lower() for word in ("is locked", "archived")):
        return GitHubRefused(message)
    # A 403 that is no rate limit is a suspension or a permission, which an administrator can fix.
    # Content that is created too fast gets a 422.
    if error.status in (401, 403, 429) or "too quickly" in str(error.data):
        return Limited(message, stated_wait(error) or default_wait)
    if error.status >= 500 or error.status == 408:
        return Unavailable(message)
    return {404: Missing, 410: Gone}.get(error.status, GitHubRefused)(message)
