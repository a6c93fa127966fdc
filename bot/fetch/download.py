"""One address -> one file in the store: guarded at each redirect, limited, retried and resumed."""

from __future__ import annotations

import base64
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from bot.fetch import store
from bot.fetch.errors import FetchError, Forbidden, NoSuchFile, OurLimit, SiteDown, TooLarge
from bot.fetch.policy import Policy
from runners.settings import GIB

log = logging.getLogger(__name__)

# An attachment takes two, and a shortened link to Dropbox five.
_MOST_REDIRECTS = 10
_CONNECT_SECONDS = 15  # a host that takes longer counts as down
_PROGRESS_SECONDS = 5
_SIGN_IN_HOSTS = ("accounts.google.com", "login.live.com", "login.microsoftonline.com")


class _Transient(Exception):
    """Worth another try."""


@dataclass
class Downloader:
    """Downloads for one report, which share its allowance of bytes and time."""

    folder: Path  # the store
    policy: Policy
    taken: int = 0
    started: float = field(default_factory=time.monotonic)

    def get(self, url: str, what: str) -> Path:
        """`what` names the link in a clause, as in "the Drive link". Raises FetchError."""
        with store.partial(self.folder) as path:
            tag: list[str] = []  # of the bytes in hand, which lets a later try resume
            for pause in (*self.policy.pauses, None):
                try:
                    return self._try(url, what, path, tag)
                except (_Transient, httpx.TransportError, socket.gaierror) as error:
                    self._check_time(what)
                    if pause is None or _is_lasting(error):
                        raise _gave_up(error, what) from None
                    time.sleep(min(pause, self._seconds_left()))
                except (httpx.InvalidURL, UnicodeError):
                    raise FetchError(f"{what} is not a valid address") from None
        raise AssertionError("the last try returns or raises")

    def expect(self, size: int, what: str) -> None:
        """Refuse early what is known to be too large."""
        if self.taken + size > self.policy.size:
            limit = f"{self.policy.size / GIB:.3g} GiB"
            raise TooLarge(f"{what} takes the report's files over the download limit of {limit}")

    def _try(self, url: str, what: str, path: Path, tag: list[str]) -> Path:
        earlier = store.known(self.folder, url)
        have = path.stat().st_size if tag and path.exists() else 0
        headers = {"If-None-Match": earlier[1]} if earlier else {}
        if have:
            headers = {"Range": f"bytes={have}-", "If-Range": tag[0]}
        with self._response(httpx.URL(url), headers, what) as response:
            if earlier and response.status_code == 304:
                self.expect(size := earlier[0].stat().st_size, what)
                self.taken += size
                return earlier[0]
            resumed = response.status_code == 206 and response.headers.get("content-range", "").startswith(
                f"bytes {have}-"
            )
            if response.status_code != 200 and not resumed:
                tag.clear()
                raise _refusal(response, what)
            etag = response.headers.get("etag", "")
            tag[:] = [etag] if etag.isascii() and etag.startswith('"') else []
            self._receive(response, path, have if resumed else 0, what)
        self.taken += path.stat().st_size
        return store.keep(self.folder, path, url, tag[0] if tag else None)

    def _receive(self, response: httpx.Response, path: Path, size: int, what: str) -> None:
        length = response.headers.get("content-length", "")
        total = size + int(length) if length.isdecimal() else 0
        self.expect(total, what)
        shown = time.monotonic()
        with path.open("ab" if size else "wb") as file:
            # Raw, so that nothing is inflated here. A compressed body is unpacked later, within limits.
            for chunk in response.iter_raw():
                size += len(chunk)
                self.expect(size, what)
                self._check_time(what)
                file.write(chunk)
                if time.monotonic() - shown > _PROGRESS_SECONDS:
                    shown = time.monotonic()
                    log.info(
                        "Fetching %s: %d%s MB", what, size // 10**6, f" of {total // 10**6}" if total else ""
                    )
        self._check_time(what)  # a body with no length ends without an error when its time is up

    @contextmanager
    def _response(self, url: httpx.URL, headers: dict[str, str], what: str) -> Iterator[httpx.Response]:
        first = url
        for _ in range(_MOST_REDIRECTS + 1):
            self._check_time(what)
            if url.scheme not in ("http", "https") or not url.host:
                raise FetchError(f"{what} leads to an address that is not HTTP")
            if url.host in _SIGN_IN_HOSTS or (url != first and url.path == "/login"):
                raise Forbidden(f"{what} needs a sign-in")
            # A bare transport has no cookies, proxies or .netrc, and a new one shares no connection.
            with httpx.HTTPTransport() as transport, self._cut_off(transport):
                response = self._send(transport, url, headers | _credentials(first, url))
                with closing(response):
                    if not response.has_redirect_location:
                        yield response
                        return
            url = url.join(response.headers["location"])
        raise FetchError(f"{what} redirects more than {_MOST_REDIRECTS} times")

    def _send(
        self, transport: httpx.HTTPTransport, url: httpx.URL, headers: dict[str, str]
    ) -> httpx.Response:
        host = url.raw_host.decode("ascii")
        port = url.port or (443 if url.scheme == "https" else 80)
        if not 0 < port < 1 << 16:
            raise httpx.InvalidURL("no such port")
        silence = min(self.policy.silence, self._seconds_left())
        timeout = httpx.Timeout(silence, connect=min(silence, _CONNECT_SECONDS))
        headers = headers | {
            "Host": url.netloc.decode("ascii"),
            "User-Agent": "whichop",
            "Accept-Encoding": "identity",
        }
        # One address of each family, so that a host without IPv6 still connects.
        *others, last = {":" in pair[0]: pair for pair in self.policy.addresses(host, port)}.values()
        for address in (*others, last):
            pinned = url.copy_with(host=address[0], port=address[1], userinfo=b"")
            extensions = {"sni_hostname": host, "timeout": timeout.as_dict()}
            try:
                return transport.handle_request(
                    httpx.Request("GET", pinned, headers=headers, extensions=extensions)
                )
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if address is last:
                    raise
        raise AssertionError("the last address returns or raises")

    @contextmanager
    def _cut_off(self, transport: httpx.HTTPTransport) -> Iterator[None]:
        """Time-outs count silence only, so a server that drips its headers would never meet one."""
        timer = threading.Timer(self._seconds_left(), transport.close)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _seconds_left(self) -> float:
        return max(0.001, self.policy.seconds - (time.monotonic() - self.started))

    def _check_time(self, what: str) -> None:
        if self._seconds_left() <= 0.001:
            raise OurLimit(f"{what} did not download within {self.policy.seconds:g} seconds")


def _credentials(first: httpx.URL, url: httpx.URL) -> dict[str, str]:
    """A name and password that the reporter wrote into the link go to that site alone."""
    if not first.userinfo or (url.scheme, url.netloc) != (first.scheme, first.netloc):
        return {}
    return {
        "Authorization": "Basic " + base64.b64encode(f"{first.username}:{first.password}".encode()).decode()
    }


def _refusal(response: httpx.Response, what: str) -> Exception:
    status = response.status_code
    if status in (408, 429) or status >= 500:
        return _Transient(f"its site answers with status {status}")
    if response.headers.get("x-ratelimit-remaining") == "0":
        return SiteDown(f"{what} could not be fetched, because its site is limiting our requests")
    if status in (401, 403):
        return Forbidden(f"{what} needs a sign-in or has expired")
    if status in (404, 410):
        return NoSuchFile(f"{what} is gone or private")
    return FetchError(f"{what} answers with status {status}")


def _is_lasting(error: Exception) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error) or getattr(error, "errno", None) == socket.EAI_NONAME


def _gave_up(error: Exception, what: str) -> FetchError:
    if isinstance(error, socket.gaierror):
        kind = OurLimit if _is_lasting(error) else SiteDown
        return kind(f"{what} could not be fetched, because its host's name is not found")
    if _is_lasting(error):
        return FetchError(f"{what} is on a site whose certificate is not valid")
    if isinstance(error, _Transient):
        return SiteDown(f"{what} could not be fetched, because {error}")
    cause = (
        "its site does not answer"
        if isinstance(error, httpx.TimeoutException | httpx.ConnectError)
        else "the connection broke"
    )
    return SiteDown(f"{what} could not be fetched, because {cause}")
