"""The search for a way to run a script: each proposer on real releases, and what is never kept."""

import socket
import sys
import types

import pytest

from runners import backends
from runners.environments import outages
from runners.errors import IndexDown, NotInstallable
from runners.guest.capture import moved_names
from runners.host import this_host
from tests.support.materials import prepared
from tests.support.wheels import host_with_index, publish
from tests.workers.scripts.test_investigation import COREMLTOOLS, EXP, TORCH, blamed, examined
from workers.contracts.subject import Claim, Target
from workers.releases import resolve
from workers.scripts import search
from workers.scripts.candidate import Candidate, Context
from workers.scripts.proposers.removed_argument import without
from workers.scripts.recipe import Recipe

WRONG = Claim(complaint="mismatch")
OLD_TORCH = {"torch": "1.5.0"}
SESSION = """
import numpy as np, onnx.parser
text = '<ir_version: 8, opset_import: ["" : 15]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
model = onnx.parser.parse_model(text).SerializeToString()
"""
TRACED = """
import torch, coremltools as ct
class Net(torch.nn.Module):
    def forward(self, x): return {body}
traced = torch.jit.trace(Net().eval(), torch.ones(2, 3))
ct.convert(traced{more})
"""


def texts(holder):
    return " ".join(one.text for one in holder.deviations)


def test_names_are_spelled_out_through_their_aliases():
    source = "import a.b, c.d as e\nfrom f import g as h\na.x.y(e.z, h.i, other.j)\na.mine = 1"
    assert moved_names.used_names(source) >= {"a.x.y", "c.d.z", "f.g.i"}
    assert not moved_names.used_names(source) & {"a.mine", "other.j"}


def test_a_name_is_looked_up_only_where_one_place_is_nearest(tmp_path, monkeypatch):
    files = {
        "new/tools": "def fold(): ...",
        "a/x": "def twin(): ...",
        "b/x": "def twin(): ...",
        "tests/t": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / f"{name}.py").write_text(text)
    package = types.ModuleType("shifting")
    package.__path__ = [str(tmp_path)]
    monkeypatch.setitem(sys.modules, "shifting", package)
    found = {
        name: moved_names.looked_up(package, f"shifting.{name}") for name in ("tools", "old.fold", "a.twin")
    }
    assert [name for name, _ in found.values()] == [
        "shifting.new.tools", "shifting.new.tools.fold", "shifting.a.x.twin",
    ]  # fmt: skip
    assert not any(moved_names.looked_up(package, f"shifting.{name}") for name in ("twin", "t", "gone"))


def test_a_package_that_moved_is_found_in_the_installed_one(tmp_path):
    script = f"import tvm.dlight.gpu\nfrom tvm import dlight as dl\ndl.gpu.Fallback(){EXP}run()"
    (run,) = examined(tmp_path, script).runs
    assert run.outcome == "passes"
    assert "`tvm.dlight` is gone, so `tvm.s_tir.dlight` was used" in texts(run)


def test_a_removed_api_that_is_the_complaint_is_not_repaired(tmp_path):
    claim = Claim(error="AttributeError: module 'tvm' has no attribute 'nd'", complaint="error")
    found = prepared(
        tmp_path, script=EXP.replace("tvm.runtime.tensor", "tvm.nd.array") + "run()", claim=claim
    )
    assert not found.subjects
    assert "an API that the installed release does not have" in found.not_run


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("m.f('é', old=g(1, 2), new=3); g(old=1)", "m.f('é',new=3);g(old=1)"),
        ("from m import f as h\nh(1,\n  old=[\n2],\n)", "frommimportfash\nh(1,\n\n\n)"),
    ],
)
def test_only_that_argument_is_dropped_and_lines_stay(source, left):
    assert without(source, "f", "old").replace(" ", "") == left


def test_removed_arguments_are_dropped_within_the_budget(tmp_path, monkeypatch):
    script = f"{SESSION}import onnxruntime\nonnx.load_from_string(model, a=1, b=2)\n"
    script += "onnxruntime.InferenceSession(model).run(None, {'x': np.float32([1])})"
    found = prepared(tmp_path, script=script)
    assert found.script.finished
    assert texts(found.subjects[0]).count("that argument was dropped") == 2
    monkeypatch.setattr(search, "MOST_CANDIDATES", 2)
    assert not prepared(tmp_path, script=script).script.finished


def test_a_backend_that_a_library_imports_is_installed_and_watched(tmp_path):
    script = SESSION + "__import__('onnx' + 'runtime').InferenceSession(model).run(None, {'x': [1]})"
    found = prepared(tmp_path, script=script)
    assert (found.backends, found.subjects[0].deviations) == (("onnxruntime",), ())


EXPORT = """
import torch, onnxruntime
class Net(torch.nn.Module):
    def forward(self, x): return {body}
{export}
onnxruntime.InferenceSession("net.onnx")
"""


def test_a_removed_entry_point_is_mapped_to_its_successor(tmp_path):
    export = "torch.onnx.dynamo_export(Net(), torch.ones(2)).save('net.onnx')"
    found = prepared(tmp_path, script=EXPORT.format(body="x.exp()", export=export))
    assert found.script.finished
    assert "`torch.onnx.dynamo_export` is gone" in texts(found.subjects[0])


def test_the_old_exporter_is_tried_where_todays_refuses_the_model(tmp_path):
    export = "torch.onnx.export(Net(), (torch.ones(2),), 'net.onnx')"
    script = EXPORT.format(body="x.exp() if x.sum() > 0 else x", export=export)
    assert "`dynamo=False`" in texts(prepared(tmp_path, script=script).subjects[0])


@pytest.mark.parametrize(
    ("more", "said"),
    [("", "shapes of the script's trace"), (", inputs=[ct.TensorType(shape=(2, ct.RangeDim()))]", "bound 3")],
)
def test_a_converters_argument_is_filled_in_from_the_trace(tmp_path, more, said):
    found = examined(tmp_path, TRACED.format(body="torch.lgamma(x)", more=more), "coremltools", COREMLTOOLS)
    assert blamed(found)[0] == "lgamma"
    assert said in texts(found.runs[0])


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        ("TypeError: only 0-dimensional arrays can be converted to Python scalars", "fails"),
        ("ValueError: the weights of the layer have another rank", "passes"),
    ],
)
def test_our_own_pins_are_lifted_only_for_the_reported_error(tmp_path, error, outcome):
    body, more = (
        "x.view(x.shape[0], 1, int(x.shape[0] * x.shape[1]) // 2)",
        ", inputs=[ct.TensorType(shape=(2, 3))]",
    )
    claim = Claim(error=error, complaint="error")
    (run,) = examined(tmp_path, TRACED.format(body=body, more=more), "coremltools", "9.0", claim).runs
    assert (run.outcome, "lifted" in texts(run)) == (outcome, outcome == "fails")


def test_a_frontends_fault_in_a_script_for_a_gpu_shows_on_the_cpu(tmp_path):
    script = TORCH.format(body="torch.nn.functional.avg_pool2d(x, 2, divisor_override=1)")
    found = examined(tmp_path, script.replace('"llvm"', '"cuda"').replace("cpu()", "cuda()"), claim=WRONG)
    assert blamed(found)[0] == "avg_pool2d"
    assert [one.kind for one in found.runs[0].deviations] == ["provider"]


def test_a_script_for_a_gpu_that_is_right_on_the_cpu_has_not_passed(tmp_path):
    script = EXP.replace('"llvm"', '"cuda"').replace("cpu()", "cuda()") + "run()"
    assert examined(tmp_path, script, claim=WRONG).runs[0].outcome == "not-run"


ALIASED = EXP.replace(
    "y = R.exp(x)",
    'a = R.add(x, x); b = R.match_cast(a, R.Tensor((1, 2, 4, 4), "float32")); c = R.exp(x); y = R.add(b, c)',
)


def test_a_relax_program_that_only_prints_is_judged_by_its_ops_alone(tmp_path):
    (finding,) = examined(tmp_path, ALIASED + "print(run())", version="0.26.0", claim=WRONG).findings
    assert (finding.kind, finding.own_check) == ("mismatch", False)
    assert "op-by-op" in finding.message


def test_agreeing_with_its_ops_alone_does_not_make_its_values_right(tmp_path):
    script = EXP.replace("R.exp(x)", "R.abs(R.exp(x))") + "print(run())"
    (run,) = examined(tmp_path, script, claim=WRONG).runs
    assert (run.outcome, run.values_checked) == ("passes", False)


def test_with_no_release_stated_that_of_the_reports_day_is_run(tmp_path):
    script = (
        f"{SESSION}import onnxruntime as ort\nassert ort.__version__ == '1.20.1'\nort.InferenceSession(model)"
    )
    found = prepared(tmp_path, script=script, date="2025-01-15", targets=(Target(backend="onnxruntime"),))
    assert (found.releases, found.script.finished) == ({"onnxruntime": "1.20.1"}, True)


def test_a_report_from_before_the_first_wheel_gets_the_oldest():
    assert resolve(this_host(), backends.find("tvm"), None, date="2024-01-01").version == "0.25.0"


def test_unstated_packages_are_dated_from_the_stated_ones(tmp_path):
    script = f"{SESSION}import onnxruntime\nonnx.helper.split_complex_to_pairs([1j])\n"
    script += "onnxruntime.InferenceSession(model)"
    found = prepared(tmp_path, script=script, versions={"onnxruntime": "1.20.1"})
    assert found.script.finished
    assert "are from 2024-12" in texts(found.subjects[0])


def test_a_failed_install_is_not_tried_again_unless_the_index_was_down(tmp_path, monkeypatch, caplog):
    publish(tmp_path / "index", "1.0", name="numpy")
    context = Context(host_with_index(tmp_path, monkeypatch), tmp_path, tmp_path, Claim())
    candidate = Candidate(Recipe(steps=(), imports=("scipy",)), {})
    caplog.set_level("INFO")

    def installs(error):
        caplog.clear()
        with pytest.raises(error):
            search.search(candidate, context, 60)
        return caplog.text.count("Installing")

    with monkeypatch.context() as outage, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outage.setattr(outages, "met", [])
        outage.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{closed.getsockname()[1]}")
        outage.setenv("UV_HTTP_RETRIES", "0")
        assert installs(NotInstallable) and isinstance(outages.met[-1], IndexDown)
    assert installs(NotInstallable)
    assert not installs(NotInstallable)


def test_a_file_that_a_left_out_line_would_write_is_not_asked_for(tmp_path):
    script = """
import onnxruntime
from my_networks import make_net
make_net().save("net.onnx")
onnxruntime.InferenceSession("net.onnx")
"""
    found = prepared(tmp_path, script=script, claim=Claim(error="RuntimeError: It cannot be loaded"))
    assert "my_networks" in found.missing and not found.script.missing_model


def test_a_script_gets_past_its_gpu_its_weights_and_its_own_variables(tmp_path):
    export = """
def main():
    torch.save(Net(), "whole.pt")
    net = torch.load("whole.pt").cuda()
    net.load_state_dict(torch.load("runs/best.pth"))
    if log_level:
        print(net)
    torch.onnx.export(net, (torch.ones(batch_size, 2, device="cuda:0"),), "net.onnx", training=None)
main()
"""
    found = prepared(
        tmp_path, script=EXPORT.format(body="x.exp()", export=export), claim=WRONG, versions=OLD_TORCH
    )
    assert found.script.finished
    left_out = [one.text for one in found.subjects[0].deviations if one.kind == "completed"]
    assert [text.split("`")[1][:12] for text in left_out] == ["batch_size", "net.load_sta", "if log_level"]
    assert "kept on the CPU" in texts(found.subjects[0])


def test_lines_stay_in_where_leaving_them_out_gives_no_model(tmp_path):
    script = "import onnxruntime\nonnxruntime.InferenceSession(open('net.bin', 'rb').read())"
    assert "`net.bin`, which is not attached" in prepared(tmp_path, script=script, claim=WRONG).missing


def test_a_gross_gap_is_not_forgotten_for_a_later_one_of_rounding(tmp_path):
    script = f"{SESSION}import onnxruntime\nonnxruntime.InferenceSession(model)\n"
    script += "np.allclose(np.ones(1), [5.0])\nnp.array_equal(np.ones(1), [1 + 1e-9])"
    assert "5" in prepared(tmp_path, script=script).script.numbers


def test_an_attached_script_that_a_pasted_one_displaces_is_named(tmp_path):
    script = f"{SESSION}import onnxruntime\nonnxruntime.InferenceSession(model)\n"
    files = {"same.py": script.encode(), "whole.py": b"import onnxruntime\nprint(1)"}
    (stopped,) = prepared(tmp_path, files, script).subjects[0].deviations
    assert (stopped.kind, "`whole.py` was not run" in stopped.text) == ("stopped", True)
