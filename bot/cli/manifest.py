"""Creates the App through GitHub's manifest flow."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit

import msgspec

from bot.github.addresses import web_url
from bot.github.client import PERMISSIONS
from bot.github.connection import Connection
from bot.github.errors import GitHubError
from bot.render.pages import render
from bot.settings import Settings

# Those about installations come without asking.
EVENTS = ("issues", "issue_comment", "repository")


class Created(msgspec.Struct, frozen=True):
    id: int
    slug: str
    html_url: str
    pem: str
    webhook_secret: str

    @property
    def install_url(self) -> str:
        return f"{self.html_url}/installations/new"


@dataclass(frozen=True)
class NewApp:
    """The App that the operator wants."""

    name: str
    url: str  # of `whichop serve`
    organization: str | None
    public: bool

    def manifest(self, redirect_url: str | None = None) -> dict[str, object]:
        return {
            "name": self.name,
            "description": "Reproduces model bug reports and names the failing op.",
            "url": self.url,
            "hook_attributes": {"url": f"{self.url}/webhook", "active": True},
            "public": self.public,
            "default_permissions": PERMISSIONS,
            "default_events": EVENTS,
            **({"redirect_url": redirect_url} if redirect_url else {}),
        }


def convert(settings: Settings, code: str) -> Created:
    """The code works once, within an hour. Raises GitHubError."""
    path = f"/app-manifests/{quote(code, safe='')}/conversions"
    return Connection(settings, lambda: None).call("POST", path, Created)


class SetupServer(ThreadingHTTPServer):
    """Serves the form that sends the manifest to GitHub, and takes the code that GitHub sends back."""

    def __init__(self, settings: Settings, app: NewApp, port: int, keep: Callable[[Created], None]) -> None:
        super().__init__(("127.0.0.1", port), _Page)
        self.settings, self.app, self.keep = settings, app, keep
        # Another user of this machine, or another site in the browser, could else slip in an App of theirs.
        self.state = secrets.token_urlsafe(16)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.address = f"{self.origin}/?state={self.state}"
        self.created: Created | None = None

    def form(self) -> str:
        owner = f"/organizations/{quote(self.app.organization, safe='')}" if self.app.organization else ""
        action = f"{web_url(self.settings.github_api_url)}{owner}/settings/apps/new?state={self.state}"
        manifest = msgspec.json.encode(self.app.manifest(f"{self.origin}/created")).decode()
        return render("setup.html", action=action, manifest=manifest, app=self.app)


class _Page(BaseHTTPRequestHandler):
    server: SetupServer

    def do_GET(self) -> None:
        server, address = self.server, urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        if not secrets.compare_digest(query.get("state", "").encode(), server.state.encode()):
            text = "Open the address that whichop setup printed."
            return self._answer(403, render("message.html", title="Wrong address", text=text))
        if address.path != "/created":
            return self._answer(200, server.form())
        try:
            created = convert(server.settings, query.get("code", ""))
        except GitHubError as error:
            text = f"{error}. Reload this page to try again."
            return self._answer(502, render("message.html", title="The App's key did not come", text=text))
        server.keep(created)
        server.created = created
        try:
            self._answer(200, render("created.html", app=created))
        finally:
            server.shutdown()
        return None

    def _answer(self, status: int, page: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page.encode())))
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, format: str, *arguments: object) -> None:
        """A request's address holds the code."""
