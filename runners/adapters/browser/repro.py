"""Opens a repro page as a maintainer would, with the environment standing in for the CDN."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path

from playwright.sync_api import Route

from runners.adapters.browser import failures
from runners.adapters.browser.browser import browser
from runners.adapters.browser.page import CDN
from runners.adapters.browser.scripts import source
from runners.adapters.browser.server import Server
from runners.errors import NotRun
from runners.formats import events

ADDRESS = re.compile(re.escape(CDN) + r"(?P<package>.[^@]*)@(?P<version>[^/]+)/(?P<file>.+)")
# Lets us tell which exception a page shows as a number. It changes nothing that the page does.
READER = f"{source('exceptions')}findMemory(window); window.withText = withText;"


def _redirect(server: Server, route: Route) -> None:
    """Redirected rather than answered, since 20 MB of wasm takes ten seconds through Playwright."""
    asked = ADDRESS.fullmatch(route.request.url)
    manifest = asked and server.packages / asked["package"] / "package.json"
    if (
        asked
        and manifest
        and manifest.exists()
        and json.loads(manifest.read_bytes())["version"] == asked["version"]
    ):
        place = f"{server.address}/{asked['package']}/{asked['file']}"
        route.fulfill(status=307, headers={"Location": place, "Access-Control-Allow-Origin": "*"})
    else:
        route.abort()


def check(html: str) -> None:
    """Returns if the page passes. Otherwise raises what a trial would, or Mismatch for wrong values."""
    chromium, console = browser(), []
    events.stage("run")
    with tempfile.TemporaryDirectory() as folder, chromium.driving(), chromium.context.new_page() as tab:
        path = Path(folder, "repro.html")
        path.write_text(html, encoding="utf-8")
        tab.on("console", lambda message: console.append(message.text))
        tab.route(f"{CDN}**", lambda route: _redirect(chromium.server, route))
        tab.add_init_script(READER)
        tab.goto(path.as_uri())
        report = tab.evaluate(
            "finished.then((end) => ({ ...end, thrown: withText(end.thrown) }), () => null)"
        )
        shown = tab.inner_text("#result")
    print(*console, shown, sep="\n")
    if report is None:
        raise NotRun(f"the page says {shown}")
    failures.raise_if_any({**report, "log": "\n".join(console), "limits": {}}, chromium.adapter, events.tell)
    if report["wrong"]:
        raise failures.error_of("Mismatch", report["wrong"])
