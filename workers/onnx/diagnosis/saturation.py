"""Whether a difference is the processor's: without VNNI, x86 adds pairs of 8-bit products in 16 bits."""

import re
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.graph.files import array

_MULTIPLIES = re.compile("MatMul|Gemm|Conv|Attention|LSTM")
NOTE = (
    "The quantized values differ only with weights of all 8 bits, which x86 processors without VNNI "
    "saturate. Unsigned weights or `reduce_range` avoid that."
)


def _is_signed(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.int8


def is_saturation(sample: Sample) -> bool:
    """For a graph with wrong values: whether they are right once its signed bytes have 7 bits."""
    engine = sample.engine
    if engine.backend.real_pool != "cpu" or not any(map(_MULTIPLIES.search, sample.view.ops)):
        return False
    model = deepcopy(sample.model)
    weights = [one for one in model.graph.initializer if one.data_type == onnx.TensorProto.INT8]
    arrays = [*(array(one, engine.models) for one in weights), *filter(_is_signed, sample.feeds.values())]
    # Two products of 255 and 64 still fit. A lone value is a zero point, which is never multiplied.
    if not any(one.size > 1 and np.abs(one.astype(np.int16)).max() > 64 for one in arrays):
        return False
    for weight, value in zip(weights, arrays, strict=False):
        weight.CopyFrom(numpy_helper.from_array(np.asarray(value // 2), weight.name))
    feeds = {name: np.asarray(one // 2) if _is_signed(one) else one for name, one in sample.feeds.items()}
    outcome, narrow = engine.trial(model, feeds), Sample(engine, model, feeds, traced=True)
    return outcome.status == "pass" and narrow.sound and is_rounding(narrow, outcome.outputs[0])
