"""OpenVINO, on its real wheels: trials, scripts, its errors, and its vote as a witness."""

import dataclasses
import json
import subprocess

import numpy as np
import onnx
import pytest

from bot.intake import read
from runners import backends, symptom
from runners.host import this_host
from tests.support.engines import WarmEngines, floats, parse
from tests.support.materials import model_bytes, prepared, values
from tests.support.service import whichop
from workers.onnx.diagnosis import witnesses
from workers.onnx.diagnosis.sample import Sample
from workers.releases import resolve

OPENVINO = backends.find("openvino")
DEFAULT = f"openvino@{backends.default_version(OPENVINO)}"
DET = "g (float[2,2] x) => (float y) { a = Relu(x) b = Det(a) y = Neg(b) }"
NO_RULE = """RuntimeError: Exception from src/inference/src/cpp/core.cpp:90:
Check 'false' failed at src/frontends/common_translators/src/unconverted_ops_report.cpp:142:
FrontEnd API failed with OpConversionFailure:
Model wasn't fully converted.
Summary:
-- No conversion rule found for operations: Det-17"""
START = "import numpy as np, openvino as ov\ncore, x = ov.Core(), np.full((2, 3), 2.0)\n"
FILES = {"net.onnx": model_bytes()}


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    engines = WarmEngines(tmp_path_factory.mktemp("openvino"))
    with engines.stack:
        yield engines


def test_inputs_and_outputs_keep_their_names_where_openvino_merges_or_drops_them(warm):
    text = """g (float[2] idle, float[2] x, int64[2] n) => (float[2] same, int64[2] minus, float[2] again)
        { same = Identity(x) minus = Neg(n) again = Identity(x) }"""
    feeds = {"n": np.int64([1, 2]), "x": np.float32([3, 4]), "idle": np.float32([0, 0])}
    (outputs,) = warm.engine(DEFAULT).trial(parse(text), feeds).outputs
    assert {name: value.tolist() for name, value in outputs.items()} == {
        "same": [3, 4],
        "minus": [-1, -2],
        "again": [3, 4],
    }


def test_a_type_that_numpy_lacks_is_our_limit(warm):
    model = parse("g (float[2] x) => (bfloat16[2] y) { y = Cast<to=16>(x) }")
    assert warm.engine(DEFAULT).trial(model, {"x": floats(2)}).status == "fault"


def test_errors_match_by_their_last_words_and_not_by_their_wrapping(warm):
    def seen(text, **feeds):
        outcome = warm.engine(DEFAULT).trial(parse(text), feeds)
        return symptom.observed(symptom.SymptomKind.ERROR, outcome.message, stage=outcome.stage)

    errors = [
        seen(DET),
        seen("g (float[2,2] x, float[3] z) => (float y) { y = Add(x, z) }"),
        seen("g (float[2,2] x, int64[2] z) => (float y) { y = Add(x, z) }"),
        seen("g (float[2,2] x, int64[N] z) => (float[] y) { y = Reshape(x, z) }"),
    ]
    for first in errors:
        paste = symptom.pasted(f"RuntimeError: {first.text}")
        assert [other for other in errors if symptom.matches(paste, other)] == [first]
    assert symptom.matches(symptom.pasted(NO_RULE), errors[0])
    assert not symptom.matches(symptom.pasted(NO_RULE.replace("Det", "Hardmax")), errors[0])


@pytest.mark.parametrize(
    "script",
    [
        "core.compile_model(core.read_model('net.onnx'), 'CPU')([x])",
        "core.compile_model(ov.convert_model('C:/models/net.onnx'), device_name='CPU')({'x': x})",
        "ov.compile_model('net.onnx', 'CPU').create_infer_request().infer({0: x})",
        "net = core.compile_model(core.read_model(model=open('net.onnx', 'rb').read()), 'CPU')\n"
        "request = net.create_infer_request()\n"
        "request.set_tensor(net.input(0), ov.Tensor(x.astype('f')))\n"
        "request.infer()",
    ],
)
def test_a_script_hands_over_its_model_and_inputs(tmp_path, script):
    found = prepared(tmp_path, FILES, START + script)
    (subject,) = found.subjects
    assert (found.backends, subject.providers, found.script.finished) == (("openvino",), {}, True)
    assert values(tmp_path, subject.inputs) == {"x": [[2, 2, 2], [2, 2, 2]]}
    assert values(tmp_path, subject.seen) == {"y": [[2, 2, 2], [2, 2, 2]]}
    assert {one.kind for one in subject.deviations} <= {"paths"}


def test_another_device_is_a_provider_that_we_lack(tmp_path):
    found = prepared(tmp_path, FILES, START + "core.compile_model('net.onnx', 'GPU')(x)")
    (subject,) = found.subjects
    assert subject.providers == {"GPU": None}
    assert values(tmp_path, subject.inputs) == {"x": [[2, 2, 2], [2, 2, 2]]}


def test_a_model_that_the_script_reshaped_is_not_given_its_inputs(tmp_path):
    script = (
        "net = core.read_model('net.onnx')\nnet.reshape([1, 3])\ncore.compile_model(net, 'CPU')(x[:1])\ndel x"
    )
    subject = prepared(tmp_path, FILES, START + script).subjects[0]
    assert subject.inputs is None
    assert "options" in {one.kind for one in subject.deviations}


def test_a_missing_model_is_asked_for(tmp_path):
    assert (
        "`net.onnx`, which is not attached"
        in prepared(tmp_path, {}, START + "core.read_model('net.onnx')").missing
    )


def test_telemetry_is_off_in_scripts_and_in_the_repro(tmp_path, warm):
    check = "\nimport sys\nassert 'openvino.tools.ovc.telemetry_stub' in sys.modules"
    assert prepared(tmp_path, FILES, START + check).script.finished
    assert warm.engine(DEFAULT).runner.script(OPENVINO.repro({}) + check).status == "pass"


def test_releases_before_its_present_api_are_left_out():
    assert resolve(this_host(), OPENVINO, "2022.3.0").version == "2023.1.0"


@pytest.mark.parametrize(
    ("text", "names", "device"),
    [
        (f"It does not load.\n```\n{NO_RULE}\n```", ("openvino",), None),
        ("# OpenVINO gives wrong values\nonnxruntime works fine.", ("openvino",), None),
        ("# OpenVINO gives wrong values on NPU\nThe CPU works.", (), "NPU"),
        ("# OpenVINO EP gives wrong values\nWith onnxruntime-openvino 1.20.0.", (), "OpenVINO"),
    ],
)
def test_reports_about_it_are_told_from_those_about_onnxruntimes_provider(text, names, device):
    report = read(text)
    assert (report.backends, report.claim.device) == (names, device)


def test_from_a_report_to_a_repro_a_rewrite_and_the_newest_release(tmp_path):
    onnx.save(parse(DET), tmp_path / "net.onnx")
    script = "import openvino as ov\nov.compile_model('net.onnx', 'CPU')"
    stated = "OpenVINO Version: 2025.4.0-20398-7a975177ff4-releases/2025/4"
    (tmp_path / "report.md").write_text(
        f"It fails.\n\n{stated}\n```python\n{script}\n```\n```\n{NO_RULE}\n```"
    )
    command = whichop("run", "report.md", "net.onnx", "--backend", "openvino", "--offline", "--out", "out")
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    (finding,) = result["findings"]
    assert (result["verdict"], finding["version"], finding["culprit"][0]["op"]) == (
        "reproduced",
        "2025.4.0",
        "Det",
    )
    assert any(run["newest"] and run["outcome"] == "fails" for run in result["runs"])
    assert result["rewrite"]
    assert "core.read_model" in next((tmp_path / "out").rglob("repro.py")).read_text()


# Only onnxruntime and OpenVINO run this op.
NORM = (
    "g (float[1,4] x, float[4] s) => (float[1,4] y) { y = SimplifiedLayerNormalization<epsilon=1e-5>(x, s) }"
)


def ruling(engine, text=NORM):
    sample = Sample(engine, parse(text), {"x": floats(1, 4), "s": floats(4)}, traced=True)
    return witnesses.rule(sample, {"y": floats(1, 4, seed=5)})


def test_it_settles_what_the_other_witnesses_leave_open(warm):
    found = ruling(warm.engine("tvm@0.27.0.post1"))
    assert (found.verdict, "and OpenVINO" in found.note) == ("wrong", True)


def test_it_is_no_witness_in_its_own_case(warm):
    assert ruling(warm.engine(DEFAULT)).verdict == "open"


def test_it_has_no_opinion_if_it_cannot_be_installed_and_is_not_asked_needlessly(warm, monkeypatch):
    engine, asked = warm.engine("tvm@0.27.0.post1"), []

    def requirements(version):
        asked.append(version)
        return OPENVINO.requirements("2023.99.0")

    monkeypatch.setattr(backends, "every", lambda: [dataclasses.replace(OPENVINO, requirements=requirements)])
    assert (
        ruling(engine, "g (float[1,4] x, float[4] s) => (float[1,4] y) { y = Mul(x, s) }").verdict == "wrong"
    )
    assert not asked
    assert (ruling(engine).verdict, len(asked)) == ("open", 1)
