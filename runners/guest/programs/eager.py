"""A module's inputs and outputs as flat lists of tensors, and what torch itself computes."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Iterator

import numpy as np

# Some thirty units in float32's last place, which is more than a backend's rounding of one op.
_JITTER = 2.0**-18


def tensors(value: Any) -> list[Any]:
    """In the order in which exporters flatten them."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors(item)]
    return [value] if hasattr(value, "detach") else []


def arrays(value: Any) -> list[Any]:
    return [_array(tensor.detach().cpu()) for tensor in tensors(value)]


def _array(tensor: Any) -> Any:
    if str(tensor.dtype) == "torch.bfloat16":
        import ml_dtypes

        return tensor.float().numpy().astype(ml_dtypes.bfloat16)
    return tensor.clone().numpy()  # A clone has no pending conjugation.


def refilled(value: Any, given: Iterator[Any]) -> Any:
    """`value`, with copies of the given arrays in place of its tensors."""
    import torch

    if isinstance(value, dict):
        return {key: refilled(item, given) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(refilled(item, given) for item in value)
    return torch.from_numpy(np.array(next(given))) if hasattr(value, "detach") else value


def outputs(module: Any, example: Any, inputs: list[Any]) -> list[Any] | None:
    """With `inputs` in place of the tensors in `example`, a pair of args and kwargs.

    None if the module draws at random.
    """
    import torch

    args, kwargs = refilled(example, iter(inputs))
    state = torch.get_rng_state()
    try:
        with torch.no_grad():
            result = module(*args, **kwargs)
        return arrays(result) if torch.equal(state, torch.get_rng_state()) else None
    finally:
        torch.set_rng_state(state)


def settled_outputs(module: Any, example: Any, inputs: list[Any]) -> list[Any] | None:
    """None unless the inputs alone decide them: not chance, training mode, state or unwritten memory."""
    if left_training(module):
        return None
    first, second = outputs(module, example, inputs), outputs(module, example, inputs)
    if not first or not second:
        return None
    return first if all(a.tobytes() == b.tobytes() for a, b in zip(first, second)) else None


def _moved(inputs: list[Any], floor: float, random: Any) -> list[Any]:
    def moved(one: Any) -> Any:
        return np.asarray(one + (abs(one) + floor) * _JITTER * random.standard_normal(one.shape), one.dtype)

    return [moved(one) if one.dtype.kind == "f" else one for one in inputs]


def roundings(module: Any, example: Any, inputs: list[Any], exact: list[Any], jitter: bool) -> list[Any]:
    """Outputs that are as right as `exact`: in float64 and, with `jitter`, for inputs rounded otherwise.

    Indices always get a jitter, since which of several equal values they point at is not specified.
    """
    random, found = np.random.RandomState(0), []
    with contextlib.suppress(Exception):  # Not every op takes float64.
        wide = [one.astype("float64") if one.dtype.kind == "f" else one for one in inputs]
        found.append(outputs(copy.deepcopy(module).double(), example, wide))
    with contextlib.suppress(Exception):
        for _ in range(3 if jitter else 0):
            found.append(outputs(module, example, _moved(inputs, 0, random)))
        for _ in range(3 if any(one.dtype == np.int64 for one in exact) else 0):
            untied = outputs(module, example, _moved(inputs, 1, random)) or exact
            found.append([new if old.dtype == np.int64 else old for new, old in zip(untied, exact)])
    return [one for one in found if one and len(one) == len(exact)]


def _parts(module: Any) -> list[Any]:
    return list(module.modules()) if hasattr(module, "modules") else []


@contextlib.contextmanager
def evaluating(module: Any) -> Iterator[None]:
    training = [part for part in _parts(module) if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def left_training(module: Any) -> str | None:
    """The kind of a layer that computes something else for being in training mode."""
    for part in _parts(module):
        kind = str(getattr(part, "original_name", type(part).__name__))  # The first is TorchScript's.
        drops = "Dropout" in kind and bool(getattr(part, "p", True))
        if getattr(part, "training", False) and ("BatchNorm" in kind or drops):
            return kind
    return None
