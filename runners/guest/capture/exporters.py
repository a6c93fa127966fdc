"""Watch skl2onnx."""

from __future__ import annotations

from typing import Any

import numpy as np

from runners.guest.capture import onnx_models
from runners.guest.capture.hooks import arguments, harmless, when_imported, wrap


def _convert(original: Any, *args: Any, **kwargs: Any) -> Any:
    proto = original(*args, **kwargs)
    with harmless():
        model = onnx_models.keep(proto)
        handoff = onnx_models.hand_off(model)
        example = arguments(original, args, kwargs).get("X")
        if isinstance(example, np.ndarray) and len(model.inputs) == 1:
            onnx_models.feed(model, handoff, {model.inputs[0].name: example})
    return proto


def install(settings: dict[str, Any]) -> None:
    @when_imported("skl2onnx")
    def _sklearn(module: Any) -> None:
        wrap(module, "convert_sklearn", _convert)
        wrap(module, "to_onnx", _convert)
