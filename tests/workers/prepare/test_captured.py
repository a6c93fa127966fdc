"""What scripts hand to onnxruntime and TVM is captured, however they are written."""

import dataclasses

import numpy as np
import onnx
import pytest

from bot.intake import read
from runners.errors import NotInstallable
from runners.host import Limits, this_host
from tests.support.materials import model_bytes, npy, npz, prepared, values, with_weights_in, zipped
from workers.contracts.subject import Claim, Script, Target
from workers.scripts import search

RELU = model_bytes()
X = np.arange(6, dtype=np.float32).reshape(2, 3)
BUILD = """
import numpy as np, onnx
from onnx import helper as h

def build(op, kind=1):
    ports = [[h.make_tensor_value_info(name, kind, [2])] for name in "xy"]
    graph = h.make_graph([h.make_node(op, ["x"], ["y"])], "g", *ports)
    return h.make_model(graph, ir_version=8, opset_imports=[h.make_opsetid("", 17)])
"""


def op_of(folder, subject):
    return onnx.load(folder / subject.path).graph.node[0].op_type


def test_session_options_inputs_and_a_missing_provider(tmp_path):
    script = r"""
        import numpy as np, onnxruntime as ort
        for level in ("ORT_ENABLE_EXTENDED", "ORT_DISABLE_ALL"):
            options = ort.SessionOptions()
            options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
            options.enable_mem_pattern, options.log_severity_level = False, 3
            options.add_session_config_entry("session.disable_prepacking", "1")
            options.add_free_dimension_override_by_name("batch", 2)
            providers = [("CUDAExecutionProvider", {"use_tf32": 0}), "CPUExecutionProvider"]
            path = r"C:\Users\me\net.onnx"
            session = ort.InferenceSession(path, options, providers, disabled_optimizers=["A"])
            session.run(None, {"x": np.load("/home/me/data/image.npy") + 1})
    """
    found = prepared(tmp_path, {"net.onnx.txt": RELU, "image.npy": npy(X)}, script)
    (subject,) = found.subjects
    assert (subject.name, found.backends) == ("net.onnx", ("onnxruntime-cuda",))
    assert values(tmp_path, subject.inputs) == {"x": (X + 1).tolist()}
    assert subject.options["onnxruntime"] == {
        "level": "extended",
        "disabled_optimizers": ["A"],
        "config": {"session.disable_prepacking": "1"},
        "session": {"enable_mem_pattern": False},
        "free_dimensions": {"batch": 2},
        "provider_options": {"CUDAExecutionProvider": {"use_tf32": 0}},
    }


def test_the_reported_model_is_chosen_with_the_inputs_that_it_never_got(tmp_path):
    script = f"""{BUILD}
import onnxruntime as ort
for op in ("Neg", "NoSuchOp", "Abs"):
    try:
        ort.InferenceSession(build(op).SerializeToString()).run(None, {{"x": [4, 5]}})
    except Exception as error:
        print(error)
"""
    claim = Claim(error="No Op registered for NoSuchOp with domain_version of 17")
    (subject,) = prepared(tmp_path, script=script, claim=claim).subjects
    assert op_of(tmp_path, subject) == "NoSuchOp"
    assert values(tmp_path, subject.inputs) == {"x": [4, 5]}
    assert subject.options == {}


@pytest.mark.parametrize(
    "ending",
    [
        "from labels_of_mine import names\nmodel = build('Neg')\nfeeds = {'x': np.float32([1, 2])}\nnames[0]",
        "def main():\n    model, x = build('Neg'), np.float32([1, 2])\n    open('labels.txt')\nmain()",
        "onnx.save(build('Neg'), '/home/me/out/m.onnx')\nimport ctypes, onnxruntime as ort\n"
        "ort.InferenceSession('/home/me/out/m.onnx').run(None, {'x': np.float32([1, 2])})\n"
        "ctypes.string_at(0)",
        "import subprocess, sys, onnxruntime as ort\nif len(sys.argv) == 1:\n"
        "    subprocess.run([sys.executable, __file__, 'child'])\nelse:\n"
        "    ort.InferenceSession(build('Neg').SerializeToString()).run(None, {'x': np.float32([1, 2])})",
    ],
    ids=["missing module", "missing file", "crash", "second process"],
)
def test_a_script_that_ends_badly_still_yields_its_model(tmp_path, ending):
    (subject,) = prepared(tmp_path, script=f"import onnxruntime{BUILD}{ending}").subjects
    assert op_of(tmp_path, subject) == "Neg"
    assert values(tmp_path, subject.inputs) == {"x": [1, 2]}


def test_a_script_in_the_archive_runs_with_its_required_arguments(tmp_path):
    script = """import argparse, os, numpy as np, onnxruntime as ort
from scaling import FACTOR
parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--inputs", required=True)
given = parser.parse_args()
assert os.path.exists("/data/run7/in.npz")
ort.InferenceSession(given.model).run(None, {"x": np.load(given.inputs)["image"] * FACTOR})
"""
    members = {
        "case/run.py": script,
        "case/scaling.py": "FACTOR = 3",
        "case/m.onnx": RELU,
        "case/in.npz": npz(image=X),
    }
    (subject,) = prepared(tmp_path, {"case.zip": zipped(members)}).subjects
    assert values(tmp_path, subject.inputs) == {"x": (3 * X).tolist()}


def test_scripts_run_in_turn_and_a_placeholder_path_means_the_attached_model(tmp_path):
    first = Script(source="import numpy as np\nnp.save('x.npy', np.ones((2, 3), 'f'))", name="make.py")
    second = Script(
        source="import sys, numpy as np, onnxruntime as ort\n"
        "ort.InferenceSession('path/to/your.onnx').run(None, {'x': np.load(sys.argv[1])})",
        arguments=("x.npy",),
    )
    (subject,) = prepared(tmp_path, {"net.onnx": RELU}, scripts=(first, second)).subjects
    assert values(tmp_path, subject.inputs) == {"x": [[1] * 3] * 2}
    assert [one.kind for one in subject.deviations] == ["stand-in"]
    assert "`net.onnx` was used where the script opens `your.onnx`" in subject.deviations[0].text


@pytest.mark.parametrize(
    ("line", "missing", "not_run"),
    [
        (
            "ort.InferenceSession('/home/me/net.onnx')",
            "the script loads `net.onnx`, which is not attached",
            None,
        ),
        ("import my_models\nmy_models.net()", "the script imports `my_models`, which is neither", None),
        ("ort.InferenceSession(path)", "uses `path`, which the report does not give", None),
        ("ort.make_session()", None, "an API that the installed release does not have"),
        ("print(ort.__version__)", None, "gives no model"),
    ],
)
def test_a_script_with_no_model_gets_the_cause(tmp_path, line, missing, not_run):
    found = prepared(tmp_path, script=f"import onnxruntime as ort\n{line}")
    assert not found.subjects
    assert (missing or not_run) in (found.missing if missing else found.not_run)


def test_a_script_that_never_ends_does_not_block_the_attached_model(tmp_path):
    host = dataclasses.replace(this_host(), limits=Limits(seconds=5))
    found = prepared(
        tmp_path, {"net.onnx": RELU}, "import onnxruntime\nwhile True: __import__('time').sleep(1)", host
    )
    assert [subject.path for subject in found.subjects] == ["files/net.onnx"]


def test_a_script_finds_a_model_whose_weights_were_attached_apart(tmp_path):
    files = {"net.onnx": with_weights_in("w/net.bin"), "net.bin": np.ones(3, "f").tobytes()}
    script = """
        import numpy as np, onnx, onnxruntime as ort
        onnx.load("net.onnx")
        ort.InferenceSession("net.onnx").run(None, {"image": np.ones((2, 3), "f")})
    """
    (subject,) = prepared(tmp_path, files, script).subjects
    assert (tmp_path / subject.path).with_name("w").joinpath("net.bin").exists()
    assert subject.notes == (
        "The script feeds `image`, which is not an input of the model.",
        "The script gives no value for the input `x`.",
    )


@pytest.mark.parametrize(
    ("id", "more"), [("org/net", ""), ("datasets/org/net", 'repo_type="dataset", revision="v2"')]
)
def test_a_hugging_face_model_is_found_offline(tmp_path, id, more):
    (tmp_path / "hub" / "onnx").mkdir(parents=True)
    (tmp_path / "hub" / "onnx" / "net.onnx").write_bytes(RELU)
    script = f"""
        import numpy as np, onnxruntime as ort
        from huggingface_hub import hf_hub_download
        path = hf_hub_download("org/net", "onnx/net.onnx", {more})
        ort.InferenceSession(path).run(None, {{"x": np.ones((2, 3), "f")}})
    """
    (subject,) = prepared(tmp_path, script=script, hub_models={id: "hub"}).subjects
    assert values(tmp_path, subject.inputs) == {"x": [[1] * 3] * 2}


def test_a_failure_after_a_pass_with_arguments_keeps_the_script_as_a_subject(tmp_path):
    script = f"""{BUILD}
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
relax.transform.BindSymbolicVars({{"n": 2}})(from_onnx(build("Neg")))
"""
    assert [subject.kind for subject in prepared(tmp_path, script=script).subjects] == ["onnx", "script"]


def test_a_build_for_a_gpu_is_captured_without_one(tmp_path):
    script = f"""{BUILD}
import tvm
from tvm.relax.frontend.onnx import from_onnx
machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(build("Neg")), "cuda"), tvm.cuda())
machine["main"](tvm.runtime.tensor(np.float32([1, 2]), tvm.cuda()))
"""
    found = prepared(tmp_path, script=script)
    assert (found.backends, values(tmp_path, found.subjects[0].inputs)) == (("tvm-cuda",), {"x": [1, 2]})


def test_the_quantizers_output_is_the_model(tmp_path):
    script = """
        import numpy as np, onnx
        from onnxruntime.quantization import quantize_dynamic
        model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
            g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }''')
        onnx.save(model, "plain.onnx")
        quantize_dynamic("plain.onnx", "/models/small.onnx")
    """
    subject = prepared(tmp_path, script=script).subjects[0]
    assert (subject.name, op_of(tmp_path, subject)) == ("small.onnx", "DynamicQuantizeLinear")


def test_tvms_options_are_captured_though_the_import_fails(tmp_path):
    script = f"""{BUILD}
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
try:
    module = from_onnx(build("NoSuchOp"), shape_dict={{"x": (2,)}}, keep_params_in_input=True, opset=None)
    module = relax.transform.DecomposeOpsForInference()(module)
    module, _ = relax.frontend.detach_params(module)
    module = tvm.transform.Sequential([relax.transform.LegalizeOps(), relax.transform.FoldConstant()])(module)
    target = tvm.target.Target("llvm")
    with tvm.transform.PassContext(opt_level=3):
        pipeline = relax.get_default_pipeline(target)
        built = relax.build(module, target, relax_pipeline=pipeline, exec_mode="compiled")
    machine = relax.VirtualMachine(built, tvm.cpu())
    machine.set_input("main", tvm.nd.array(np.float32([7, 8])))
except Exception as error:
    print(error)
"""
    found = prepared(tmp_path, script=script)
    (subject,) = found.subjects
    assert (subject.kind, found.backends) == ("onnx", ("tvm",))
    assert values(tmp_path, subject.inputs) == {"x": [7, 8]}
    assert subject.options["tvm"] == {
        "import": {"shape_dict": {"x": [2]}, "keep_params_in_input": True},
        "passes": ["DecomposeOpsForInference", "LegalizeOps", "FoldConstant"],
        "pipeline": "target-default",
        "build": "relax.build",
        "opt_level": 3,
        "exec_mode": "compiled",
    }


def test_a_script_for_relay_yields_the_model_that_it_built(tmp_path):
    script = f"import tvm\nfrom tvm import relay{BUILD}relay.frontend.from_onnx(build('Neg'))"
    script = script.replace(
        "relay.frontend.from_onnx(build('Neg'))", "m = build('Neg')\nrelay.frontend.from_onnx(m)"
    )
    found = prepared(tmp_path, script=script)
    assert (op_of(tmp_path, found.subjects[0]), found.backends) == ("Neg", ("tvm",))


def test_a_script_whose_own_check_fails_follows_its_model(tmp_path):
    script = f"""{BUILD}
import onnxruntime as ort
(y,) = ort.InferenceSession(build("Neg").SerializeToString()).run(None, {{"x": [4, 5]}})
assert y[0] == 4
"""
    found = prepared(tmp_path, script=script, claim=Claim(complaint="mismatch"))
    assert [subject.kind for subject in found.subjects] == ["onnx", "script"]


@pytest.mark.parametrize("call", ["Inferencesession()", "OrtValue.ortvalue_from_numpy(1)"])
def test_a_call_that_is_refused_before_any_model_is_no_subject_though_it_was_pasted(tmp_path, call):
    script = f"import onnxruntime\nonnxruntime.{call}"
    (error,) = prepared(tmp_path, script=script).script.errors
    assert not prepared(tmp_path, script=script, claim=Claim(error=error)).subjects


RUN = f"""{BUILD}
import onnxruntime as ort
def run(**options):
    return ort.InferenceSession(build("Neg").SerializeToString(), **options).run(None, {{"x": [4, 5]}})[0]
"""


@pytest.mark.parametrize(
    ("lines", "kinds", "own_check"),
    [
        ("print(np.allclose(run(), [-4, -5]))", [], "passes"),
        ("print(np.allclose(run(), [-4, -6]))", [], "fails"),
        ("import os\nassert not os.path.exists('/data/net.onnx')\nrun()", [], None),
        ("import mine\nrun()", ["repaired"], None),
        ("run()\nimport mine\nmine.more()", ["repaired", "stopped"], None),
        ("onnx.load('/data/net.onnx')\nrun()", ["paths"], None),
    ],
)
def test_a_script_runs_unaltered_first_and_each_change_is_a_deviation(tmp_path, lines, kinds, own_check):
    found = prepared(tmp_path, {"net.onnx": RELU}, RUN + lines)
    (subject,) = found.subjects
    assert [one.kind for one in subject.deviations] == kinds
    assert (found.script.own_check, found.script.finished) == (own_check, "stopped" not in kinds)
    assert values(tmp_path, subject.seen) == {"y": [-4, -5]}


def test_a_provider_that_is_not_here_is_named(tmp_path):
    (subject,) = prepared(tmp_path, script=RUN + "run(providers=['QNNExecutionProvider'])").subjects
    assert subject.providers == {"QNNExecutionProvider": None}


def test_a_script_that_is_cut_off_runs_up_to_there(tmp_path):
    text = f"""```python{BUILD}
import onnxruntime as ort
session = ort.InferenceSession(build("Abs").SerializeToString())
print(session.run(None, {{"x":
```"""
    (subject,) = prepared(tmp_path, scripts=read(text).scripts).subjects
    assert op_of(tmp_path, subject) == "Abs"
    assert "cut off at `print(session.run(" in subject.deviations[0].text


def test_a_scripts_check_of_random_values_is_no_subject(tmp_path):
    script = f"""{BUILD}
import onnxruntime as ort
x = np.ones(2, "float32")
(y,) = ort.InferenceSession(build("RandomNormalLike").SerializeToString()).run(None, {{"x": x}})
np.testing.assert_allclose(y, x)
"""
    found = prepared(tmp_path, script=script, claim=Claim(complaint="mismatch"))
    assert [subject.kind for subject in found.subjects] == ["onnx"]


def test_a_well_known_module_that_only_a_library_imports_is_added(tmp_path):
    script = f"{BUILD}\nimport onnxruntime\n__import__('six')\nonnx.save(build('Abs'), 'a.onnx')"
    (subject,) = prepared(tmp_path, script=script).subjects
    assert op_of(tmp_path, subject) == "Abs"


def test_todays_onnxruntime_captures_for_one_that_does_not_install_beside_the_script(tmp_path, monkeypatch):
    def guest(host, requirements, *rest, real=search.Guest):
        if "onnxruntime==1.21.1" in requirements.packages:
            raise NotInstallable("no wheels that install together")
        return real(host, requirements, *rest)

    monkeypatch.setattr(search, "Guest", guest)
    script = f"{BUILD}\nimport onnxruntime as ort\nort.InferenceSession(build('Abs').SerializeToString())"
    found = prepared(tmp_path, script=script, targets=(Target(backend="onnxruntime", version="1.21.1"),))
    assert op_of(tmp_path, found.subjects[0]) == "Abs"


PADDED = """
import numpy as np, onnx, onnxruntime as ort

def session(op, level):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    text = f'''<ir_version: 8, opset_import: ["" : 17]>
    g (float[1,1,2,2] x) => (float[1,1,3,3] y) <int64[8] p = {{0,0,1,1,0,0,1,1}}> {{
        n = {op}(x)  t = Pad(n, p)  y = MaxPool<kernel_shape=[2,2]>(t) }}'''
    return ort.InferenceSession(onnx.parser.parse_model(text).SerializeToString(), options)
"""


def test_of_many_runs_those_that_disagree_come_first(tmp_path):
    script = f"""{PADDED}
for op in ("Abs", "Neg", "Relu", "Exp", "Sigmoid", "Softplus"):
    for level in ("ORT_ENABLE_ALL", "ORT_DISABLE_ALL"):
        made = session(op, level)
        for step in range(24):
            made.run(None, {{"x": np.full((1, 1, 2, 2), 0.5 - abs(step - 12), "f")}})
"""
    # This release pads with minus infinity when it fuses the two.
    first, *others = prepared(tmp_path, script=script, versions={"onnxruntime": "1.20.1"}).subjects
    assert op_of(tmp_path, first) == "Neg"
    assert values(tmp_path, first.inputs)["x"][0][0][0] == [0.5, 0.5]
    assert first.options == {}
    assert f"the likeliest {len(others) + 1}" in first.deviations[-1].text


def test_the_workers_of_a_spawned_pool_are_watched(tmp_path):
    script = f"""{BUILD}
import multiprocessing, onnxruntime as ort
def work(op):
    ort.InferenceSession(build(op).SerializeToString()).run(None, {{"x": np.float32([1, 2])}})
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(work, ["Neg"])
"""
    (subject,) = prepared(tmp_path, script=script).subjects
    assert values(tmp_path, subject.inputs) == {"x": [1, 2]}


QUANTIZE = """
import numpy as np, onnx, onnxruntime as ort
from onnxruntime import quantization
onnx.save(onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
    g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }'''), "float.onnx")
def reader(*feeds):
    methods = {"get_next": iter([*feeds, None]).__next__}
    return type("Reader", (quantization.CalibrationDataReader,), methods)()
def run(name):
    ort.InferenceSession(name).run(None, {"x": np.float32([[10, 10]])})
"""


def test_a_quantized_model_comes_first_with_what_it_lost(tmp_path):
    script = f"""{QUANTIZE}
# With signed weights, a processor that has AVX2 and no VNNI saturates their sums.
types = dict.fromkeys(["activation_type", "weight_type"], quantization.QuantType.QUInt8)
quantization.quantize_static("float.onnx", "small.onnx", reader({{"x": np.float32([[1, 1]])}}), **types)
run("small.onnx"), run("float.onnx")
"""
    small, exact = prepared(tmp_path, script=script).subjects
    assert (small.name, small.quantized, exact.quantized) == ("small.onnx", True, False)
    assert "by up to 27," in small.notes[-2] and "calibrate on data that is like those" in small.notes[-1]


def test_a_quantizer_that_fails_after_a_good_run_is_not_lost(tmp_path):
    script = f"""{QUANTIZE}
run("float.onnx")
quantization.quantize_static("float.onnx", "small.onnx", reader())
"""
    assert [subject.kind for subject in prepared(tmp_path, script=script).subjects] == ["onnx", "script"]


@pytest.mark.parametrize("own", ["runners.py", "runners/__init__.py"])
@pytest.mark.parametrize("second_python", [False, True])
def test_a_reporters_own_runners_is_not_shadowed_by_ours(tmp_path, own, second_python):
    work = (
        "import numpy as np, onnxruntime as ort, runners\n"
        "ort.InferenceSession('net.onnx').run(None, {'x': np.full((2, 3), runners.FILL, 'f')})\n"
    )
    starter = (
        f"import onnxruntime, runners, subprocess, sys\nsubprocess.run([sys.executable, '-c', {work!r}])"
    )
    files = {"code.zip": zipped({own: "FILL = 7\n", "net.onnx": RELU})}
    (subject,) = prepared(tmp_path, files, starter if second_python else work).subjects
    assert values(tmp_path, subject.inputs) == {"x": [[7, 7, 7], [7, 7, 7]]}
