"""Writes the difference between two models as a script: the nodes removed and added, and how to apply it.

A patch never holds the model's weights. The rules' own source is handed over instead where the change
computes new weights or a long table, lies inside a body or a function, or fixes dynamic dimensions.
"""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.formats import graphs
from workers.contracts.text import printable
from workers.onnx.graph import files
from workers.onnx.graph.view import SHAPE_OPS, View
from workers.onnx.rewriting.parameters import parameters_of
from workers.rewrites.script import HEAD, Step, literal

WIDTH = 110
# Shapes, axes and pads. More numbers than these, made beside a weight, may have been made of it.
PARAMETER = 16
# A longer table says less than the rule that computed it.
LONGEST_TABLE = 128
FLOATS = (
    onnx.TensorProto.FLOAT,
    onnx.TensorProto.DOUBLE,
    onnx.TensorProto.FLOAT16,
    onnx.TensorProto.BFLOAT16,
)

APPLY = """

def rewrite(model, folder):
    graph = model.graph
    if not REMOVED.items() <= {(node.output[0], node.op_type) for node in graph.node}:
        sys.exit("rewrite.py: this model is not like the one that the rewrite was made for")
    for index, name in reversed(list(enumerate(node.output[0] for node in graph.node))):
        if name in REMOVED:
            del graph.node[index]
            for node in reversed(ADDED.get(name, [])):
                graph.node.insert(index, node)
"""
DROP = """    for listed in (graph.initializer, graph.input):
        for index in reversed([i for i, each in enumerate(listed) if each.name in UNUSED]):
            del listed[index]
"""
DECLARE = """    for each in (*graph.input, *graph.output):
        each.type.CopyFrom(DECLARED.get(each.name, each.type))
"""
INFER = """    made = {name for node in graph.node for name in node.output}
    shapes = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    del graph.value_info[:]
    graph.value_info.extend(each for each in shapes if each.name in made)
"""
MAIN = """

if len(sys.argv) != 3:
    sys.exit("usage: python rewrite.py IN.onnx OUT.onnx")
try:
    model, folder = onnx.load(sys.argv[1], "protobuf", load_external_data=False), os.path.dirname(sys.argv[1])
    rewrite(model, folder)
    beside = [tensor for tensor in model.graph.initializer if tensor.external_data]
    onnx.load_external_data_for_model(model, folder)
    for tensor in beside:  # Weights that lay beside the model lie beside the new one.
        onnx.external_data_helper.set_external_data(tensor, os.path.basename(sys.argv[2]) + ".data")
    if beside and os.path.exists(sys.argv[2] + ".data"):
        os.remove(sys.argv[2] + ".data")  # onnx would append to it
    onnx.save(model, sys.argv[2], "protobuf")
except (OSError, DecodeError) as error:
    sys.exit(f"rewrite.py: {error if isinstance(error, OSError) else 'that is not an ONNX model'}")
"""
IMPORTS = """
import os
import sys

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.helper import make_node, make_tensor_type_proto
from onnx.numpy_helper import from_array, to_array
"""


class _NoPatch(Exception):
    """The change cannot be written out without the reporter's weights, or in few lines."""


def _essence(node: onnx.NodeProto) -> tuple[Any, ...]:
    attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
    return node.op_type, node.domain, node.name, tuple(node.input), tuple(node.output), *attributes


def _wrapped(opening: str, items: Iterable[str], closing: str, indent: str = "") -> str:
    lines = [indent + opening]
    for item in items:
        if len(lines[-1]) + len(item) > WIDTH and lines[-1] != indent + opening:
            lines[-1:] = [lines[-1].rstrip(), indent + "    "]
        lines[-1] += f"{item}, "
    return "\n".join(lines).removesuffix(", ") + closing


@dataclass
class _Constants:
    """Spells the new constants. One that is a weight in another shape or type is read from the model."""

    folder: Path
    near: dict[str, onnx.TensorProto]  # the initializers that the removed nodes depend on
    weighty: bool  # there are weights among them, or among such nodes' own values
    learnt: set[str] = field(default_factory=set)  # those that another export may hold other values in
    read: set[str] = field(default_factory=set)

    def spell(self, tensor: onnx.TensorProto) -> str:
        value = files.array(tensor, self.folder)
        if value.dtype.kind not in "biuf":
            raise _NoPatch
        dtype, plain = repr(value.dtype.name), value.dtype in (np.int64, np.int32, bool)
        harmless = not self.weighty or (plain and value.size <= PARAMETER)
        for name, source in () if harmless else self.near.items():
            if math.prod(source.dims) == value.size and source.data_type != onnx.TensorProto.STRING:
                weight = files.array(source, self.folder)
                with np.errstate(all="ignore"):
                    same = weight.astype(value.dtype).tobytes() == value.tobytes()
                if same:
                    self.read.add(name)
                    cast = f".astype({dtype})" if weight.dtype != value.dtype else ""
                    return f"to_array(weights[{name!r}], folder).reshape({list(value.shape)}){cast}"
        if value.size > 1 and value.tobytes() == value.flat[:1].tobytes() * value.size:
            return f"np.full({list(value.shape)}, {literal(value.flat[0].item())}, {dtype})"
        if value.size > LONGEST_TABLE or not (harmless or value.size <= 1):
            raise _NoPatch
        if value.ndim > 1:
            return f"np.array({literal(value.ravel().tolist())}, {dtype}).reshape({list(value.shape)})"
        return f"np.array({literal(value.tolist())}, {dtype})"

    def node(self, node: onnx.NodeProto) -> str:
        words = [repr(node.op_type), literal(list(node.input)), literal(list(node.output))]
        words += [f"{key}={text!r}" for key, text in (("name", node.name), ("domain", node.domain)) if text]
        for attribute in node.attribute:
            value = helper.get_attribute_value(attribute)
            if not (attribute.name.isascii() and attribute.name.isidentifier()):
                raise _NoPatch
            if isinstance(value, onnx.TensorProto) and math.prod(value.dims) <= 1:
                spelt = f"from_array({_Constants(self.folder, {}, False).spell(value)}, {value.name!r})"
            elif isinstance(value, int | float | bytes) or (
                (attribute.ints or attribute.strings) and len(value) <= PARAMETER
            ):
                spelt = literal(value)
            else:  # A body, or a list of floats, may hold weights.
                raise _NoPatch
            words.append(f"{attribute.name}={spelt.removeprefix('b')}")
        return _wrapped("make_node(", words, "),", "        ")


def _constants_near(view: View, removed: Sequence[onnx.NodeProto], folder: Path) -> _Constants:
    opset, near, weighty, learnt = graphs.opset(view.model), {}, False, set()
    pending = [(name, name in parameters_of(node, opset)) for node in removed for name in graphs.reads(node)]
    seen = set(pending)
    while pending:
        name, parameter = pending.pop()
        index = view.producer.get(name)
        own = (
            [a.t for a in view.nodes[index].attribute] if index is not None and index in view.literals else []
        )
        if name in view.weights:
            near[name] = view.weights[name]
            if near[name].dims and near[name].data_type in FLOATS and not parameter:
                learnt.add(name)
        for tensor in [view.weights[name]] if name in view.weights else own:
            most = PARAMETER if parameter or tensor.data_type == onnx.TensorProto.INT64 else 1
            weighty |= math.prod(tensor.dims) > most
        if index is not None and name in view.constant and view.nodes[index].op_type not in SHAPE_OPS:
            pending += (fresh := {(read, parameter) for read in view.reads[index]} - seen)
            seen |= fresh
    stored = any(a.floats or a.HasField("g") for node in removed for a in node.attribute)
    return _Constants(folder, near, weighty or stored or bool(learnt), learnt)


def _changes(old: onnx.GraphProto, new: onnx.GraphProto) -> list[tuple[list[Any], list[Any]]]:
    """Each run of nodes that goes, and the nodes that take its place."""
    before, after = ([(_essence(node), node) for node in graph.node] for graph in (old, new))
    kept = {key for key, _ in before} & {key for key, _ in after}

    def runs(nodes: list[tuple[Any, onnx.NodeProto]]) -> list[list[onnx.NodeProto]]:
        found: list[list[onnx.NodeProto]] = [[]]
        for key, node in nodes:
            if key in kept:
                found.append([])
            else:
                found[-1].append(node)
        return found

    if len(runs(before)) != len(runs(after)):
        raise _NoPatch
    neighbours = [node for key, node in before if key in kept]
    changes = []
    for index, (removed, added) in enumerate(zip(runs(before), runs(after), strict=True)):
        if added and not removed:  # They need a place, so the node after them is put back with them.
            if index == len(neighbours):
                raise _NoPatch
            removed, added = [neighbours[index]], [*added, neighbours[index]]
        changes += [(removed, added)] if removed else []
    return changes


def _declared(old: onnx.GraphProto, new: onnx.GraphProto) -> Iterator[str]:
    before = {each.name: each.type for each in (*old.input, *old.output)}
    for each in (each for each in (*new.input, *new.output) if before.get(each.name) != each.type):
        tensor = each.type.tensor_type
        dims = [d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim]
        shape = literal(dims) if tensor.HasField("shape") else None
        yield f"{each.name!r}: make_tensor_type_proto({tensor.elem_type}, {shape})"


def _script(original: onnx.ModelProto, target: onnx.ModelProto, steps: Sequence[Step], folder: Path) -> str:
    old, new, view = original.graph, target.graph, View(original)
    if not all(node.output for node in old.node):  # Nodes are known by their first outputs.
        raise _NoPatch
    changes = _changes(old, new)
    removed = [node for nodes, _ in changes for node in nodes]
    constants = _constants_near(view, removed, folder)
    words = printable(", then ".join(dict.fromkeys(step.summary for step in steps)))
    data = textwrap.wrap(f"The change: {words}.", WIDTH, initial_indent="# ", subsequent_indent="# ")
    data += [
        "# The nodes that go, by their first outputs, and the nodes that take the place of some.",
        _wrapped("REMOVED = {", (f"{node.output[0]!r}: {node.op_type!r}" for node in removed), "}"),
    ]
    added = [(gone[-1].output[0], [constants.node(node) for node in come]) for gone, come in changes if come]
    entries = (f"\n    {name!r}: [\n" + "\n".join(lines) + "\n    ]," for name, lines in added)
    data.append("ADDED = {" + "".join(entries) + ("\n}" if added else "}"))
    body = APPLY
    fresh = [
        f"from_array({constants.spell(t)}, {t.name!r})" for t in new.initializer if t.name not in view.weights
    ]
    if constants.read:
        body += "    weights = {tensor.name: tensor for tensor in graph.initializer}\n"
    if fresh:
        body += (
            "    graph.initializer.extend([\n" + "".join(f"        {line},\n" for line in fresh) + "    ])\n"
        )
    left = {tensor.name for tensor in new.initializer}
    if constants.learnt - left - constants.read:  # What became of their values would be written out.
        raise _NoPatch
    if unused := [repr(name) for name in view.weights if name not in left]:
        data.append(_wrapped("UNUSED = [", unused, "]"))
        body += DROP
    if declared := list(_declared(old, new)):
        data.append(_wrapped("DECLARED = {", declared, "}"))
        body += DECLARE
    if target.ir_version != original.ir_version:
        body += f"    model.ir_version = {target.ir_version}\n"
    if target.opset_import != original.opset_import:
        body += "    del model.opset_import[:]\n"
        for entry in target.opset_import:
            body += f"    model.opset_import.add(domain={entry.domain!r}, version={entry.version})\n"
    if new.value_info != old.value_info:
        body += INFER if new.value_info else "    del graph.value_info[:]\n"
    rest = "\n" + "\n".join(data) + "\n" + body + MAIN
    imports = IMPORTS if declared else IMPORTS.replace(", make_tensor_type_proto", "")
    if "from_array(" not in rest:
        imports = "".join(line for line in imports.splitlines(keepends=True) if "numpy" not in line)
    return HEAD + (imports if constants.read else imports.replace(", to_array", "")) + rest


def as_patch(
    original: onnx.ModelProto, target: onnx.ModelProto, steps: Sequence[Step], folder: Path
) -> str | None:
    """A script that should make the one model of the other, which `is_same` confirms once it has run."""
    try:
        return _script(original, target, steps, folder)
    except _NoPatch:
        return None


def is_same(patched: onnx.ModelProto, target: onnx.ModelProto, folder: Path) -> bool:
    """But for descriptions, the names of inner dimensions, and where the weights are kept."""

    def outline(model: onnx.ModelProto) -> tuple[Any, ...]:
        graph = model.graph
        ports = [(each.name, each.type) for each in (*graph.input, *graph.output)]
        opsets = [(entry.domain, entry.version) for entry in model.opset_import]
        weights = {tensor.name: (tensor.data_type, tuple(tensor.dims)) for tensor in graph.initializer}
        return list(map(_essence, graph.node)), ports, opsets, weights, model.ir_version, model.functions

    def shapes(model: onnx.ModelProto) -> dict[str, Any]:
        made = {name for node in model.graph.node for name in node.output}
        kinds = {each.name: each.type.tensor_type for each in model.graph.value_info if each.name in made}
        return {name: (kind.elem_type, [d.dim_value for d in kind.shape.dim]) for name, kind in kinds.items()}

    if outline(patched) != outline(target) or shapes(patched) != shapes(target):
        return False
    theirs = {tensor.name: tensor for tensor in target.graph.initializer}
    return all(
        tensor == theirs[tensor.name]
        or files.content(tensor, folder) == files.content(theirs[tensor.name], folder)
        for tensor in patched.graph.initializer
    )
