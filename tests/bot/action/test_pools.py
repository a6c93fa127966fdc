"""A Mac is started only for a report that needs one, and proves only what it can."""

import pytest

from bot import intake
from bot.action import pools
from bot.pipeline import Choices
from runners.backends import POOLS
from tests.support import dilation, results
from workers.contracts.subject import Claim

MODEL = f"```\n{dilation.MODEL.format(width=3)}\n```"
CONVERTS = "```python\nimport coremltools as ct\nimport torch\nct.convert(torch.jit.load('m.pt'))\n```"
BAD_TYPE = (
    "```\n[ONNXRuntimeError] : 10 : INVALID_GRAPH : This is an invalid model. Type Error: Type "
    "'tensor(bool)' of input parameter (41) of operator (Clip) in node (Clip_9) is invalid.\n```"
)
UNKNOWN_OP = "```\nRuntimeError: PyTorch convert function for op 'unfold' not implemented.\n```"


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        (f"It fails in onnxruntime on my Mac.\n{MODEL}", ["cpu"]),
        (f"It fails in onnxruntime-web.\n{MODEL}", ["cpu", "browser"]),
        (f"It fails with the CUDAExecutionProvider.\n{MODEL}", ["cpu", "linux-gpu"]),
        (f"It fails with the CoreMLExecutionProvider.\n{MODEL}", ["cpu", "macos-arm"]),
        (f"coremltools cannot convert it.\n{CONVERTS}\n{UNKNOWN_OP}", ["cpu"]),
        (f"coremltools gives wrong values.\n{CONVERTS}", ["cpu", "macos-arm"]),
        (f"onnxruntime 1.32.0 cannot load my model.\n{BAD_TYPE}", ["cpu"]),
        ("It fails with the CoreMLExecutionProvider.", []),
    ],
)
def test_the_pools_of_a_report(text, needed):
    report = intake.read(text)
    assert list(pools.choose(report, Choices(), POOLS)) == needed
    assert list(pools.choose(report, Choices(), ["cpu"])) == needed[:1]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("It fails on the GPU", "not-run"),
        ("only on the ANE", "not-run"),
        ("compute_units=ct.ComputeUnit.CPU_AND_NE", "not-run"),
        ('{"MLComputeUnits": "ALL"}', "not-run"),
        ("The plane detector fails with CPUOnly", "not-reproduced"),
    ],
)
def test_a_pass_on_a_hosted_mac_says_nothing_of_its_accelerators(text, verdict):
    passes = results.attempt("onnxruntime-coreml", "passes", claim=Claim(complaint="mismatch"))
    result = results.judged(pools.on_a_hosted_mac(passes, text))
    assert (result.verdict, pools.HOSTED_MAC in result.deviations) == (verdict, verdict == "not-run")


def test_a_failure_there_stands():
    fails = results.attempt("tvm-metal", "fails", results.finding("tvm-metal"))
    assert pools.on_a_hosted_mac(fails, "Metal") == fails
