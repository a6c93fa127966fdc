import numpy as np
import onnx
import pytest

from workers.onnx.graph import source
from workers.onnx.graph.cut import Cut
from workers.search.comparison import Tolerance

COPY = '<ir_version: 8, opset_import: ["" : 17]> g (float[999] x) => (float[999] y) { y = Identity(x) }'
BACKEND = "def run(model, feeds):\n    y = feeds['x'].copy()\n    y[500] += {error}\n    return [y]\n"


def test_a_whole_check_finds_a_wrong_value_that_no_run_has_shown():
    x = np.random.default_rng(0).normal(size=999).astype("f")
    cut = Cut(onnx.parser.parse_model(COPY), {"x": x})
    right, wrong = (
        source.script("", BACKEND.format(error=error), cut, {"y": x}, {}, Tolerance(), whole=True)
        for error in (0, 1)
    )
    exec(right, {})
    with pytest.raises(AssertionError, match="1 / 999"):
        exec(wrong, {})
