"""The part of `torch_ops.py` that runs beside torch: it makes a program of each of torch's own samples."""

import hashlib
import random
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from runners.guest.programs import trials
from runners.guest.programs.program import Program, held
from runners.guest.programs.routes.route import Capture

# Larger samples only take longer.
MOST_VALUES = 5000
described = []


def digest(name):
    return hashlib.sha256(name.encode()).digest()


def is_set_aside(op):
    """By the op's name, so that its variants stay together."""
    return digest(op.name)[0] % 3 == 0


def is_deterministic(op):
    is_seeded = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
    return not (op.has_nondeterministic_output or is_seeded)


def is_plain(arguments):
    """Whether both backends take such inputs, whatever the op."""
    inputs = [x for x in tree_leaves(arguments) if torch.is_tensor(x)]
    return bool(inputs) and all(
        x.layout == torch.strided and x.dim() and 0 < x.numel() <= MOST_VALUES and not x.is_complex()
        for x in inputs
    )


def module_for(function, arguments):
    """Every tensor is an input, and a complex output becomes its two parts. None if torch gives none."""
    leaves, tree = tree_flatten(arguments)
    example = tuple(x.detach().contiguous().clone() for x in leaves if torch.is_tensor(x))

    def call(inputs):
        inputs = iter(inputs)
        first, args, kwargs = tree_unflatten(
            [next(inputs) if torch.is_tensor(x) else x for x in leaves], tree
        )
        return tree_leaves(function(first, *args, **kwargs))

    try:
        results = enumerate(call(x.clone() for x in example))
    except (AssertionError, RuntimeError):  # It needs a GPU, or the strides that the sample had.
        return None
    is_complex = {at: y.is_complex() for at, y in results if torch.is_tensor(y) and y.layout == torch.strided}

    class Net(torch.nn.Module):
        def forward(self, *inputs):
            found = call(inputs)
            parts = (
                (found[at].real, found[at].imag) if pair else (found[at],) for at, pair in is_complex.items()
            )
            return tuple(y for part in parts for y in part)

    return (Net().eval(), example) if is_complex else None


def route_for(backend, example):
    if backend == "tvm":
        from runners.guest.programs.routes.tvm import Tvm

        return Tvm(Capture("export"))
    import coremltools as ct

    from runners.guest.programs.routes.coreml import CoreMl

    ports = [ct.TensorType(shape=x.shape, dtype=x.numpy().dtype.type) for x in example]
    return CoreMl(Capture("trace"), {"inputs": ports})


def warm(backend):
    """Each trial is a fork, and would otherwise import all that converting needs."""
    example = (torch.ones(2, 2),)
    held[-1] = Program(torch.nn.Linear(2, 2).eval(), (example, {}), route_for(backend, example))
    trials.record(-1, None, None)
    trials.decomposition("add")
    for values in (False, True):
        trials.trial(-1, None, None, None, [None], values, True)


def hold(backend, set_aside, names, samples):
    """In the order of a hash, so that a sweep which is cut short is still a fair sample."""
    warnings.simplefilter("ignore")
    for op in sorted(op_db, key=lambda op: digest(op.full_name)[1:]):
        chosen = is_set_aside(op) == set_aside and (not names or op.name in names or op.full_name in names)
        if not (chosen and is_deterministic(op) and torch.float32 in op.supported_dtypes("cpu")):
            continue
        torch.manual_seed(0)
        offered = [(one.input, one.args, one.kwargs) for one in op.sample_inputs("cpu", torch.float32)]
        offered = [one for one in offered if is_plain(one)]
        random.Random(op.full_name).shuffle(offered)
        for at, arguments in enumerate(offered[:samples]):
            if made := module_for(op.op, arguments):
                module, example = made
                held[len(described)] = Program(module, (example, {}), route_for(backend, example))
                shapes = tree_map_only(torch.Tensor, lambda x: list(x.shape), arguments)
                described.append({"op": op.full_name, "sample": at, "arguments": repr(shapes)[:200]})
    warm(backend)


def listing():
    return described
