"""Attached models and inputs become subjects, or a reason."""

import cProfile
import json
import pickle

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from bot.fetch import gather
from bot.intake import read
from runners.calls.guest import Guest
from runners.formats import wire
from runners.host import this_host
from tests.support.materials import model_bytes, npy, npz, prepared, values, with_weights_in, zipped
from workers.contracts.subject import Materials
from workers.prepare.outline import Port, outline
from workers.prepare.prepare import prepare

X = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones(3, np.float32)
ADD = model_bytes("Add", x=[2, 3], b=[3])
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
BOTH = {"x": X.tolist(), "b": B.tolist()}


def tensor(array, name=None):
    return numpy_helper.from_array(array, name).SerializeToString()


def told(subject, kind):
    assert {one.kind for one in subject.deviations} <= {kind}
    return " ".join(one.text for one in subject.deviations)


def test_a_plain_model_needs_no_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(Guest, "__enter__", lambda _: pytest.fail("a sandbox was started"))
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, "in.npz": npz(x=X, b=B)}).subjects
    assert values(tmp_path, subject.inputs) == BOTH


@pytest.mark.parametrize(
    "data",
    [
        {"in.npz": npz(b=B, x=X, y=X)},
        {"in.npz": npz(X, B)},
        {"in.npz": npz(bias=B, image=X)},
        {"x.npy": npy(X), "b.npy": npy(B), "expected.npy": npy(X + 1)},
        {
            "data.zip": zipped(
                {"set/output_0.pb": tensor(X + 1), "set/input_1.pb": tensor(B), "set/input_0.pb": tensor(X)}
            )
        },
        {"one.pb": tensor(B, "b"), "two.pb": tensor(X, "x")},
        {"feed.json": json.dumps({"inputs": BOTH}).encode("utf-16")},
        {
            "feed.json": json.dumps(
                {"x": {"dims": [2, 3], "data": dict(enumerate(range(6)))}, "b": [1, 1, 1]}
            ).encode()
        },
        {"feed.json": json.dumps({"x": list(range(6)), "b": [1, 1, 1]}).encode()},
        {"oracle.pkl": pickle.dumps({"output": {"x_out": X + 1}, "input": {"x": X, "b": B}})},
        {"vocab.json": b'{"x": 7, "b": 9}', "z.npz": npz(x=X, b=B)},
        {"in.npy": npy(np.array({"x": X, "b": B}))},
    ],
)
def test_inputs_are_found_in_every_form(tmp_path, data):
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, **data}).subjects
    assert values(tmp_path, subject.inputs) == BOTH
    assert not subject.deviations
    assert {array.dtype.name for array in wire.load(tmp_path / subject.inputs).values()} == {"float32"}


@pytest.mark.parametrize(
    "names", [("data", "shape"), ("/block/Conv_output_0", "onnx::Add_1"), ("out", "x.npy")]
)
def test_a_minimal_models_inputs_are_read_back_by_name(tmp_path, names):
    feeds = dict(zip(names, (X, X + 1), strict=True))
    files = {"minimal.onnx": model_bytes("Add", **dict.fromkeys(names, (2, 3))), "minimal.npz": npz(**feeds)}
    (subject,) = prepared(tmp_path, files).subjects
    assert values(tmp_path, subject.inputs) == {name: array.tolist() for name, array in feeds.items()}


def test_an_input_of_the_wrong_type_is_kept_as_it_is(tmp_path):
    (subject,) = prepared(tmp_path, {"net.onnx": model_bytes(), "image.npy": npy(np.zeros(4))}).subjects
    assert wire.load(tmp_path / subject.inputs)["x"].dtype == np.float64


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"in.npz": npz(p=np.zeros(7), q=np.zeros(8))}, "Nothing in `in.npz` fits"),
        ({"in.npy": npy(X)[:-5]}, "`in.npy` is cut short or damaged"),
    ],
)
def test_unusable_data_is_mentioned_and_never_blocks_the_model(tmp_path, data, said):
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, **data}).subjects
    assert subject.inputs is None
    assert said in told(subject, "inputs")


@pytest.mark.parametrize(
    ("b", "fed"),
    [([1, 2, 3, 4], [1, 2, 3, 4]), ([[1], [2]], [[1], [2]]), (["p", "q", "r"], ["p", "q", "r"])],
)
def test_a_named_value_that_does_not_fit_is_fed_as_it_is(tmp_path, b, fed):
    data = json.dumps({"x": X.tolist(), "b": b}).encode()
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, "data.json": data}).subjects
    assert (values(tmp_path, subject.inputs)["b"], subject.deviations) == (fed, ())


@pytest.mark.parametrize(
    ("written", "dtype"), [("[1, 2.0]", "uint8"), ("[1, 2.5]", "float64"), ("[1, 300]", "int64")]
)
def test_numbers_take_the_inputs_type_only_if_it_holds_them(tmp_path, written, dtype):
    model = onnx.load_model_from_string(model_bytes("Abs", x=[2]))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    files = {"net.onnx": model.SerializeToString(), "in.json": f'{{"x": {written}}}'.encode()}
    fed = wire.load(tmp_path / prepared(tmp_path, files).subjects[0].inputs)["x"]
    assert (fed.dtype.name, fed.tolist()) == (dtype, json.loads(written))


@pytest.mark.parametrize(
    "data",
    [{"x.npy": npy(X), "input.json": b"[1, 1, 1, 1]"}, {"in.npz": npz(image=X, bias=np.ones(4, np.float32))}],
)
def test_the_only_candidate_for_an_input_is_fed_though_it_does_not_fit(tmp_path, data):
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, **data}).subjects
    assert values(tmp_path, subject.inputs) == {"x": X.tolist(), "b": [1, 1, 1, 1]}


@pytest.mark.parametrize("b", [[[1, 2], [3]], {"dims": [3], "data": [1, 2]}])
def test_a_value_that_is_no_array_is_named_with_its_file(tmp_path, b):
    data = json.dumps({"x": X.tolist(), "b": b}).encode()
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, "data.json": data}).subjects
    assert list(values(tmp_path, subject.inputs)) == ["x"]
    assert "the input `b` in `data.json` is no array" in told(subject, "inputs")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"in.npz": npz(x=X)}, "Nothing in `in.npz` fits the input `b`, so values were made up."),
        ({"in.npz": npz(x=X, b=B, mask=B)}, "From `in.npz`, `mask` went unused."),
        ({"in1.npz": npz(x=X, b=B), "in2.npz": npz(x=X, b=-B)}, "The values in `in2.npz` were not used."),
        ({"in.npz": POINTER}, "`in.npz` is a Git LFS pointer"),
        ({"input.csv": b"1,2,3"}, "`input.csv` is not in a format that inputs are read from"),
        ({"a.npz": npz(x=X, b=B), "in.pkl": pickle.dumps(X)}, "leaves out `in.pkl`"),
    ],
)
def test_unused_data_and_made_up_inputs_are_deviations(tmp_path, data, said):
    (subject,) = prepared(tmp_path, {"net.onnx": ADD, **data}).subjects
    assert said in told(subject, "inputs")


def test_files_that_are_not_inputs_are_no_deviation(tmp_path):
    files = {"net.onnx": ADD, "config.json": b'{"a": [1]}', "log.txt": b"x", "output.npy": npy(X)}
    (subject,) = prepared(tmp_path, files).subjects
    assert (subject.inputs, subject.deviations) == (None, ())


def test_models_past_the_limit_are_named(tmp_path):
    found = prepared(tmp_path, {f"m{number}.onnx": ADD for number in range(6)})
    assert [told(subject, "stopped") for subject in found.subjects] == 4 * [
        "At most 4 models are run for a report, which leaves out `m4.onnx` and `m5.onnx`."
    ]


@pytest.mark.parametrize(
    ("name", "content"), [("bug.onnx", POINTER), ("bug.onnx", ADD[:40]), ("bug.zip", b"PK\x03\x04")]
)
def test_a_model_that_is_refused_beside_another_is_named(tmp_path, name, content):
    (subject,) = prepared(tmp_path, {"good.onnx": ADD, name: content}).subjects
    assert told(subject, "stopped").startswith(f"`{name}` is ")


@pytest.mark.parametrize("place", ["net.bin", "apart/net.bin"])
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (POINTER, "is a Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "is a web page"),
        (bytes(11), "is cut short: it has 11 bytes, and the model reads 12"),
        (b"", "is cut short: it has 0 bytes"),
    ],
)
def test_weights_that_are_not_the_file_are_refused_by_name(tmp_path, place, weights, cause):
    found = prepared(tmp_path, {"all.zip": zipped({"net.onnx": with_weights_in("net.bin"), place: weights})})
    assert (found.subjects, found.refused_model) == ((), True)
    assert f"`net.onnx` keeps its weights in `net.bin`, which {cause}" in found.missing


def test_weights_must_reach_the_last_offset(tmp_path):
    model = onnx.load_model_from_string(with_weights_in("net.bin"))
    model.graph.initializer[0].external_data.add(key="offset", value="4096")
    model.graph.initializer[0].external_data.add(key="length", value="12")
    files = {"net.onnx": model.SerializeToString()}
    assert "the model reads 4,108" in prepared(tmp_path, {**files, "net.bin": bytes(4107)}).missing
    assert prepared(tmp_path, {**files, "net.bin": bytes(4108)}).subjects


def test_another_models_weights_are_not_taken_for_missing_ones(tmp_path):
    model = with_weights_in("net.bin")
    archive = zipped({"a/bug.onnx": model, "b/good.onnx": model, "b/net.bin": B.tobytes()})
    assert "bug.onnx" not in [one.name for one in prepared(tmp_path, {"all.zip": archive}).subjects]


def test_the_real_weights_replace_a_pointer_beside_the_model(tmp_path):
    archive = zipped({"net.onnx": with_weights_in("net.bin"), "net.bin": POINTER})
    (subject,) = prepared(tmp_path, {"all.zip": archive, "net.bin": B.tobytes()}).subjects
    assert onnx.load(tmp_path / subject.path).graph.initializer[0].raw_data == B.tobytes()


@pytest.mark.parametrize(
    ("files", "refused"),
    [
        ({"net.onnx": POINTER}, True),
        ({"net.onnx": ADD[:40]}, True),
        ({"model.zip": b"PK\x03\x04"}, True),
        ({"app.7z": b"7z\xbc\xaf\x27\x1c", "net.onnx": b""}, True),
        ({"app.zip": zipped({"Program.cs": "class A {}", "index.html": "<html>", "empty": ""})}, False),
        ({"app.zip": b"PK\x03\x04"}, False),
    ],
)
def test_a_refused_model_is_told_from_files_that_hold_none(tmp_path, files, refused):
    found = prepared(tmp_path, files)
    assert (bool(found.missing), found.refused_model) == (True, refused)


def test_a_pickle_runs_only_in_the_sandbox(tmp_path):
    planted = tmp_path / "planted"

    class Writes:
        def __reduce__(self):
            return open, (str(planted), "w")

    (subject,) = prepared(tmp_path, {"net.onnx": ADD, "in.pkl": pickle.dumps(Writes())}).subjects
    assert not planted.exists()
    assert "`in.pkl` cannot be loaded" in told(subject, "inputs")


def test_the_named_model_comes_first_and_the_control_last(tmp_path):
    archive = zipped(dict.fromkeys(("a_good.onnx", "b.onnx", "c_bug.onnx", "small/d.onnx"), ADD))
    found = prepared(tmp_path, {"all.zip": archive}, named_files=("small/d.onnx",))
    assert [subject.name for subject in found.subjects] == ["d.onnx", "c_bug.onnx", "b.onnx", "a_good.onnx"]


def test_each_model_gets_the_inputs_beside_it(tmp_path):
    members = {"a/m.onnx": ADD, "a/in.npz": npz(x=X, b=B), "b/m.onnx": ADD, "b/in.npz": npz(x=X, b=2 * B)}
    found = prepared(tmp_path, {"all.zip": zipped(members)})
    assert [values(tmp_path, subject.inputs)["b"][0] for subject in found.subjects] == [1, 2]
    assert not any(subject.deviations for subject in found.subjects)


def test_weights_attached_apart_are_put_beside_the_model(tmp_path):
    files = {"net.onnx.txt": with_weights_in("w/net.bin"), "more.zip": zipped({"net.bin": B.tobytes()})}
    (subject,) = prepared(tmp_path, files).subjects
    assert subject.name == "net.onnx"
    assert (
        numpy_helper.to_array(onnx.load(tmp_path / subject.path).graph.initializer[0]).tolist() == B.tolist()
    )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"net.onnx": b""}, "`net.onnx` is empty"),
        ({"net.onnx": bytes(range(256))}, "`net.onnx` is not an ONNX or Core ML model"),
        ({"net.onnx": ADD[:40]}, "`net.onnx` is cut short or damaged"),
        ({"net.onnx": b"<!DOCTYPE html><html>"}, "`net.onnx` is a web page"),
        ({"net.onnx": b"version https://git-lfs.github.com/spec/v1\n"}, "Git LFS pointer"),
        ({"all.zip": zipped({})}, "`all.zip` holds no files"),
        ({"a.txt": b"log", "b.npy": npy(X)}, "none of the attached files"),
        ({"net.onnx": with_weights_in("net.bin")}, "`net.bin`, which is not attached"),
        ({"net.onnx": with_weights_in("../net.bin")}, "points outside its folder"),
        ({"net.onnx": with_weights_in("/net.bin", nested=True)}, "points outside its folder"),
    ],
)
def test_a_file_that_is_no_usable_model_gets_its_reason(tmp_path, files, reason):
    found = prepared(tmp_path, files)
    assert not found.subjects
    assert reason in found.missing


def test_text_models_are_parsed_or_refused(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]>\ng (float[2] x) => (float[2] y) { y = Neg(x) }'
    (subject,) = prepared(tmp_path, model_texts=(text[:-9], text)).subjects
    assert onnx.load(tmp_path / subject.path).graph.node[0].op_type == "Neg"
    assert "the model in the report does not parse" in prepared(tmp_path, model_texts=(text[:-9],)).missing


def test_a_core_ml_package_is_one_subject(tmp_path):
    members = {"Net.mlpackage/Manifest.json": "{}", "Net.mlpackage/Data/com.apple.CoreML/model.mlmodel": "x"}
    (subject,) = prepared(tmp_path, {"net.zip": zipped(members)}).subjects
    assert (subject.kind, subject.name) == ("coreml", "Net.mlpackage")
    assert (tmp_path / subject.path / "Manifest.json").exists()


def test_the_outline_agrees_with_onnx(tmp_path):
    (tmp_path / "m").write_bytes(model_bytes("Add", x=["batch", 3], s=[]))
    assert outline(tmp_path / "m").inputs == (Port("x", "float32", (None, 3)), Port("s", "float32", ()))


def test_a_name_that_is_not_utf8_is_still_text(tmp_path):
    (tmp_path / "m").write_bytes(model_bytes("Relu", name=[2]).replace(b"name", b"nam\xff"))
    assert [port.name for port in outline(tmp_path / "m").inputs] == ["nam\ufffd"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 150), st.binary(max_size=6))
def test_a_corrupted_model_is_outlined_or_called_damaged(tmp_path_factory, at, junk):
    whole = with_weights_in("w.bin", nested=True)
    path = tmp_path_factory.getbasetemp() / "corrupted.onnx"
    path.write_bytes(whole[:at] + junk + whole[at + len(junk) :])
    try:
        assert all(isinstance(port.name, str) for port in outline(path).inputs)
    except DecodeError:
        assert junk


@pytest.mark.parametrize(
    "code",
    [
        "await session.run({b: new ort.Tensor('float32', new Float32Array(3).fill(1)),\n"
        "  'x': new ort.Tensor('float32', [0, 1, 2, // a row\n 3, 4, 5], [2, 3])});",
        "const data = Float32Array.from([0, 1, 2, 3, 4, 5]); const dims = [2, 3];\n"
        'const one = new Tensor("float32", [1, 1, 1], [3]);\n'
        'const two = new Tensor("float32", data, dims);\nconst feeds = { x: two, b: one };',
    ],
)
def test_tensors_that_javascript_spells_out_are_inputs(tmp_path, code):
    report = read(f"onnxruntime-web throws an error\n\n```js\n{code}\n```", asked=True)
    (subject,) = prepared(tmp_path, {"net.onnx": ADD}, pasted_inputs=report.pasted_inputs).subjects
    assert values(tmp_path, subject.inputs) == BOTH


@pytest.mark.parametrize(
    "data",
    ["new Float32Array(2); data[0] = 1", "new Float32Array(2).map(Math.random)", "[a, b]", "[1, 2, 3]"],
)
def test_tensors_that_javascript_computes_are_not_guessed(data):
    code = f"const data = {data};\nconst x = new ort.Tensor('float32', data, [2]);"
    assert read(f"onnxruntime-web throws\n\n```js\n{code}\n```", asked=True).pasted_inputs is None


def test_twice_the_files_in_a_folder_take_twice_the_calls(tmp_path):
    def calls(count):
        given, job = tmp_path / f"given-{count}", tmp_path / f"job-{count}"
        given.mkdir()
        for n in range(count):
            files = {f"m{n}.onnx": ADD, f"in{n}.bin": b"words", f"config{n}.json": b'{"a": 1}'}
            for name, content in files.items():
                (given / name).write_bytes(content)
        with cProfile.Profile() as profile:
            gathered = gather(read(""), job, tmp_path / "store", local=[given])
            assert prepare(Materials(files=gathered.files), job, this_host()).subjects
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(100) < 2.1 * calls(50)
