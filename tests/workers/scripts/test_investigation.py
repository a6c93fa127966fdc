"""Scripts with no ONNX model are run as they are, on real releases, and their op is named."""

import onnx
import pytest

from runners import backends
from runners.host import this_host
from tests.support.materials import prepared, values
from workers.contracts.subject import Assignment, Claim, Target
from workers.scripts import investigate

TVM = "0.27.0.post1"
RELAX = """
import numpy as np, tvm
from tvm.script import ir as I, relax as R

@I.ir_module
class Net:
    @R.function
    def main(x: R.Tensor((1, 2, 4, 4), "float32"), w: R.Tensor((2, 1, 3, 3), "float32")):
        with R.dataflow():
            {body}
            R.output(y)
        return y

def run(shape=(1, 2, 4, 4)):
    machine = tvm.relax.VirtualMachine(tvm.compile(Net, "llvm"), tvm.cpu())
    return machine["main"](*(tvm.runtime.tensor(np.ones(s, "f")) for s in (shape, (2, 1, 3, 3)))).numpy()
"""
EXP = RELAX.format(body="y = R.exp(x)")
TORCH = """
import onnx, torch, tvm
from tvm.relax.frontend.torch import from_exported_program

class Net(torch.nn.Module):
    def forward(self, x):
        return {body}

x = torch.arange(32.0).reshape(1, 2, 4, 4)
module = from_exported_program(torch.export.export(Net(), (x,)))
machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
print(machine["main"](tvm.runtime.tensor(x.numpy()))[0], Net()(x))
"""


def examined(folder, script, backend="tvm", version=TVM, claim=None, newest=False, **fields):
    target, claim = Target(backend=backend, version=version), claim or Claim()
    found = prepared(folder, script=script, targets=(target,), claim=claim, **fields)
    assert [subject.kind for subject in found.subjects[:1]] == ["script"], found
    assignment = Assignment(
        subject=found.subjects[0], target=target, pool="cpu", claim=claim, newest=newest, rewrite=False
    )
    return investigate(assignment, version, folder, this_host())


def blamed(investigation):
    (node,) = investigation.findings[0].culprit
    return node.op, node.inputs[0].shape


def test_a_caught_failure_of_a_relax_call_is_found(tmp_path):
    body = "y = R.nn.relu(R.nn.conv2d_transpose(R.exp(x), w, data_layout='NCHW', out_layout='NHWC'))"
    script = RELAX.format(body=body) + "try:\n    run()\nexcept Exception:\n    print('it fails')"
    found = examined(tmp_path, script)
    assert (found.runs[0].outcome, found.findings[0].stage) == ("fails", "compile")
    assert blamed(found) == ("relax.nn.conv2d_transpose", (1, 2, 4, 4))
    assert found.findings[0].source[0].file == "src/relax/backend/vm/codegen_vm.cc"


def test_a_failing_test_is_a_mismatch_that_rests_on_its_own_check(tmp_path):
    script = EXP + "def test_exp():\n    np.testing.assert_allclose(run(), np.full((1, 2, 4, 4), 3.0))"
    found = examined(tmp_path, script, claim=Claim(complaint="mismatch"))
    assert (found.findings[0].kind, blamed(found)[0]) == ("mismatch", "relax.exp")
    assert "script's own comparison" in found.findings[0].notes[0]


def test_rounding_is_not_a_bug_and_old_names_still_work(tmp_path):
    script = EXP.replace("tvm.runtime.tensor", "tvm.nd.array")
    script += "np.testing.assert_allclose(run(), np.full((1, 2, 4, 4), np.e), rtol=1e-12)"
    found = examined(
        tmp_path, script, claim=Claim(complaint="mismatch"), versions={"apache-tvm": "0.21.dev0"}
    )
    assert (found.runs[0].outcome, found.findings) == ("passes", ())
    assert (found.script.own_check, [one.kind for one in found.runs[0].deviations]) == ("fails", ["repaired"])
    assert "2.718" in found.script.numbers


def test_arguments_that_do_not_fit_are_not_tvms_bug(tmp_path):
    found = prepared(tmp_path, script=EXP + "run((1, 2, 4, 5))")
    assert not found.subjects
    assert "arguments that do not fit" in found.not_run


def test_a_crash_is_narrowed_to_the_op_that_crashes_alone(tmp_path):
    crashing = """
import ctypes
tvm.ir.Op.get("relax.tanh").reset_attr("FLegalize")
tvm.relax.transform.legalize_ops.common.register_legalize("relax.tanh", lambda *_: ctypes.string_at(0))
run()"""
    found = examined(tmp_path, RELAX.format(body="y = R.exp(R.tanh(R.abs(x)))") + crashing)
    assert (found.findings[0].kind, blamed(found)[0]) == ("crash", "relax.tanh")


def test_wrong_values_are_traced_to_a_torch_node_though_the_script_only_prints(tmp_path):
    body = "torch.nn.functional.avg_pool2d(x.flip(1) + 1, 2, divisor_override=1).sqrt()"
    found = examined(tmp_path, TORCH.format(body=body))
    assert found.findings[0].kind == "mismatch"
    assert blamed(found) == ("avg_pool2d", (1, 2, 4, 4))


def test_an_op_with_no_converter_is_named(tmp_path):
    found = examined(
        tmp_path, TORCH.format(body="torch.lgamma(x[0] + 1)"), claim=Claim(error="KeyError: 'stride'")
    )
    assert blamed(found) == ("aten.lgamma.default", (2, 4, 4))


def test_an_old_export_for_onnx_coreml_is_captured_with_its_module_as_a_witness(tmp_path):
    script = """
        import torch
        from onnx_coreml import convert
        if False:
            import tvm  # to share an environment with the other tests
        net = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.ReLU())
        example = torch.tensor([-1.0, 2.0])
        torch.onnx.export(net, example, "out/net.onnx", input_names=["x"], output_names=["y"])
        convert(model="out/net.onnx", minimum_ios_deployment_target="13").save("net.mlmodel")
    """
    found = prepared(tmp_path, script=script, versions={"torch": "1.4.0"})
    (subject,) = found.subjects
    assert found.backends == ("onnx-coreml",)
    assert subject.options == {"onnx-coreml": {"minimum_ios_deployment_target": "13"}}
    assert onnx.load(tmp_path / subject.path).opset_import[0].version == 9
    assert values(tmp_path, subject.inputs) == {"x": [-1, 2]}
    assert values(tmp_path, subject.expected) == {"y": [0, 2]}


MIL = """
import coremltools as ct
from coremltools.converters.mil import Builder as mb

@mb.program(input_specs=[mb.TensorSpec(shape=(4, 16))])
def program(x):
    return mb.reduce_max(x=mb.reshape(x=mb.relu(x=x), shape={shape}), axes=[1])

ct.convert(program).predict({{"x": __import__("numpy").ones((4, 16), "f")}})
"""
COREMLTOOLS = backends.default_version(backends.find("coremltools"))


@pytest.mark.parametrize(
    ("script", "op", "shape"),
    [
        (MIL.format(shape=[2] * 6), "reshape", (4, 16)),
        (
            "import torch, coremltools as ct\n"
            "class Net(torch.nn.Module):\n    def forward(self, x): return torch.lgamma(x.t())\n"
            "traced = torch.jit.trace(Net().eval(), torch.ones(2, 3))\n"
            "ct.convert(traced, inputs=[ct.TensorType(shape=(2, 3))])",
            "lgamma",
            (3, 2),
        ),
        (
            "import torch, coremltools as ct\n"
            "class Net(torch.nn.Module):\n    def forward(self, x): return torch.lgamma(x.t())\n"
            "ct.convert(torch.export.export(Net(), (torch.ones(2, 3),)).run_decompositions({}))",
            "aten.lgamma.default",
            (3, 2),
        ),
        (
            "import torch, coremltools as ct\n"
            "net = torch.nn.MaxPool2d(2, return_indices=True).eval()\n"
            "traced = torch.jit.trace(net, torch.ones(1, 1, 2, 4))\n"
            "ct.convert(traced, inputs=[ct.TensorType(shape=(1, 1, 2, 4))])",
            "max_pool2d_with_indices",
            (1, 1, 2, 4),
        ),
    ],
    ids=["mil", "torch", "exported", "output never made"],
)
def test_a_failed_core_ml_conversion_names_its_op(tmp_path, script, op, shape):
    found = examined(tmp_path, script, "coremltools", COREMLTOOLS)
    assert (found.findings[0].evidence, found.findings[0].stage) == ("executed", "convert")
    assert blamed(found) == (op, shape)
    assert found.findings[0].source[0].file.startswith("coremltools/converters/mil/")


def test_a_conversion_that_works_leaves_a_package_for_a_mac(tmp_path):
    script, package = prepared(tmp_path, script=MIL.format(shape=[8, 8])).subjects
    assert (script.kind, package.kind) == ("script", "coreml")
    assert (tmp_path / package.path / "Manifest.json").exists()
    assert list(values(tmp_path, package.inputs)) == ["x"]


def test_a_script_with_no_version_keeps_the_names_of_older_releases(tmp_path):
    script = """
        import numpy as np, tvm
        from tvm import relax
        builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorStructInfo((2,), "float32"))
        relax.call_dps_packed("f", (x,), out_sinfo=relax.TensorStructInfo((2,), "float32"))
        with builder.function("main", [x]):
            builder.emit_func_output(builder.emit(relax.op.exp(x)))
        machine = relax.VirtualMachine(tvm.compile(builder.get(), "llvm"), tvm.cpu())
        machine["main"](tvm.nd.array(np.ones(2, "f")))
    """
    (run,) = examined(tmp_path, script).runs
    assert (run.outcome, run.stage) == ("passes", "run")


def test_the_node_that_stops_the_quantizer_is_named(tmp_path):
    script = """
        import onnx
        from onnxruntime.quantization.shape_inference import quant_pre_process
        text = '<ir_version: 8, opset_import: ["" : 17]> g (float[N] x, int64[K] s) => (float[A,B] y)'
        onnx.save(onnx.parser.parse_model(text + "{ r = Reshape(x, s)  y = Relu(r) }"), "m.onnx")
        quant_pre_process("m.onnx", "ready.onnx")
    """
    claim = Claim(error="AssertionError")
    (finding,) = examined(tmp_path, script, "onnxruntime", "1.23.2", claim=claim).findings
    assert (finding.stage, [node.op for node in finding.culprit]) == ("quantize", ["Reshape"])


def test_an_argument_that_coremltools_refuses_before_the_model_is_no_finding(tmp_path):
    script = MIL.format(shape=[8, 8]).replace("ct.convert(program)", "ct.convert(program, source='tea')")
    found = prepared(tmp_path, script=script)
    assert not found.subjects
    assert "arguments that do not fit" in found.not_run
