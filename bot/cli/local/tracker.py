"""Reads issues and their comments from GitHub, as anyone or with the user's own token."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from bot.cli.local.listing import Listed, Malformed, listed
from bot.errors import BadInput
from bot.github.thread import Thread
from runners.settings import LocalSettings, local_settings

# What matters to a report is said long before the 300th comment.
COMMENT_PAGES = 3
PAGE_SIZE = 100
SECONDS = 30
_CAUSES = {
    401: "GitHub wants a valid token in GH_TOKEN or GITHUB_TOKEN",
    403: "GitHub refused, perhaps for its rate limit: set GH_TOKEN, or wait",
    404: "there is no such {kind}, or it is private: set GH_TOKEN",
    410: "it was deleted",
}


class NotOnGitHub(BadInput):
    """GitHub has no such thing, or no longer."""


@dataclass(frozen=True)
class Tracker:
    client: httpx.Client
    repository: str

    def issue(self, number: int) -> Thread:
        try:
            found = listed(self._get(f"issues/{number}", number).json(), self.repository)
            return found.thread(self._comments(number))
        except (Malformed, ValueError) as error:
            raise BadInput(f"cannot read {self.repository}#{number}: {error}") from None

    def issues(self) -> Iterator[object]:
        """Open and closed, the newest first, with the pull requests that GitHub lists among them."""
        query = f"state=all&per_page={PAGE_SIZE}"
        while query:
            response = self._get(f"issues?{query}")
            yield from self._items(response)
            # Only its query is taken, so that the token goes to no other server.
            query = response.links.get("next", {}).get("url", "").partition("?")[2]

    def thread(self, issue: Listed) -> Thread:
        """Raises Malformed."""
        return issue.thread(() if issue.comments == 0 else self._comments(issue.number))

    def _comments(self, number: int) -> list[object]:
        comments: list[object] = []
        for page in range(1, COMMENT_PAGES + 1):
            path = f"issues/{number}/comments?per_page={PAGE_SIZE}&page={page}"
            comments += self._items(self._get(path, number))
            if len(comments) < page * PAGE_SIZE:
                break
        return comments

    def _items(self, response: httpx.Response) -> list[object]:
        try:
            if isinstance(items := response.json(), list):
                return items
        except ValueError:
            pass
        raise BadInput(f"cannot read {self.repository}: {self.client.base_url} is not GitHub's API")

    def _get(self, path: str, number: int | None = None) -> httpx.Response:
        name, kind = (f"{self.repository}#{number}", "issue") if number else (self.repository, "repository")
        try:
            response = self.client.get(f"repos/{self.repository}/{path}")
        except httpx.HTTPError:
            raise BadInput(f"cannot read {name}: {self.client.base_url} did not answer") from None
        if response.is_success:
            return response
        status = response.status_code
        cause = _rate_limit(response) or _CAUSES.get(status, f"GitHub answered {status}").format(kind=kind)
        raise (NotOnGitHub if status in (404, 410) else BadInput)(f"cannot read {name}: {cause}")


def _rate_limit(response: httpx.Response) -> str | None:
    pause, reset = response.headers.get("retry-after", ""), response.headers.get("x-ratelimit-reset", "")
    used_up = response.headers.get("x-ratelimit-remaining") == "0"
    if response.status_code != 429 and not (response.status_code == 403 and (used_up or pause)):
        return None
    seconds = int(pause) if pause.isdecimal() else int(reset) - time.time() if reset.isdecimal() else 0
    advice = f"try again in {max(seconds, 0) // 60 + 1:.0f} min"
    if "authorization" not in response.request.headers:
        advice += ", or set GH_TOKEN to raise it from 60 requests an hour to 5,000"
    return f"GitHub's rate limit was reached: {advice}"


@contextmanager
def open_tracker(repository: str, host: str = "github.com") -> Iterator[Tracker]:
    """The token goes only to the server that it is meant for."""
    api = local_settings().github_api_url
    if api == LocalSettings.github_api_url and host.lower() != "github.com":
        raise BadInput(f"{host} is not github.com: for GitHub Enterprise Server, set WHICHOP_GITHUB_API_URL")
    headers = {"Accept": "application/vnd.github+json", "User-Agent": "whichop"}
    if token := (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip():
        headers["Authorization"] = f"Bearer {token}"
    with httpx.Client(base_url=api, headers=headers, timeout=SECONDS, follow_redirects=True) as client:
        yield Tracker(client, repository)
