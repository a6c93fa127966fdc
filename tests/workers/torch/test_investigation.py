"""Torch programs on the real coremltools: the call at fault, a repro, and a cure that was run."""

import time

import pytest

from runners import backends
from tests.support.torch_guests import torch_guest
from workers.contracts.observation import Finding
from workers.torch import workaround
from workers.torch.catalogue import TorchRule
from workers.torch.investigation import investigate
from workers.torch.program import TorchProgram

PROGRAMS = """
import coremltools, torch
import torch.nn.functional as F
from runners.guest.programs.program import Program, held
from runners.guest.programs.routes.coreml import CoreMl
from runners.guest.programs.routes.route import Capture

def hold(function, x, route=None):
    class Net(torch.nn.Module):
        def forward(self, *args):
            return function(*args)
    module = function if isinstance(function, torch.nn.Module) else Net()
    port = coremltools.TensorType(shape=x.shape, dtype=x.numpy().dtype.type)
    route = route or CoreMl(Capture("trace"), {"inputs": [port]})
    held[len(held)] = Program(module.eval(), ((x,), {}), route)

torch.manual_seed(0)

class Two(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.full((3,), 0.123456))

    def forward(self, x):
        if x.sum() > 0:  # which torch.export refuses
            x = torch.logaddexp(x.exp(), self.bias)
        return x.reshape(1, 2, 1, 2, 1, 3).permute(0, 3, 2, 1, 4, 5).amax(dim=(1, 2))

hold(Two(), torch.rand(4, 3))
hold(lambda x: torch.logaddexp(x.tanh(), x.sin()), torch.rand(5))
hold(lambda x: F.gelu(x @ x.T).softmax(-1), torch.rand(4, 4))
hold(lambda x: x + torch.rand_like(x), torch.rand(4))
hold(lambda x: x.topk(3)[1], torch.zeros(40))
port = coremltools.TensorType(shape=(coremltools.RangeDim(1, 9), 2))
hold(lambda x: F.pdist(x), torch.rand(3, 2), route=CoreMl(Capture("trace"), {"inputs": [port]}, [[0]]))
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    (folder / "programs.py").write_text(PROGRAMS)
    with torch_guest("coremltools", folder, folder, source="import programs") as started:
        yield started


def examined(guest, number):
    """The whole module's trial, and what was learnt if it fails."""
    backend, program = backends.find("coremltools"), TorchProgram(guest, number, time.monotonic() + 600)
    whole = program.whole()
    if not whole.fails:
        return whole, None
    seen = Finding(
        backend=backend.name,
        version=backends.default_version(backend),
        evidence="executed",
        kind=whole.state,
        message=whole.message,
        stage=whole.stage,
    )
    return whole, investigate(program, backend, seen, rewrite=True)


def test_one_cure_uncovers_the_next_fault_and_both_are_cured(guest):
    _, found = examined(guest, 0)
    first, second = found.findings
    assert [(one.culprit[0].op, one.culprit[0].inputs[0].shape) for one in (first, second)] == [
        ("logaddexp", (4, 3)),
        ("reshape", (4, 3)),
    ]
    assert "torch.logaddexp(x.exp(), self.bias)" in first.origin
    repro = found.texts[first.minimal.script]
    assert "return torch.logaddexp(a, self.b)" in repro
    assert "0.123" not in repro
    cure = found.workaround
    assert (cure.verified_on, cure.values_from) == ("backend", "the MIL evaluator")
    assert f"replace `torch.logaddexp(a, b)` at line {first.culprit[0].line} with" in cure.summary
    assert "large inputs" in cure.inputs


def test_a_cure_that_overflows_is_rejected_though_this_module_would_never_show_it(guest, monkeypatch):
    naive = "def logaddexp(a, b):\n    return torch.log(a.exp() + b.exp())"
    rules = [TorchRule("naive", "logaddexp", (), (("logaddexp", naive),))]
    monkeypatch.setattr(workaround, "rules_for", lambda op: rules if op == "logaddexp" else [])
    _, found = examined(guest, 1)
    assert found.workaround is None
    assert any("(naive)" in one and "on large inputs" in one and "inf" in one for one in found.tried)


def test_values_are_checked_unless_they_are_random(guest):
    (healthy, _), (random, _) = examined(guest, 2), examined(guest, 3)
    assert (healthy.state, healthy.values.largest < 1e-5) == ("passes", True)
    assert (random.state, random.values) == ("passes", None)


def test_which_of_equal_values_an_index_points_at_is_no_fault(guest):
    assert examined(guest, 4)[0].state == "passes"


def test_a_cure_that_freezes_a_dynamic_size_says_so(guest, monkeypatch):
    frozen = "def pdist(x):\n    return ((x[[0, 0, 1]] - x[[1, 2, 2]]) ** 2).sum(1).sqrt()"
    general = "def pdist(x):\n    i, j = torch.triu_indices(len(x), len(x), 1).tolist()\n"
    general += "    return ((x[i] - x[j]) ** 2).sum(1).sqrt()"
    rules = [
        TorchRule(name, "pdist", (), (("pdist", text),)) for name, text in (("a", frozen), ("b", general))
    ]
    monkeypatch.setattr(workaround, "rules_for", lambda op: rules)
    _, found = examined(guest, 5)
    assert "return F.pdist(a)" in found.texts[found.findings[0].minimal.script]
    assert any("(a)" in one and "on a larger size" in one for one in found.tried)
    assert found.workaround.rules == ("b",)
    assert "only at the example's sizes" in found.workaround.costs[-1]
