"""ONNX allows any rank, and numpy 64."""

import pytest

from runners.errors import NotRun
from tests.support.engines import parse
from workers.onnx.graph.files import load

ONES = ",".join("1" * 70)


@pytest.mark.parametrize(
    "text",
    [
        f"g (float[{ONES}] x) => (float y) {{ y = ReduceSum<keepdims = 0>(x) }}",
        f"g (float[1] w) => (float y) <float[{ONES}] x = {{1}}> {{ y = ReduceSum<keepdims = 0>(x) }}",
        f"g (float[1] w) => (float[{ONES}] x) <int64[70] s = {{{ONES}}}> {{ x = Reshape(w, s) }}",
    ],
    ids=["input", "weight", "output"],
)
def test_a_rank_that_numpy_cannot_hold_is_named_with_the_limit(tmp_path, text):
    (tmp_path / "net.onnx").write_bytes(parse(text).SerializeToString())
    with pytest.raises(NotRun, match="`x` has 70 dimensions, and whichop handles at most 64"):
        load(tmp_path / "net.onnx")
