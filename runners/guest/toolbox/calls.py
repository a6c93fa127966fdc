"""The toolbox's functions, as the host calls them. Models are paths in the job's folder."""

from __future__ import annotations

import contextlib
import re
import signal
import time
from typing import Any

import numpy as np
import onnx

from runners.formats import events, graphs
from runners.guest.toolbox import validity
from runners.guest.toolbox.witnesses import WITNESSES, Pieces, on_onnxruntime, on_reference, typed
from runners.spec import Values


def preload() -> None:
    """Importing this module is all that is needed. The reference is slow to import and often unused."""


def infer(model: str) -> bytes:
    """A graph that holds only the types that shape inference finds."""
    inferred = onnx.shape_inference.infer_shapes(onnx.load(model, load_external_data=False), data_prop=True)
    found = onnx.GraphProto(value_info=[*inferred.graph.value_info, *inferred.graph.output])
    return found.SerializeToString()


class _Evaluator:
    """Runs a graph on onnxruntime in as few pieces as it will take, and the rest on the reference."""

    def __init__(
        self,
        pieces: Pieces,
        feeds: Values,
        everything: bool,
        crashers: list[list[int]],
        distrusted: list[str],
    ) -> None:
        self.pieces, self.values, self.everything = pieces, dict(feeds), everything
        self.crashers, self.distrusted = [tuple(span) for span in crashers], distrusted
        self.nodes = list(pieces.model.graph.node)
        self.problems: list[dict[str, Any]] = []
        self.last_use = {name: i for i, node in enumerate(self.nodes) for name in graphs.reads(node)}
        self.last_use.update((output.name, len(self.nodes)) for output in pieces.model.graph.output)

    def span(self, start: int, stop: int) -> None:
        nodes = self.nodes[start:stop]
        made = [name for node in nodes for name in graphs.writes(node)]
        wanted = made if self.everything else [name for name in made if self.last_use.get(name, 0) >= stop]
        if not wanted:
            return
        try:
            piece = self.pieces.cut(nodes, self.values, wanted)
        except KeyError:  # It depends on a node that nothing could run.
            piece = None
        error = ""
        trusted = not any(node.op_type in self.distrusted for node in nodes)
        if piece and trusted and (start, stop) not in self.crashers:
            events.stage(f"{start}:{stop}")
            try:
                self.values.update(on_onnxruntime(piece))
                return
            except Exception as raised:
                error = str(raised)
        if stop - start > 1:
            words = set(re.findall(r"[^\s'\"(),]+", error))
            named = [i for i in range(start, stop) if self.nodes[i].name in words][:1]
            edges = sorted({start, *([named[0], named[0] + 1] if named else [(start + stop) // 2]), stop})
            for first, last in zip(edges, edges[1:]):
                self.span(first, last)
        elif piece:
            events.stage("reference")
            problem = {"index": start, "error": error[:2000], "violation": validity.violation(piece)}
            try:
                self.values.update(on_reference(piece))
            except Exception:
                problem["stuck"] = True
            self.problems.append(problem)


def evaluate(
    model: str, feeds: Values, everything: bool, crashers: list[list[int]], distrusted: list[str]
) -> dict[str, Any]:
    """The outputs, or every tensor. `crashers` are spans of nodes that killed an earlier call."""
    pieces = Pieces(model)
    run = _Evaluator(pieces, feeds, everything, crashers, distrusted)
    run.span(0, len(run.nodes))
    outputs = {output.name for output in pieces.model.graph.output}
    for name in outputs & set(pieces.weights):
        run.values[name] = onnx.numpy_helper.to_array(pieces.weights[name], str(pieces.folder))
    values = {k: v for k, v in run.values.items() if k in outputs or (everything and k not in feeds)}
    return {"values": values, "problems": run.problems}


def _too_slow(*_: object) -> None:
    raise TimeoutError


def replay(model: str, indices: list[int], values: Values, witness: str, budget: float) -> list[Any]:
    """Each node alone, on the given values of its inputs. None where the witness has no opinion."""
    pieces, deadline = Pieces(model), time.process_time() + budget
    answers: list[Any] = []
    signal.signal(signal.SIGPROF, _too_slow)  # Some of the reference's ops loop in Python.
    for index in indices:
        node, answer = pieces.model.graph.node[index], None
        if time.process_time() < deadline:
            with contextlib.suppress(Exception):
                signal.setitimer(signal.ITIMER_PROF, budget / 4)
                try:
                    answer = WITNESSES[witness](pieces.cut([node], values, graphs.writes(node)))
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
        answers.append(answer)
    return answers


def signature(model: str, index: int, values: Values) -> dict[str, Any]:
    """What the standard's shape inference says of one node's outputs: [dtype, shape or None] by name."""
    pieces = Pieces(model)
    node = pieces.model.graph.node[index]
    found = {}
    for output in typed(pieces.cut([node], values, graphs.writes(node))).graph.output:
        tensor = output.type.tensor_type
        if tensor.elem_type:
            known = tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim)
            dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)).name
            found[output.name] = [dtype, [d.dim_value for d in tensor.shape.dim] if known else None]
    return found
