"""A draft of a few nodes, and the ONNX model and inputs that it stands for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import msgspec
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from workers.contracts.sketch import Operand, PrintedNode
from workers.prepare.proposers.rebuilt import operands

# onnxruntime has no kernels for older ones, so they are tried only where an error points at one.
OLDEST_OPSET = 7
# Every dimension is 2, so that most ops' operands fit each other. The last shape is that of boxes.
SHAPES = (*((2,) * rank for rank in (4, 2, 3, 1, 5, 6, 0)), (2, 2, 4))
MOST_ELEMENTS = 1 << 20  # of one tensor, so that a trial stays quick

# What the operands are: the first an input and the others weights; the same with open sizes; all inputs; all
# weights, which a backend folds.
Form = Literal["usual", "open", "inputs", "weights"]
FORMS: tuple[Form, ...] = get_args(Form)


@dataclass(frozen=True)
class ModelDraft:
    nodes: tuple[PrintedNode, ...]
    opset: int
    form: Form = "usual"

    @property
    def leaves(self) -> dict[str, Operand]:
        made = {name for node in self.nodes for name in node.outputs}
        return {one.name: one for node in self.nodes for one in node.inputs if one.name not in made}

    def with_type(self, names: Sequence[str], dtype: str) -> "ModelDraft":
        def retyped(node: PrintedNode) -> PrintedNode:
            inputs = tuple(
                msgspec.structs.replace(o, dtype=dtype) if o.name in names else o for o in node.inputs
            )
            return PrintedNode(node.op, inputs, node.outputs, node.attributes)

        return replace(self, nodes=tuple(map(retyped, self.nodes)))

    def without(self, attribute: str) -> "ModelDraft":
        nodes = (
            PrintedNode(n.op, n.inputs, n.outputs, {k: v for k, v in n.attributes.items() if k != attribute})
            for n in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def at(self, opset: int) -> "ModelDraft":
        """Without the attributes that this opset has dropped."""
        other = replace(self, opset=opset)
        for node in self.nodes:
            for name in set(schema_of(node.op, self.opset).attributes) - set(
                schema_of(node.op, opset).attributes
            ):
                other = other.without(name)
        return other


def schema_of(op: str, opset: int) -> OpSchema:
    """The op's version in that opset, or else its first."""
    return onnx.defs.get_schema(op, opset if onnx.defs.has(op, opset) else opsets(op)[-1])


def opsets(op: str) -> list[int]:
    """The first opset of each of its versions, the newest first. Empty unless the standard has the op."""
    found, opset = [], onnx.defs.onnx_opset_version()
    while opset >= OLDEST_OPSET and onnx.defs.has(op, opset):
        since = onnx.defs.get_schema(op, opset).since_version
        found.append(max(since, OLDEST_OPSET))
        opset = since - 1
    return found


def parameter(schema: OpSchema, index: int) -> OpSchema.FormalParameter:
    """The last one stands for any beyond it."""
    return schema.inputs[min(index, len(schema.inputs) - 1)]


def _arrays(draft: ModelDraft) -> dict[str, Any]:
    """For every operand that no node computes. Raises ValueError for what cannot be built."""
    leaves = draft.leaves
    if not leaves or any(math.prod(one.shape or ()) > MOST_ELEMENTS for one in leaves.values()):
        raise ValueError("it has no input, or one that is too large")
    first = next(iter(leaves.values()))
    dtype, shape = first.dtype or "float", SHAPES[0] if first.shape is None else first.shape
    made = {first.name: operands.typed(operands.some(shape), dtype)}
    for node in draft.nodes:
        schema = schema_of(node.op, draft.opset)
        for index, one in enumerate(node.inputs):
            if one.name in leaves and one.name not in made:
                formal = parameter(schema, index)
                fitting = operands.allowed(schema, formal.type_str)
                own = one.dtype or (dtype if dtype in fitting or not fitting else fitting[0])
                role = formal.name if index < schema.max_input else one.name
                values = one.values or operands.values(schema, role, shape, one.shape)
                made[one.name] = operands.typed(values, own)
    return made


def feeds_of(draft: ModelDraft) -> dict[str, Any]:
    count = {"inputs": None, "weights": 0}.get(draft.form, 1)
    return dict(list(_arrays(draft).items())[:count])


def model_of(draft: ModelDraft, inferred: Mapping[str, onnx.TypeProto] | None = None) -> onnx.ModelProto:
    """Its outputs have types only once `inferred` is given. Raises ValueError for what cannot be built."""
    tensors = [numpy_helper.from_array(array, name) for name, array in _arrays(draft).items()]
    fed, first = feeds_of(draft), tensors[0]
    nodes = [helper.make_node(one.op, [each.name for each in one.inputs], one.outputs) for one in draft.nodes]
    for node, one in zip(nodes, draft.nodes, strict=True):
        node.attribute.extend(helper.make_attribute(k, v) for k, v in one.attributes.items() if v != ())
    read = {one.name for node in draft.nodes for one in node.inputs}
    outputs = [onnx.ValueInfoProto(name=n) for node in draft.nodes for n in node.outputs if n not in read]
    for output in outputs if inferred is not None else ():
        _declare(output, (inferred or {}).get(output.name), first.data_type, len(first.dims))
    inputs = [
        helper.make_tensor_value_info(
            one.name,
            one.data_type,
            [f"n{at}" if draft.form == "open" else n for at, n in enumerate(one.dims)],
        )
        for one in tensors
        if one.name in fed
    ]
    graph = helper.make_graph(
        nodes, "rebuilt", inputs, outputs, [one for one in tensors if one.name not in fed]
    )
    imports = [helper.make_opsetid("", draft.opset)]
    # Before IR version 4, weights had to be inputs too.
    ir_version = max(helper.find_min_ir_version_for(imports, ignore_unknown=True), 4)
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


def _declare(output: onnx.ValueInfoProto, inferred: onnx.TypeProto | None, element: int, rank: int) -> None:
    """What inference does not find is taken to be like the input."""
    if inferred is not None:
        output.type.CopyFrom(inferred)
    if not output.type.HasField("sequence_type") and not output.type.tensor_type.HasField("shape"):
        like = helper.make_tensor_type_proto(output.type.tensor_type.elem_type or element, [None] * rank)
        output.type.CopyFrom(like)
