"""Each file in reports/ is a report, under a first line that says what should be read from it.

The reports are model-written and model-labelled, and their links lead nowhere.
"""

import codecs
import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.intake import Comment, Report, decode, read
from runners import backends

REPORTS = {
    path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("reports").glob("*.md"))
}
SCRIPT = "```python\nimport onnxruntime as ort\nort.InferenceSession('net.onnx')\n```\n"


def text_of(name):
    return REPORTS[name].partition("\n")[2]


@pytest.mark.parametrize("name", REPORTS)
def test_report(name):
    wanted = json.loads(REPORTS[name].partition("\n")[0].removeprefix("<!--").removesuffix("-->"))
    report = read(text_of(name))
    got = report.summary() | {
        "names": [script.name for script in report.scripts],
        "arguments": [list(script.arguments) for script in report.scripts],
        "hub_models": json.loads(msgspec.json.encode(report.hub_models)),
        "model_texts": len(report.model_texts),
        "options": report.targets[0].options if report.targets else None,
        "unusable": report.unusable,
    }
    for key, value in wanted.items():
        if key in ("versions", "claim"):
            assert {name: got[key].get(name) for name in value} == value
        elif key in ("error", "unusable"):
            assert value in (got[key] or "")
        elif key == "scripts":
            assert len(got[key]) == len(value), got[key]
            for source, part in zip(got[key], value, strict=True):
                assert part in source
                compile(source, name, "exec")
        else:
            assert got[key] == value, key


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.replace(" ", "\u00a0").encode(),
        lambda text: ("\n\n" + text + "\n\n\x1a").encode(),
    ],
)
def test_however_it_is_saved(saved):
    for name in REPORTS:
        assert read(decode(saved(text_of(name)))) == read(text_of(name)), name


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe für café", "cp1252"),
        ("模型加载失败 onnx", "gbk"),
        ("a → b", "utf-8"),
        ("It fails 😀", "utf-8"),
    ],
)
def test_encodings(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_binary_file_is_refused():
    with pytest.raises(ValueError, match="not a text file"):
        decode(bytes(range(256)) * 4)


@pytest.mark.parametrize(
    ("more", "limit"),
    [
        ("".join(SCRIPT.replace("net", f"net{index}") for index in range(8)), "8 of the report's scripts"),
        ("```js\n" + "f(new ort.Tensor('float32', [1], [1]));\n" * 65 + "```", "64 tensors"),
        ("x" * 200, "characters of the thread"),
    ],
    ids=["scripts", "tensors", "text"],
)
def test_a_limit_that_cuts_the_report_is_a_deviation(more, limit, monkeypatch):
    if "thread" in limit:
        monkeypatch.setattr("bot.intake.reading.MOST_CHARACTERS", 200)
    assert read(SCRIPT).scripts[0].deviations == ()
    (deviation,) = read(SCRIPT + more).scripts[0].deviations
    assert deviation.kind == "stopped" and limit in deviation.text


def test_every_backend_of_its_own_is_known_by_its_package():
    for backend in backends.every():
        for package in backend.mentions.spellings.keys() & {backend.name, backend.package}:
            report = read(f"It crashes with {package} 1.2.3 on https://files.example.org/net.onnx")
            assert [(one.backend, one.version) for one in report.targets] == [(backend.name, "1.2.3")]


def test_error_leaves_out_frames_and_the_prose_after_it():
    assert read(text_of("quotes-as-fences")).claim.error.endswith("Relu(14)")
    assert read(text_of("notebook-cells")).claim.error == "ValueError: Rank of input must be 4"


def test_notebook_file():
    cells = [
        {"cell_type": "markdown", "source": ["Fails on onnxruntime 1.20.1"]},
        {"cell_type": "code", "source": ["import onnxruntime as ort\n"]},
        {
            "cell_type": "code",
            "source": "ort.InferenceSession('a')",
            "outputs": [{"ename": "KeyError", "evalue": "k"}],
        },
    ]
    report = read(json.dumps({"cells": cells}))
    assert [script.source for script in report.scripts] == [
        "import onnxruntime as ort\n\nort.InferenceSession('a')\n"
    ]
    assert report.claim.error == "KeyError: k"


def test_fingerprint_changes_with_the_material_and_not_with_talk():
    def after(*bodies):
        return read(
            SCRIPT, [Comment(body=body, by_reporter=True) for body in bodies], title="Fails"
        ).fingerprint

    assert after() == after("Any news? Thanks!") == read("Hello,\n\n" + SCRIPT, title="It fails").fingerprint
    assert after() != after("https://files.example.org/net.onnx")
    assert after() != after("Correction: this is onnxruntime 1.20.1")


def test_asking_reads_the_material_and_keeps_the_topic():
    report = read(text_of("question"), asked=True)
    assert (report.topic, len(report.scripts)) == ("question", 1)


def test_repository_tells_the_backend():
    assert read("https://files.example.org/net.onnx", repository="apache/tvm").backends == ("tvm",)


def test_install_lines_give_only_requirements():
    line = "pip install -U -i https://x.example.org/simple -r all.txt ./here"
    line += " a@https://x.example.org/a.whl 'onnx[x]<2'"
    assert read(f"```\n{line}\n```").packages == ("onnx[x]<2",)


LINES = sorted({line for text in REPORTS.values() for line in text.splitlines(keepends=True)})
SPECIAL_CHARACTERS = [
    "```",
    "`",
    "'''",
    "(",
    "[",
    "\\",
    "\n",
    "    ",
    "> ",
    ">>> ",
    "<!--",
    "http://[",
    "https://",
    "\ud800",
    "\0",
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(LINES) | st.sampled_from(SPECIAL_CHARACTERS) | st.text(max_size=8), max_size=40),
    st.booleans(),
)
def test_reading_never_raises(pieces, flattened):
    text = "".join(pieces).replace("\n", " " if flattened else "\n")
    report = read(text, [Comment(body=text[::-1])] if len(text) % 2 else [], title=text[:20])
    assert msgspec.json.decode(msgspec.json.encode(report), type=Report).fingerprint == report.fingerprint
    for script in report.scripts:
        assert "/" not in script.name


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(REPORTS)), st.data())
def test_damaged_report_never_raises(name, data):
    text = text_of(name)
    start, end = (data.draw(st.integers(0, len(text))) for _ in range(2))
    assert isinstance(read(text[:start] + text[end:]).summary()["actionable"], bool)


def test_spaces_at_the_ends_of_lines_do_not_break_a_continued_line():
    text = SCRIPT.replace("import onnxruntime", "import \\\n    onnxruntime")
    assert read(text.replace("\n", " \n")).scripts == read(text).scripts != ()


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (r"[model](https://example.org/my\_net.onnx)", "https://example.org/my_net.onnx"),
        ("[model](<https://example.org/my net.onnx>)", "https://example.org/my%20net.onnx"),
        (f"```sh\ngdown {'1aB' * 11}\n```", f"https://drive.google.com/uc?id={'1aB' * 11}"),
    ],
)
def test_an_address_that_is_not_spelled_out_is_still_a_link(written, url):
    assert [link.url for link in read(f"onnxruntime crashes on this:\n\n{written}").links] == [url]


def test_a_lone_warning_is_what_was_pasted():
    line = "[W:onnxruntime:, frame.cc:8 Verify] Expected shape from model of {1,7} does not match"
    assert read(f"# A shape is off\n\nEach run logs this:\n\n```\n{line}\n```\n").claim.error == line


def test_a_model_in_a_string_keeps_its_functions_and_loses_its_escapes():
    model = (
        '<ir_version: 8, opset_import: ["" : 15, "my" : 1]>\ng (float[2] a) => (float[2] b) {'
        "\nb = my.f(a)\n}\n"
        '\n<opset_import: ["" : 15], domain: "my">\nf (a) => (b) {\nb = Neg(a)\n}\n'
    )
    escaped = model.replace('"my"', '\\"my\\"')
    report = read(f"onnxruntime fails.\n```\nm = parser.parse_model('''\n{escaped}''')\n```")
    assert (report.model_texts, report.fragment.unbound) == ((model,), ("parser",))


def test_code_between_single_backticks_is_read():
    code = "class Net(nn.Module):\n    def forward(self, x):\n        return x.exp()"
    assert code in read(f"onnxruntime fails on this:\n\n`{code}`\n\nThanks.").fragment.source


@pytest.mark.parametrize("end", ["graph =", "def main():\n    graph = helper.make_graph([node],"])
def test_a_script_that_is_cut_off_after_its_nodes_is_kept(end):
    code = f"from onnx import helper\nnode = helper.make_node('Neg', ['a'], ['b'])\n{end}"
    (script,) = read(f"TVM fails.\n```python\n{code}\n```").scripts
    assert "make_node" in script.source


def test_a_commit_leaves_the_release_to_the_reports_day():
    text = f"It crashes, and worked in onnxruntime 1.3.0.\n\n- ONNX Runtime version: 3fa9c21d\n\n{SCRIPT}"
    assert read(text).targets[0].version == "3fa9c21d"
    dated = read(text, date="2020-09-01")
    assert (dated.targets[0].version, dated.claim.worked_on) == (None, "1.3.0")


def test_a_question_with_a_model_and_an_expectation_is_a_bug():
    code = "```python\nimport onnx\nonnx.helper.make_model(g)\n```"
    assert read(f"I expect one row.\n\n{code}", title="Why is it empty?").topic == "bug"
    assert read(code, title="Why is it empty?").topic == "question"


def test_source_that_handles_errors_is_not_the_error():
    assert read("It stops where I handle the error:\n\n    api.Release(status);").claim.error is None


def test_the_release_that_worked_is_not_the_one_to_run():
    report = read(f"It worked with onnxruntime 1.17.0. On the latest it crashes.\n\n{SCRIPT}")
    assert (report.targets[0].version, report.claim.worked_on) == (None, "1.17.0")


def test_a_slip_in_blocks_of_two_spaces_is_not_guessed():
    code = "import onnxruntime\nfor name in 'ab':\n  onnxruntime.InferenceSession(name)\n print(name)\n"
    assert not read(f"onnxruntime crashes.\n\n```python\n{code}```").scripts


@pytest.mark.parametrize(
    ("words", "tells"), [("It segfaults.", True), ("By default, assert_allclose sees zeros.", False)]
)
def test_a_word_of_failure_is_a_whole_word(words, tells):
    assert read(f"# About onnxruntime\n\n{words}").tells_of_failure is tells
