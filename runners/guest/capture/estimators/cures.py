"""Other ways to call skl2onnx, each tried on the whole estimator."""

from __future__ import annotations

import contextlib
import copy
import time
from typing import Any, Iterator

from runners.guest.capture.estimators import graphs, values
from runners.guest.capture.estimators.graphs import Call

# These change what the outputs mean, or add some.
_OF_OUTPUTS = ("zipmap", "raw_scores", "nocl", "output_class_labels", "decision_", "return_", "score_samples")
# Where most converters change the ops that they write.
_OPSETS = (18, 15, 12)
_MOST = 3  # that a comment offers


def _changes(call: Call, step: Any, types: list[Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The kind of a change, its words, and its arguments."""
    from skl2onnx import _supported_operators
    from skl2onnx.common import _registration, data_types

    alias = _supported_operators.sklearn_operator_name_map.get(type(step))
    allowed = (alias and _registration.get_converter(alias).get_allowed_options()) or {}
    for name, choices in allowed.items():
        for value in choices if choices and not name.startswith(_OF_OUTPUTS) else ():
            words = f"pass `options={{{type(step).__name__}: {{{name!r}: {value!r}}}}}`"
            options = {**call.options, id(step): {**call.options_of(step), name: value}}
            yield name, words, {"options": options}
    if "float32" in call.types:
        single, double = data_types.FloatTensorType, data_types.DoubleTensorType
        wide = [(name, double(kind.shape) if isinstance(kind, single) else kind) for name, kind in types]
        yield "type", "declare and feed the inputs as float64", {"initial_types": wide}
    for opset in _OPSETS:
        if opset != call.keywords.get("target_opset"):
            yield "opset", f"pass `target_opset={opset}`", {"target_opset": opset}


def cures(call: Call, step: Any, table: Any, deadline: float) -> list[str]:
    """Those after which every output that was compared is right on this table."""
    from skl2onnx import convert_sklearn
    from skl2onnx.algebra.type_helper import guess_initial_types

    keywords = {name: value for name, value in call.keywords.items() if name != "X"}
    types = keywords["initial_types"] = guess_initial_types(
        call.keywords.get("X"), keywords.get("initial_types")
    )
    outputs = values.outputs_of(call, call.estimator, table)
    found: dict[str, str] = {}
    for kind, words, changed in _changes(call, step, types):
        if outputs and kind not in found and len(found) < _MOST and time.monotonic() < deadline:
            with contextlib.suppress(Exception):
                given = {**keywords, **changed}
                given["initial_types"] = copy.deepcopy(given["initial_types"])
                proto = graphs.with_tensors(convert_sklearn(call.estimator, **given))
                results = graphs.run(proto, graphs.feeds_for(proto, table))
                alike = all(results[one.at].size == one.wanted.size for one in outputs)
                if alike and not values.difference(results, outputs):
                    found[kind] = words
    return list(found.values())
