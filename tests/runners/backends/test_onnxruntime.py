"""What the machine lacks is not onnxruntime's fault."""

from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from runners import backends
from runners.calls.runner import Runner
from runners.host import this_host
from runners.sandbox.bubblewrap import PLAIN_LOCALE

LOWER = """
<ir_version: 8, opset_import: ["" : 13]>
g (string[1] x) => (string[1] y) { y = StringNormalizer<case_change_action = "LOWER"%s>(x) }
"""


@pytest.mark.skipif(not Path(PLAIN_LOCALE).is_dir(), reason="it needs glibc's C.UTF-8")
def test_the_usual_locale_is_there_and_another_is_no_failure(tmp_path):
    backend, feeds = backends.find("onnxruntime"), {"x": np.array(["Ünï"], object)}
    for name, more in (("usual", ""), ("other", ', locale = "xx_YY"')):
        onnx.save(onnx.parser.parse_model(LOWER % more), tmp_path / f"{name}.onnx")
    with Runner(this_host(), backend, backends.default_version(backend), tmp_path) as runner:
        usual, other = (runner.trial(tmp_path / f"{name}.onnx", feeds) for name in ("usual", "other"))
    assert usual.outputs[0]["y"].tolist() == ["ünï"]
    assert (other.status, "lacks the locale" in other.message) == ("fault", True)
