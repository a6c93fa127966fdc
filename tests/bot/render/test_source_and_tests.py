"""The comment links into the backend's source only by addresses that the bot made, and offers the tests."""

import json

import pytest
from msgspec.structs import replace

from bot.judge import result_json
from bot.judge.sharing import shareable
from bot.render import comment
from tests.support.results import MINIMAL, attempt, finding, judged
from workers.contracts.observation import RegressionTest, Source

ELSEWHERE = "https://elsewhere.example/"


def result_of(backend, version, **changes):
    return judged(attempt(backend, "fails", finding(backend, version, **changes)))


@pytest.mark.parametrize(
    ("backend", "version", "root"),
    [
        ("tvm", "0.25.0.post1", "apache/tvm/blob/v0.25.0.post1"),
        ("onnxruntime", "1.20.1", "microsoft/onnxruntime/blob/v1.20.1"),
        ("coremltools", "8.3.0", "apple/coremltools/blob/8.3"),
        ("coremltools", "9.0", "apple/coremltools/blob/9.0"),
    ],
)
def test_a_place_is_linked_at_the_releases_tag(backend, version, root):
    source = (Source(file="src/a.cc", line=7, url=ELSEWHERE), Source(file="src/b.cc", optimizer="Fuse"))
    result = result_of(backend, version, source=source)
    urls = [f"https://github.com/{root}/src/a.cc#L7", f"https://github.com/{root}/src/b.cc"]
    assert [one["url"] for one in json.loads(result_json(result))["findings"][0]["source"]] == urls
    assert f"- Raised at [`src/a.cc:7`]({urls[0]})\n- `Fuse` is in [`src/b.cc`]({urls[1]})" in comment(result)


@pytest.mark.parametrize("version", ["0.28.0+my-fix.3fa9c1d2", "0.28.dev3", "0.26.0/../../x", "0.26.0\n"])
def test_a_version_without_a_tag_gets_the_place_and_no_link(version):
    text = comment(result_of("tvm", version, source=(Source(file="src/a.cc", line=7, url=ELSEWHERE),)))
    assert "- Raised at `src/a.cc:7`\n" in text


@pytest.mark.parametrize(
    "file", ["../../../other/x.py", "a/../b.py", "a) [b](c", "/etc/x", "a.py?x", "a\n", ""]
)
def test_a_file_that_is_no_plain_path_is_dropped(file):
    result = result_of("tvm", "0.26.0", source=(Source(file=file, line=1, url=ELSEWHERE),))
    assert result.findings[0].source == ()
    assert "Where to look" not in comment(result)


def test_tests_get_their_names_and_the_cpp_is_marked():
    forms = {"op-tester": "a.cc", "pytest": "b.py", "onnx": "c.zip"}
    tests = tuple(RegressionTest(form=form, file=f"out/a/{name}") for form, name in forms.items())
    result = result_of("onnxruntime", "1.20.1", minimal=replace(MINIMAL, tests=tests))
    assert {name: result.files[name] for name in ("op_test.cc", "test_regression.py", "test_data.zip")} == {
        "op_test.cc": "out/a/a.cc",
        "test_regression.py": "out/a/b.py",
        "test_data.zip": "out/a/c.zip",
    }
    assert {"op_test.cc", "test_regression.py", "test_data.zip"} < set(shareable(result, private=True))
    theirs = result_of("onnxruntime", "1.20.1", minimal=replace(MINIMAL, tests=tests, reporters_weights=True))
    assert not shareable(theirs, private=True)
    text = comment(result, page_url="https://bot.example/r/x", downloads={"op_test.cc"})
    assert (
        "- [`op_test.cc`](https://bot.example/r/x/op_test.cc): an `OpTester` case. **Not compiled:**" in text
    )
