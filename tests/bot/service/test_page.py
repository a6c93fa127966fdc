"""A run's page and the overview, in a real browser."""

import json
import socket
import threading
from contextlib import contextmanager

import uvicorn
from msgspec.structs import replace

from bot.service.listener import serving
from bot.service.store.tables import Job
from tests.support import results
from tests.support.inline_service import fails, passes, report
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
        page.get_by_text("Every run on every backend").click()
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


def stock(inline, repository):
    """Five cases: #1 with a history, #3 its duplicate, #2 another op, #4 a pass, and #5 withdrawn."""

    def at(op):
        return lambda one: fails(one, culprit=(replace(results.PRELU, op=op),)) if one.asked else passes(one)

    titles = ("PRelu with a per-channel slope is rejected", MARKUP, "Cannot import my stem", "Fine", "Odd")
    for title, investigate in zip(
        titles, (at("PRelu"), at("Conv"), at("PRelu"), passes, at("Abs")), strict=True
    ):
        repository.open(report(), title=title)
        inline.run(investigate)
    first = repository.issues[1]
    for version, investigate in (("0.28.0", on_its_release), ("0.25.0", passes), ("0.27.0", passes)):
        first.comment(f"/whichop rerun tvm@{version}")
        inline.run(investigate)
    repository.issues[5].comment("/whichop wrong")
    repository.issues[2].close()
    inline.work()


def on_its_release(assignment):
    found = fails(assignment)
    return replace(found, runs=(replace(found.runs[0], version=assignment.target.version),))


def test_the_overview_filters_sorts_and_groups_and_leads_to_a_strip(inline, repository, operator, tmp_path):
    with listening(inline) as url, browser_page() as page:
        stock(inline, repository)

        def numbers():
            return [int(text.split()[0][1:]) for text in page.locator("td > a").all_inner_texts()]

        def fits(name):
            for width in (360, 1200):
                page.set_viewport_size({"width": width, "height": 800})
                page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)
                assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.goto(f"{url}/cases/{repository.full_name}")
        assert numbers() == [5, 4, 2, 1, 3] and page.locator("#planted, img, script").count() == 0
        assert "fails like #1" in page.locator("tr.duplicate").inner_text()
        fits("overview")
        page.get_by_role("link", name="Op", exact=True).click()
        assert numbers() == [4, 5, 2, 1, 3]
        page.get_by_role("link", name="reproduced (4)", exact=True).click()
        assert numbers() == [5, 2, 1, 3]
        page.get_by_role("link", name="open (4)").click()
        page.get_by_role("link", name="PRelu (2)").click()
        assert numbers() == [1, 3]

        page.get_by_role("link", name="#1 PRelu").click()
        strip = [" ".join(text.split()) for text in page.locator(".strip li").all_inner_texts()]
        assert strip == ["0.25.0 passes", "0.26.0 fails", "0.27.0 passes", "0.28.0 fails"]
        first, second, third = page.locator(".comment > p").all_inner_texts()[:3]
        assert first.startswith("Reproduced") and third.startswith("To work around it")
        assert second == "Passes on 0.25.0, fails on 0.26.0, fixed by 0.27.0, fails again on 0.28.0."
        fits("run")

    cases = json.loads(operator("cases", "--json")[1])
    assert [(one["ops"], one["state"], one["duplicate_of"]) for one in cases] == [
        (["PRelu"], "posted", None),
        (["Conv"], "posted", None),
        (["PRelu"], "posted", 1),
        ([], "quiet", None),
        (["Abs"], "withdrawn", None),
    ]
    assert [f"{one['version']} {one['outcome']}" for one in cases[0]["releases"]] == strip


def test_a_private_repository_has_no_overview(inline, repository):
    repository.open(report())
    inline.run()
    address = f"/cases/{repository.full_name}"
    assert "No case matches" in inline.web.get(f"{address}?sort=--x&op=%00<b>").text
    repository.make_private()
    inline.work()
    assert inline.web.get(address).status_code == 404
    assert inline.web.get(address).text == inline.web.get("/cases/no/such").text
