"""A real Chromium for the pages that people see."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from runners.adapters.browser import chromium

LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def browser_page():
    program = chromium.find()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=LOOPBACK_ONLY, timeout=0)
        page = browser.new_page()
        page.set_default_timeout(240_000)
        yield page
        browser.close()
