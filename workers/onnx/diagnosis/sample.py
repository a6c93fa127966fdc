"""A model with one set of inputs, and what the references make of it."""

from __future__ import annotations

import contextlib
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.calls.toolbox import Evaluation
from runners.errors import NotRun
from runners.spec import Options, Values
from workers.onnx.diagnosis.tolerance import tolerance_of
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut, Trace
from workers.onnx.graph.dynamic import Dynamics
from workers.onnx.graph.files import NUMPY_MAX_RANK
from workers.onnx.graph.inputs import MAX_ELEMENTS, axes_named, has_fixed_shape, symbols, with_length
from workers.onnx.graph.view import View
from workers.search.comparison import Difference, Tolerance, differences


def imposed_shapes(options: Options) -> dict[str, Any]:
    """Input shapes that the reporter gives the importer, which then sees no open dimension."""
    return dict(options.get("import", {}).get("shape_dict") or {})


class Sample:
    """Nothing is computed until it is asked for. `traced` says that every tensor will be."""

    def __init__(self, engine: Engine, model: onnx.ModelProto, feeds: Values, traced: bool = False) -> None:
        self.engine, self.model, self.feeds, self.traced = engine, model, feeds, traced

    @classmethod
    def of(cls, engine: Engine, cut: Cut) -> Sample:
        return cls(engine, cut.model, cut.feeds, traced=True)

    def with_feeds(self, feeds: Values, traced: bool = False) -> Sample:
        """It shares the view, which takes a tenth of a second for a large graph."""
        other = Sample(self.engine, self.model, feeds, traced)
        other.view = self.view
        return other

    @cached_property
    def view(self) -> View:
        return View(self.model)

    @cached_property
    def tolerance(self) -> Tolerance:
        return tolerance_of(self.view, self.feeds.values(), self.engine.backend.coarse_float32)

    @cached_property
    def evaluation(self) -> Evaluation:
        """Empty if the references die on the model."""
        try:
            return self.engine.evaluate(self.model, self.feeds, everything=self.traced)
        except NotRun:
            return Evaluation()

    @property
    def sound(self) -> bool:
        """The references ran all of it, and it breaks no rule of the standard that they know."""
        found = self.evaluation
        complete = self.view.outputs.keys() <= found.values.keys() | self.feeds.keys()
        return complete and not any(problem.violation for problem in found.problems)

    @cached_property
    def expected(self) -> Values:
        """The outputs that are known and not random."""
        values = {**self.feeds, **self.evaluation.values}
        return {name: values[name] for name in self.view.outputs if name in values.keys() - self.view.random}

    def wrong(self, outputs: Values) -> dict[str, Difference]:
        return differences(outputs, self.expected, self.tolerance)

    @cached_property
    def dynamic(self) -> bool:
        """Whether the backend sees an input with an open dimension."""
        imposed = imposed_shapes(self.engine.options)
        kinds = (each.type.tensor_type for name, each in self.view.inputs.items() if name not in imposed)
        return not all(map(has_fixed_shape, kinds))

    @cached_property
    def trace(self) -> Trace:
        full = self if self.traced else self.with_feeds(self.feeds, traced=True)
        values = {**full.evaluation.values, **self.feeds}
        types: dict[str, onnx.TypeProto] = {}
        if self.dynamic or not all(isinstance(values.get(name), np.ndarray) for name in self.view.producer):
            with contextlib.suppress(NotRun):
                types = self.engine.infer(self.model)
        # Behind a node that nothing runs, a graph can still be cut wherever the shape is known.
        for name in self.view.producer.keys() & types.keys() - values.keys():
            if (stand_in := _ones(types[name].tensor_type)) is not None:
                values[name] = stand_in
        if not self.dynamic:
            return Trace(self.view, values, types, ())
        dynamics = Dynamics(self.view, values, types, partial(_at_other_sizes, self.with_feeds(self.feeds)))
        return Trace(self.view, values, types, symbols(self.model, self.feeds), dynamics)

    def relate_up_to(self, tensor: str) -> None:
        """Have the run at other sizes end here. An importer never sees what follows the node that raises."""
        if dynamics := self.trace.dynamics:
            head = deepcopy(self.model)
            del head.graph.node[self.view.producer[tensor] + 1 :], head.graph.output[:]
            head.graph.output.add(name=tensor)
            elsewhere = partial(_at_other_sizes, Sample(self.engine, head, self.feeds))
            self.trace = replace(self.trace, dynamics=replace(dynamics, elsewhere=elsewhere))


def _at_other_sizes(start: Sample) -> Values:
    """Every tensor, with each named dimension changed by another amount, or failing that, doubled."""
    model, feeds = start.model, start.feeds
    sizes = symbols(model, feeds)
    for doubled in (False, True) if sizes else ():
        other = feeds
        for more, (symbol, size) in enumerate(sizes.items(), 1):
            other = with_length(other, axes_named(model, feeds, symbol), 2 * size if doubled else size + more)
        if (sample := start.with_feeds(other, traced=True)).sound:
            return {**sample.evaluation.values, **other}
    return {}


def _ones(kind: onnx.TypeProto.Tensor) -> np.ndarray[Any, Any] | None:
    shape = [dim.dim_value for dim in kind.shape.dim]
    numeric = kind.elem_type not in (0, onnx.TensorProto.STRING) and len(shape) <= NUMPY_MAX_RANK
    if not (numeric and has_fixed_shape(kind)) or np.prod(shape, dtype=float) > MAX_ELEMENTS:
        return None
    return np.ones(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type))
