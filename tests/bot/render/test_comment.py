"""What the comment says, and that strangers' text stays text in it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from bot.intake import Report
from bot.judge import judge
from bot.render import comment
from bot.render.comment import LIMIT
from bot.render.text import BREAK, plain
from tests.support.results import MINIMAL, PRELU, REWRITE, attempt, finding, judged
from workers.contracts.observation import Node, Releases, Run, Setting, Tensor
from workers.contracts.subject import Claim, Prepared, Subject, Target

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
NEWEST = Run(backend="tvm", version="0.27.0", pool="cpu", outcome="passes", newest=True)


def answer(*attempts):
    return comment(judged(*attempts)).split("\n\n")[0].splitlines()


def test_the_first_three_lines_are_the_whole_answer():
    assert answer(attempt("tvm", "fails", finding(minimal=MINIMAL), rewrite=REWRITE, more=[NEWEST])) == [
        "**Reproduced on TVM 0.26.0:** `PRelu` (`stem/PRelu`) fails at import with `x: float32[1,6,8,8]`, "
        "`slope: float32[6,1,1]`.",
        "**It passes on the newest release, 0.27.0.**",
        "Upgrade, or to stay on 0.26.0, reshape the slope to `[1,6,1,1]`: the rewritten model runs there and "
        "gives the right outputs on 2 sets of inputs.",
    ]


def test_a_prediction_and_an_unrun_rewrite_say_so():
    rewrite = replace(REWRITE, verified_on="reference")
    lines = answer(attempt("tvm", "not-run", finding(evidence="static"), rewrite=rewrite))
    assert lines[0].startswith("**Predicted for TVM 0.26.0, not run there:**")
    assert lines[2].endswith("but was not run on TVM.")


@pytest.mark.parametrize(
    ("edges", "releases", "said"),
    [
        ({"fixed_in": "0.27.0"}, {"last_bad": "0.26.0"}, "**Fixed in 0.27.0**"),
        (
            {"fixed_in": "0.28.0"},
            {"last_bad": "0.26.0", "untested": ("0.27.0",)},
            "Fixed after 0.26.0, by 0.28.0",
        ),
        ({"fixed_in": None}, {"newest": "0.28.0"}, "fails on the newest release, 0.28.0"),
        ({"first_bad": "0.26.0"}, {"last_good": "0.25.0"}, "**It broke in 0.26.0**: 0.25.0 passes"),
        ({"first_bad": None}, {"oldest": "0.25.0"}, "already fails on 0.25.0"),
    ],
)
def test_each_answer_about_releases(edges, releases, said):
    assert said in answer(attempt("tvm", "fails", finding(releases=Releases(**releases), **edges)))[1]


def test_passing_everywhere_differs_from_not_reproducing():
    everywhere = answer(attempt("tvm", "passes", stated_version="0.23.dev0", oldest=True, every_release=True))
    assert "every release that can be installed, the oldest being 0.26.0" in everywhere[1]
    assert "every release" not in " ".join(answer(attempt("tvm", "passes", more=[NEWEST])))


def test_a_private_model_is_not_asked_for():
    text = comment(judge(Report(private=True), Prepared(), []))
    assert "whichop run" in text
    assert ".zip" not in text


def test_only_served_files_are_links_and_the_comment_stands_without_them():
    result = judged(attempt("tvm", "fails", finding(minimal=MINIMAL), rewrite=REWRITE))
    text = comment(result, page_url="https://bot.example/r/x", downloads={"repro.py"}, duplicate_of=12)
    assert re.findall(r"\]\((.*?)\)", text) == ["https://bot.example/r/x/repro.py", "https://bot.example/r/x"]
    assert all(
        part in text for part in ("duplicate of #12", "print('repro')", "print('rewrite')", "```mermaid")
    )


def everywhere(text, count=1):
    """A result with `text` in every field that a report or a backend can fill."""
    tensors = (Tensor(name=text, dtype=text, shape=(text, 1), role=text),) * count
    node = Node(name=text, op=text, inputs=tensors, outputs=tensors, attributes={text: text}, inside=text)
    found = finding(
        version=text,
        message=text,
        culprit=(node,) * count,
        neighbours=(node, PRELU),
        optimizers=(text,),
        settings=(Setting(description=text),),
        fixed_in=text,
        releases=Releases(fixed_url=text),
        notes=(text,) * count,
        minimal=MINIMAL,
    )
    rewrite = replace(
        REWRITE, summary=text, costs=(text,) * count, before=text, inputs=(text,), tolerance=text
    )
    other = Run(backend="wonnx", version=text, pool="browser", outcome="not-run", reason=text, variant=text)
    run = {"device": text, "stated_version": text, "notes": (text,), "on_cpu": (text,)}
    result = judged(
        attempt("tvm", "fails", *[found] * (count + 1), rewrite=rewrite, more=[other] * count, **run)
    )
    return replace(result, subject=text, unfetched={text: text}, texts=dict.fromkeys(result.files, text))


PIECES = [
    *'@#`|\\\n *_[]()<>&!:-"\r',
    *(
        "@octocat",
        "#12",
        "GH-12",
        "```",
        "~~~",
        "</details>",
        "<img src=x>",
        "<!-- whichop -->",
        "&#64;octocat",
    ),
    *(
        "[a](https://x.example)",
        "![a](b)",
        "https://x.example",
        "www.x.example",
        "\n# ",
        "\x1b[31m",
        "\x00",
        "$$",
    ),
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
def test_no_text_mentions_links_injects_or_forges(text):
    result = everywhere(text)
    variants = [replace(result, verdict=verdict) for verdict in ("reproduced", "predicted", "invalid-model")]
    variants += [
        replace(result, verdict=verdict, reason=text, findings=(), rewrite=None)
        for verdict in ("not-reproduced", "needs-info", "not-run")
    ]
    for variant in variants:
        body = comment(variant)
        assert "<!--" not in body
        tokens = MARKDOWN.parse(body)
        inline = [child for token in tokens for child in token.children or ()]
        assert not {token.type for token in (*tokens, *inline)} & {
            "html_inline",
            "link_open",
            "image",
            "heading_open",
        }
        html = "".join(token.content for token in tokens if token.type == "html_block")
        assert re.fullmatch(r"(<details><summary>[\w (),]+</summary>\n</details>\n?)*", html)
        words = " ".join(child.content for child in inline if child.type == "text")
        assert not re.search(r"@\w|#\d|GH-\d|://|www\.", words)
        for picture in (token.content for token in tokens if token.info == "mermaid"):
            assert all(re.fullmatch(r"([\w ./,?…\[\]-]|<br>)+", label) for label in picture.split('"')[1::2])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([piece for piece in PIECES if piece.isprintable() and "`" not in piece])))
def test_escaping_changes_nothing_that_is_seen(pieces):
    text = " ".join("".join(pieces).split())
    children = [child for token in MARKDOWN.parse(plain(text, 10_000)) for child in token.children or ()]
    assert "".join(child.content for child in children).replace(BREAK, "") == text


@pytest.mark.parametrize("text", ["<" * 19_000, "`" * 19_000, "line\n" * 20_000])
def test_it_always_fits_and_keeps_its_answer(text):
    body = comment(everywhere(text, count=40), page_url="https://bot.example/r/x", commands=True)
    assert len(body) <= LIMIT
    assert body.startswith("**Reproduced on TVM")
    assert body.count("<details>") == body.count("</details>")


def test_many_culprits_are_named_by_their_ops():
    culprit = tuple(Node(name="", op=op) for op in ("Cast", "Cast", "Add", "Relu"))
    line = answer(attempt("tvm", "fails", finding(culprit=culprit)))[0]
    assert "2 × `Cast`, `Add` and `Relu` together fail" in line


def test_a_script_that_does_not_convert_gets_advice_and_no_row_for_a_mac():
    script = Subject(kind="script", path="r.py", name="r.py")
    newest = Run(backend="coremltools", version="9.0", pool="cpu", outcome="fails", newest=True)
    failing = {"pool": "cpu", "stage": "convert", "subject": script, "more": [newest]}
    converted = attempt("coremltools", "fails", finding("coremltools", stage="convert"), **failing)
    mac = attempt("coremltools", None, subject=script, reason="it needs a Mac")
    assert answer(converted, mac)[2].startswith("The report's script shows it.")
    assert "needs a Mac" not in comment(judged(converted, mac))


def test_converting_on_the_newest_release_is_not_called_passing():
    newest = replace(NEWEST, stage="convert")
    assert "It converts on the newest" in answer(attempt("tvm", "fails", finding(), more=[newest]))[1]


def test_a_request_repeats_no_version_that_may_have_been_misread():
    report = Report(targets=(Target(backend="tvm", version="0a1b2c3d4"),))
    text = comment(judge(report, Prepared(missing="the script imports `mine`"), []))
    assert "on TVM:" in text and "0a1b2c3d4" not in text
    assert "the script imports `mine`" in text


def test_the_macs_row_is_told_from_the_conversions():
    converted = attempt("coremltools", "passes", pool="cpu", stage="convert")
    text = comment(judged(converted, attempt("coremltools", None, reason="it needs a Mac")))
    assert "| coremltools 0.26.0 | converts |\n| coremltools 0.26.0 on macOS | not run" in text


def test_a_pass_on_the_newest_release_asks_which_one_fails():
    passed = attempt("tvm", "passes", newest=True, claim=Claim(complaint="crash"))
    lines = comment(judged(passed, named=False)).splitlines()
    assert (lines[1], "say which release" in lines[2]) == ("That is the newest release.", True)


def test_many_changes_are_counted_in_the_first_lines_and_listed_in_the_fold():
    changes = ("fold the constants", "split the Pad", "widen the indices")
    rewrite = replace(REWRITE, changes=changes, summary=", then ".join(changes))
    first, rest = comment(judged(attempt("tvm", "fails", finding(), rewrite=rewrite))).split("\n\n", 1)
    assert "use the script below, which makes 3 changes" in first and "Pad" not in first
    assert "1. Fold the constants.\n2. Split the Pad.\n3. Widen the indices." in rest
