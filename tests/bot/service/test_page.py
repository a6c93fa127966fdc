"""A run's page in a real browser."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from msgspec.structs import replace

from bot.service.listener import serving
from bot.service.store.tables import Job
from tests.support import results
from tests.support.inline_service import fails, report
from tests.support.pages import browser_page

MARKUP = '</pre></code></details><img src=x id=planted><script>document.title="ran"</script>\n```\n[a](b)'


def with_markup(assignment):
    found = fails(assignment, message=MARKUP, culprit=(replace(results.PRELU, name=MARKUP),), notes=(MARKUP,))
    return replace(found, log=f"loading {MARKUP} {'wide ' * 80}")


@contextmanager
def listening(inline):
    with socket.create_server(("127.0.0.1", 0)) as port:
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        inline.restart(public_url=url)
        server = uvicorn.Server(uvicorn.Config(serving(inline.service), log_config=None))
        thread = threading.Thread(target=server.run, args=([port],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def test_it_shows_the_result_history_logs_and_downloads_and_keeps_text_as_text(inline, repository):
    with listening(inline) as url, browser_page() as page:
        issue = repository.open(report(), title=MARKUP)
        inline.run(with_markup)
        issue.comment("/whichop rerun")
        inline.run(with_markup)
        first, second = (
            f"{url}/runs/{job.page}" for job in sorted(inline.rows(Job), key=lambda it: it.serial)
        )
        assert second in issue.bot_comments[0]

        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(first)
        page.get_by_role("link", name="a newer run").click()
        assert page.url == second and page.title() == f"{repository.full_name}#1, run 2 · whichop"
        assert "Reproduced on TVM 0.26.0" in page.locator(".comment").inner_text()
        assert page.get_by_role("row").filter(has_text="TVM 0.26.0").filter(has_text="PRelu").count() == 2

        assert page.get_by_text("loading </pre>").is_hidden()
        page.locator("summary", has_text="investigate").click()
        assert MARKUP in page.get_by_text("loading </pre>").inner_text()
        assert page.locator("#planted, img, script, a[href=b]").count() == 0

        with page.expect_download() as download:
            page.get_by_role("listitem").get_by_role("link", name="minimal.onnx").click()
        assert download.value.path().read_bytes() == b"minimal"

        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert complaints == []
