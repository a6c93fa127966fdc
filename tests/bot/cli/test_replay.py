"""`whichop replay`, on issues with nothing to run. `service/test_drivers.py` has those that run."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from bot.cli import main
from bot.cli.local import flow
from bot.cli.local.listing import listed
from bot.fetch import Policy, gathering
from tests.support import github_objects
from tests.support.github import FakeGitHub
from tests.support.inline_service import download_site
from tests.support.pages import browser_page

LACKS_MODEL = """onnxruntime 1.32.0 fails to run my model.
```
[ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Add node. Name:'add' \
Status Message: Attempting to broadcast an axis by a dimension other than 1. 3 by 4
```"""
WISH = "### Describe the feature request\n\nIt would be great to have a Fortran API."
SCRIPT = "```python\nimport onnxruntime\nonnxruntime.InferenceSession('net.onnx')\n```"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def github(tmp_path, monkeypatch):
    with FakeGitHub(tmp_path) as github:
        github.tokens["mine"] = github_objects.INSTALLATION
        monkeypatch.setenv("GH_TOKEN", "mine")
        monkeypatch.setenv("WHICHOP_GITHUB_API_URL", github.url)
        yield github


def rest(number, body, **more):
    return {
        "number": number,
        "title": "It fails",
        "body": body,
        "user": {"login": "ann", "type": "User"},
        "comments": 0,
        "created_at": "2024-03-31T10:00:00Z",
        "html_url": f"https://github.com/acme/runtime/issues/{number}",
    } | more


def replay(*issues):
    Path("issues.json").write_text(json.dumps(issues))
    return main(["replay", "issues.json", "--offline", "--out", "out"])


def posted():
    """Whether each issue that has a result would have had a comment."""
    paths = Path("out").glob("*/result.json")
    return {int(path.parent.name): not json.loads(path.read_text())["quiet"] for path in paths}


def test_every_issue_gets_a_result_and_no_process_is_started(monkeypatch, capsys):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a process was started"))
    linked = f"{LACKS_MODEL}\nhttps://files.example.org/net.onnx"
    issues = rest(1, LACKS_MODEL, state="closed"), rest(2, None), rest(3, WISH + SCRIPT), rest(4, linked)
    assert replay(*issues, rest(5, LACKS_MODEL, pull_request={})) == 0
    assert posted() == {1: True, 2: False, 3: False, 4: False}
    assert "More is needed to reproduce this on onnxruntime" in Path("out/1/comment.md").read_text()
    printed = capsys.readouterr()
    assert "1 of 4 issues" in printed.out and "3/5 #3 " in printed.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", ["[A,B]", "[A][B]", "[A]\r\n[B]\r\n[]", "[[A],[B],[]]", "A\nB"])
def test_lists_are_read_as_tools_save_them(layout, encoding):
    text = layout.translate({65: json.dumps(rest(1, LACKS_MODEL)), 66: json.dumps(rest(2, WISH))})
    Path("issues.json").write_text(text, encoding)
    assert main(["replay", "issues.json", "--out", "out"]) == 0
    assert posted() == {1: True, 2: False}
    assert "Skipped" not in Path("out/index.html").read_text()


def test_the_form_of_gh_gives_the_day_the_repository_and_the_comments_that_count():
    def said(login, name, command="", association="NONE"):
        body = f"{command}\nhttps://files.example.org/{name}.onnx"
        return {"id": "IC_1", "author": {"login": login}, "authorAssociation": association, "body": body}

    issue = {
        "number": 7,
        "title": "It fails",
        "body": LACKS_MODEL,
        "author": {"login": "ann", "is_bot": False},
        "createdAt": "2024-03-31T10:00:00Z",
        "url": "https://github.com/acme/runtime/issues/7",
        "comments": [
            said("ann", "own"),
            said("bob", "bystander"),
            said("bob", "refused", "/whichop rerun"),
            said("cat", "talk", association="MEMBER"),
            said("cat", "brought", "/whichop rerun", "MEMBER"),
        ],
    }
    thread = listed(issue).thread()
    report = thread.report()
    assert (thread.repository, report.date) == ("acme/runtime", "2024-03-31")
    assert {link.name for link in report.links} == {"own.onnx", "brought.onnx"}


def test_a_malformed_issue_is_skipped_by_name(capsys):
    odd = rest(4, "half a character: \ud800", title="\ud800")
    assert replay(rest(1, ["a list"]), {"title": "No number"}, None, odd, rest(4, LACKS_MODEL)) == 0
    assert posted() == {4: False}
    for text in (capsys.readouterr().err, Path("out/index.html").read_text()):
        assert all(name in text for name in ("#1: ", "item 2 of the list (No number)", "item 3", "#4: "))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        ("", "is empty"),
        ('[{"number": 1', "is not JSON"),
        ("{}", "not a list of issues"),
    ],
)
def test_a_bad_list_gets_one_message(capsys, content, said):
    Path("saved").mkdir()
    if content is not None:
        Path("saved/issues.json").write_text(content)
    assert main(["replay", "saved/issues.json"]) == 2
    assert said in capsys.readouterr().err


def test_only_what_was_edited_or_left_unfinished_is_done_again():
    replay(*(rest(number, LACKS_MODEL) for number in (1, 2, 3, 4)))
    Path("out/4/replay.json").unlink()
    for number in (1, 2, 3, 4):
        Path(f"out/{number}/comment.md").write_text("untouched")
    labelled = rest(2, LACKS_MODEL, updated_at="2024-04-01T10:00:00Z")
    replay(rest(1, LACKS_MODEL), labelled, rest(3, WISH), rest(4, LACKS_MODEL))
    assert [n for n in (1, 2, 3, 4) if Path(f"out/{n}/comment.md").read_text() != "untouched"] == [3, 4]
    assert posted() == {1: True, 2: True, 3: False, 4: True}
    assert Path("out/index.html").read_text().count("<article") == 4


def test_a_fault_costs_one_issue_and_is_tried_again(monkeypatch, capsys):
    issues = rest(1, LACKS_MODEL), rest(2, WISH)
    with monkeypatch.context() as patch:
        patch.setattr(flow, "gather", lambda *_, **__: 1 / 0)
        assert replay(*issues) == 0
    assert posted() == {1: False, 2: False} and "stopped #1" in capsys.readouterr().out
    replay(*issues)
    assert posted() == {1: True, 2: False}


def test_a_repository_is_read_page_by_page_and_goes_on_after_a_rate_limit(github, capsys):
    repository = github.repository("acme/runtime")
    first = repository.add("It fails.")
    first.comment(LACKS_MODEL)
    for _ in range(100):
        last = repository.add(WISH)
    last.comment("Please.")
    repository.add(LACKS_MODEL).data["pull_request"] = {"url": "a pull request"}
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 600)}
    github.fail("GET", "/issues/1/comments", 403, headers=headers)

    assert main(["replay", "acme/runtime", "--out", "out"]) == 2
    assert "rate limit was reached: try again in " in capsys.readouterr().err
    assert len(posted()) == 100 and "has not finished" in Path("out/index.html").read_text()

    github.requests.clear()
    assert main(["replay", "acme/runtime", "--out", "out"]) == 0
    assert len(posted()) == 101 and posted()[1]
    assert [one.path.rpartition("runtime")[2] for one in github.requests] == [
        "/issues",
        "/issues",
        "/issues/1/comments",
    ]


def test_an_issue_whose_download_site_was_down_is_run_again(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(gathering, "operator_policy", lambda: Policy(allow=("127.0.0.1",), pauses=()))
    with download_site(tmp_path / "site") as site:
        Path("issues.json").write_text(json.dumps([rest(1, f"{LACKS_MODEL}\n{site.url}/gone.onnx")]))
        for site.down, told in [(True, "status 503"), (False, "gone or private"), (True, "gone or private")]:
            assert main(["replay", "issues.json", "--out", "out"]) == 0
            assert told in Path("out/1/result.json").read_text()
            assert ("tries those again" in capsys.readouterr().out) == ("503" in told)


def test_an_unknown_repository_is_named(github, capsys):
    assert main(["replay", "acme/nothing"]) == 2
    assert "cannot read acme/nothing: there is no such repository" in capsys.readouterr().err


def test_the_page_has_comments_first_and_shows_text_as_text():
    title = "<b>bold</b> & <script>document.title = 'ran'</script>"
    replay(rest(1, WISH, title=title, html_url="javascript:alert(1)"), rest(2, LACKS_MODEL))
    with browser_page() as page:
        page.goto(Path("out/index.html").resolve().as_uri())
        commented, silent = page.locator("article").all()
        assert "More is needed to reproduce this on onnxruntime" in commented.locator(".comment").inner_text()
        assert silent.locator("h3").inner_text() == f"#1 {title}"
        assert "feature request" in silent.inner_text()
        assert page.locator("script, b, h3 a:not([href^='https://github.com/'])").count() == 0
