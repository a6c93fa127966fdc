"""Recorded calls become the source that a person would have written."""

import pytest

from workers.torch.cut import cut_of
from workers.torch.expressions import Unwritable, expression, formula
from workers.torch.recording import Call, Recording, Value


def call(function, arguments, output=None, **fields):
    inputs = tuple(word for word in arguments.replace("[", ", ").split(", ") if word.startswith("v"))
    outputs = (output,) if output else ()
    fields = {"target": output, "inputs": inputs, "outputs": outputs, **fields}
    return Call(function=f"torch.{function}", arguments=arguments, **fields)


def recording(*calls, **kinds):
    names = {name for one in calls for name in (*one.inputs, *one.outputs)}
    values = {
        name: Value(kind=kinds.get(name, "data"), dtype="float32", shape=(2,), literal="2") for name in names
    }
    return Recording(calls=calls, values=values, outputs=calls[-1].outputs)


@pytest.mark.parametrize(
    ("function", "arguments", "op", "written"),
    [
        ("Tensor.sub", "v0, v1", "sub", "a - (b + c)"),
        ("Tensor.sub", "v0, v1, alpha=2", "sub", "a.sub(b + c, alpha=2)"),
        ("Tensor.__rdiv__", "v0, 16", "rdiv", "16 / a"),
        ("Tensor.__getitem__", "v0, (..., slice(1, None, 2), )", "getitem", "a[..., 1::2]"),
        ("Tensor.T.__get__", "v0", "T", "a.T"),
        ("Tensor.__len__", "v0", "len", "len(a)"),
        ("nn.functional.pad", "v0, [1, 1, ], mode='v0'", "pad", "F.pad(a, [1, 1], mode='v0')"),
        ("linalg.cross", "v0, v0", "linalg_cross", "torch.linalg.cross(a, a)"),
        ("ops.aten.sub.Tensor", "v0, 1", "sub", "torch.ops.aten.sub.Tensor(a, 1)"),
    ],
)
def test_a_call_is_spelled_and_named(function, arguments, op, written):
    one = call(function, arguments)
    assert (one.op, expression(one, {"v0": "a", "v1": "b + c"})) == (op, written)


def test_text_that_is_no_argument_list_is_never_written():
    with pytest.raises(Unwritable):
        expression(call("abs", "v0) or print(1"), {"v0": "a"})


NET = recording(
    call("Tensor.exp", "v0", "v1"),
    call("Tensor.neg", "v0", "v2"),  # nothing reads it
    call("Tensor.mul", "v1, v3", "v4"),
    call("Tensor.add_", "v4, v5", "v6", changes=("v4",)),
    v3="constant",
    v5="size",
)


def test_a_cut_keeps_weights_constant_and_leaves_its_inputs_unwritten():
    assert NET.live == (0, 2, 3)
    weighted = cut_of(NET, [2])
    assert (weighted.arguments, weighted.constants) == (("v1",), ("v3",))
    assert weighted.body == ("return a * self.b",)
    assert cut_of(NET, [3]).body == ("a = a.clone()", "return a.add_(2)")


def test_a_short_run_of_calls_reads_as_one_formula():
    short = recording(call("Tensor.mul", "v1, 3", "v2"), call("Tensor.sub", "v0, v2", "v3"))
    assert formula(short, {"v0": "a", "v1": "b"}) == "a - b * 3"
    doubling = recording(*(call("Tensor.add", f"v{at}, v{at}", f"v{at + 1}") for at in range(40)))
    assert formula(doubling, {"v0": "a"}) is None
