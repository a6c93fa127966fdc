"""Runs each rule beside the call that it stands in for, on torch's own samples. Imported in a guest."""

import contextlib
import warnings

import torch
import torch.nn.functional as F
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

from runners.guest.programs import spelling

SAMPLES = 40
# What torch has no sample of. Each is given a tensor of shape [2, 12, 6].
CALLS = (
    lambda x: 3 / x,
    lambda x: 3 / (x.long() + 100),
    lambda x: x.long().add(100).reciprocal(),
    lambda x: torch.native_channel_shuffle(x, 3),
    lambda x: x[:, torch.tensor([[0], [-3]]), torch.tensor([1, 2, -1])],
    lambda x: F.embedding_bag(torch.tensor([1, 0, 3]), x[0], torch.tensor([0, 0, 2])),
    lambda x: torch.atan2(x.round() + 0, x.flip(1).round() + 0),
    lambda x: x % 1 + torch.remainder(x, -2),
    lambda x: torch.logaddexp(x * 200, x.flip(1) * 200),
    lambda x: x.view(2, 2, 3, 2, 3, 2).permute(0, 1, 3, 5, 4, 2).contiguous().view(8, -1),
    lambda x: x.reshape(2, 2, 3, -1, 3, 2).transpose(1, 4).amax((3, 5)),
    lambda x: torch.reshape(x, (2, 2, 3, 2, 3, 2)).mean(-2, True).sum(1),
    lambda x: torch.fft.irfft(torch.fft.rfft2(x) * torch.fft.rfft2(x[0]).conj() + 1),
    lambda x: (lambda z: (z.abs(), torch.angle(z + 1j), z[1].imag, torch.real(x * z)))(
        torch.fft.fft(x + 2, dim=1)
    ),
)


def functions():
    return sorted(set(spelling._names().values()))


def outputs(call, arguments):
    found = tree_leaves(call(*tree_map_only(torch.Tensor, torch.clone, arguments)))
    is_complex = [not torch.is_tensor(one) or one.is_complex() for one in found]
    return [torch.view_as_real(one + 0) if pair else one for one, pair in zip(found, is_complex, strict=True)]


class Seen(torch.overrides.TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.functions = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.functions.add(spelling.function(function))
        return function(*args, **(kwargs or {}))


def spread(op):
    """Without the empty tensors, which no converter takes."""
    samples = [(one.input, one.args, one.kwargs) for one in op.sample_inputs("cpu", torch.float32)]
    samples = [one for one in samples if all(x.numel() for x in tree_leaves(one) if torch.is_tensor(x))]
    return samples[:: len(samples) // SAMPLES + 1]


def cases(ops):
    for op in op_db:
        names = [op.name, *(alias.name for alias in op.aliases)]
        words = {name.replace("nn.functional.", "").replace(".", "_").strip("_") for name in names}
        if words & ops and torch.float32 in op.supported_dtypes("cpu"):
            torch.manual_seed(0)
            samples = spread(op)
            for function in (op.op, *(alias.op for alias in op.aliases)):
                yield [
                    (lambda x, args, kwargs, function=function: function(x, *args, **kwargs), one)
                    for one in samples
                ]
    for call in CALLS:
        yield [(call, (torch.randn(2, 12, 6),))]


def compare(scope, function, op, call, arguments, wanted):
    """None if the rule leaves the call alone, and otherwise how it differs."""
    answers = []

    def rule(*args, **kwargs):
        answers.append(scope[op](*args, **kwargs))
        return answers[-1]

    def ruled(*arguments):
        with scope["Replace"](eval(function), rule):
            return call(*arguments)

    try:
        got = outputs(ruled, arguments)
        if all(answer is NotImplemented for answer in answers):
            return None
        torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3, equal_nan=True)
    except Exception as error:
        shapes = tree_map_only(torch.Tensor, lambda x: x.shape, arguments)
        return f"{shapes}: {error!r}"[:400]
    return ""


def run(rules):
    """`rules` has a name, an op, its functions and a script for each. Gives each name its differences."""
    warnings.simplefilter("ignore")
    by_function, found = {}, {}
    for name, op, spelled, script in rules:
        scope, found[name] = {}, []
        exec(script, scope)
        for function in spelled:
            by_function.setdefault(function, []).append((name, scope, op))
    ops = {op for _, op, *_ in rules} | {"logsigmoid"}
    for call, arguments in (one for group in cases(ops) for one in group):
        with contextlib.suppress(RuntimeError):  # Torch refuses a few of its own samples.
            with Seen() as seen:
                call(*tree_map_only(torch.Tensor, torch.clone, arguments))
            wanted = outputs(call, arguments)
            for function in seen.functions & by_function.keys():
                for name, scope, op in by_function[function]:
                    found[name].append(compare(scope, function, op, call, arguments, wanted))
    return {name: [one for one in results if one is not None] for name, results in found.items()}
