"""The guest's one Chromium, started at first use, and the tab that trials share."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from playwright.sync_api import Error, Page, Playwright, sync_playwright

from runners.adapters.browser import chromium
from runners.adapters.browser.scripts import source
from runners.adapters.browser.server import Server
from runners.devices.chromium import SETTING
from runners.errors import Crashed, NotRun

FLAGS = (
    "--enable-unsafe-webgpu",
    # A software adapter can take minutes over one model, and the trial has its own time limit.
    "--disable-gpu-watchdog",
    # Chromium otherwise gives up on WebGPU after the third crash.
    "--disable-gpu-process-crash-limit",
    "--disable-domain-blocking-for-3d-apis",
    # Optimize only wasm that has run for about half a second: onnxruntime's set-up code is huge, and
    # V8 otherwise spends many seconds on it. Kernels are still optimized.
    "--js-flags=--wasm-tiering-budget=1000000000",
    # The sandbox has no network. This holds under `--no-sandbox` too.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
)
HARDWARE = (
    "--enable-gpu",
    "--ignore-gpu-blocklist",
    "--enable-features=Vulkan",
    "--use-angle=vulkan",
    "--disable-vulkan-surface",
)
SOFTWARE = ("--use-webgpu-adapter=swiftshader",)
# Chromium starts in seconds, even on a busy machine.
START_MS = 90_000
# With a GPU whose driver does not start, the request for an adapter may never be answered.
HARDWARE_MS = 15_000
# A used frame's memory is freed only when V8 sees fit, so a tab is retired after this many bytes.
TAB_BYTES = 1 << 30
# What a frame holds before any model: onnxruntime's smallest wasm heap.
FRAME_BYTES = 16 << 20


@dataclass(frozen=True)
class Adapter:
    name: str
    software: bool
    features: list[str]
    limits: dict[str, int]


class Browser:
    def __init__(self, playwright: Playwright, server: Server, flags: tuple[str, ...]) -> None:
        self.server = server
        self.process = playwright.chromium.launch(
            executable_path=os.environ[SETTING], args=[*FLAGS, *flags], timeout=START_MS
        )
        # How tabs have died, in Chromium's words.
        self._deaths: list[dict[str, Any]] = []
        targets = self.process.new_browser_cdp_session()
        targets.on("Target.targetCrashed", lambda death: self._deaths.append(death))
        targets.send("Target.setDiscoverTargets", {"discover": True})
        self.context = self.process.new_context()
        self.context.set_default_timeout(START_MS)
        self._tab: Page | None = None
        self._used = 0
        patience = START_MS if flags is SOFTWARE else HARDWARE_MS
        found = self.tab().evaluate("patience => steps.adapter(patience)", patience)
        self.context.set_default_timeout(0)  # From here on the host keeps the time.
        self.adapter = Adapter(**found) if found else None

    def describe(self, webgpu: bool) -> str:
        browser = f"Chromium {self.process.version}"
        if not (webgpu and self.adapter):
            return f"{browser}, wasm on the CPU"
        return (
            f"{browser}, {'software' if self.adapter.software else 'hardware'} adapter ({self.adapter.name})"
        )

    def tab(self, size: int = 0) -> Page:
        """The trials' tab, with room for this many more bytes."""
        if self._used and self._used + size > TAB_BYTES:
            self.retire_tab()
        if self._tab is None:
            self._tab = self.context.new_page()
            self._tab.goto(self.server.address)
            self._tab.add_script_tag(content=source("watch", "warm", "exceptions", "trial"))
        self._used += size + FRAME_BYTES
        return self._tab

    def retire_tab(self) -> None:
        if self._tab:
            with contextlib.suppress(Error):
                self._tab.close()
        self._tab, self._used = None, 0

    @contextlib.contextmanager
    def driving(self) -> Iterator[None]:
        """A tab that crashes in here is the backend's doing. Any other trouble with the browser is ours."""
        self._deaths.clear()
        try:
            yield
        except Error as error:
            self.retire_tab()
            self.server.blobs.clear()
            if not self._deaths:
                raise NotRun(f"whichop could not drive Chromium: {_first_line(error)}") from error
            if self._deaths[0]["status"] in ("killed", "oom"):
                raise NotRun("the host stopped the browser's tab for want of memory") from error
            raise Crashed("the browser's tab crashed") from error


def _first_line(error: Error) -> str:
    """Or Chromium's last complaint, which Playwright quotes when it does not start."""
    lines = error.message.splitlines()
    return next((line.partition("[err] ")[2] for line in reversed(lines) if "[err] " in line), lines[0])


_driver: tuple[Playwright, Server] | None = None
_browser: Browser | None = None


def browser() -> Browser:
    """On a hardware adapter where one answers, and on SwiftShader otherwise."""
    global _driver, _browser
    if _browser and _browser.process.is_connected():
        return _browser
    try:
        _driver = _driver or (sync_playwright().start(), Server())
        if os.environ.get(chromium.HAS_GPU):
            with contextlib.suppress(Error):
                _browser = Browser(*_driver, HARDWARE)
                if _browser.adapter and not _browser.adapter.software:
                    return _browser
                _browser.process.close()
        _browser = Browser(*_driver, SOFTWARE)
    except Error as error:
        name = Path(os.environ[SETTING]).name
        raise NotRun(f"{name} did not start: {_first_line(error)}") from error
    return _browser
