"""Torch programs in one warm guest, with no script or report around them."""

import contextlib
import time

from runners import backends
from runners.calls.guest import Guest
from runners.host import this_host
from runners.spec import Access
from workers.contracts.observation import Finding
from workers.scripts import packages
from workers.scripts.recipe import Recipe, ScriptStep
from workers.torch.investigation import investigate
from workers.torch.program import ONE_THREAD, TorchProgram

# By a short name: the backend, what a script imports for it, and the route as source.
ROUTES = {
    "tvm": ("tvm", "tvm", "Tvm(Capture('export'))"),
    "coreml-trace": ("coremltools", "coremltools", "CoreMl(Capture('trace'), ports(example))"),
    "coreml-export": ("coremltools", "coremltools", "CoreMl(Capture('export', decompositions=({},)))"),
    "onnx": ("onnxruntime", "onnxruntime, onnx", "Onnx(Capture('trace'), {'dynamo': False})"),
}
PREAMBLE = """
import torch, {imports}
import torch.nn.functional as F
from runners.guest.programs.program import Program, held
from runners.guest.programs.routes.coreml import CoreMl
from runners.guest.programs.routes.onnx import Onnx
from runners.guest.programs.routes.route import Capture
from runners.guest.programs.routes.tvm import Tvm

def ports(example):
    return {{"inputs": [coremltools.TensorType(shape=x.shape, dtype=x.numpy().dtype.type) for x in example]}}

def hold(function, *example, route=None):
    class Net(torch.nn.Module):
        def forward(self, *args):
            return function(*args)
    module = function if isinstance(function, torch.nn.Module) else Net()
    held[len(held)] = Program(module.eval(), (example, {{}}), route or {route})

torch.manual_seed(0)
"""


@contextlib.contextmanager
def holding(folder, route, source):
    """`source` calls `hold(function or module, *example)` for each program, which is then known by number."""
    name, imports, built = ROUTES[route]
    backend, host = backends.find(name), this_host()
    version = backends.default_version(backend)
    recipe = Recipe(steps=(ScriptStep(place="a.py", source=""),), imports=("torch", *imports.split(", ")))
    needs = next(packages.choices(recipe, [backend.requirements(version)], version, host)).requirements
    (folder / "programs.py").write_text(PREAMBLE.format(imports=imports, route=built) + source)
    start = f"import runpy; runpy.run_path({str(folder / 'programs.py')!r})"
    access = Access(variables=ONE_THREAD)
    with Guest(host, needs, folder, access, "runners.guest.trial:script", source=start) as guest:
        yield guest


def examined(guest, route, number, seconds=600, **fields):
    """The whole module's trial, and what was learnt if it fails."""
    backend = backends.find("torch-onnx" if route == "onnx" else ROUTES[route][0])
    program = TorchProgram(guest, number, time.monotonic() + seconds, **fields)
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
