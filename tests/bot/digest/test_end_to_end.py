"""A real regression and a real fix of TVM, from two issues to one digest."""

from pathlib import Path

from sqlalchemy import update

from bot.service.digest.rounds import WEEK_SECONDS
from bot.service.store.tables import Job
from tests.support.github import FakeGitHub
from tests.support.service import Service

PRELU = (Path(__file__).parents[3] / "examples/tvm-prelu.md").read_text().replace("0.26.0", "0.25.0")
SIGN = '''TVM 0.25.0 gives wrong values for missing data.

```python
import numpy as np
import onnx.parser
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["" : 17]>
g (float[2, 2] x) => (float[2, 2] y) { [flip] n = Neg(x) [direction] y = Sign(n) }
""")
machine = relax.VirtualMachine(tvm.compile(from_onnx(model), target="llvm"), tvm.cpu())
print(machine["main"](tvm.runtime.tensor(np.array([[1, np.nan], [-2, 0]], "float32"))))
```
'''


def test_moving_the_newest_tvm_finds_a_regression_and_a_fix(tmp_path):
    variables = {"WHICHOP_NEWEST": "tvm@0.25.0"}
    with (
        FakeGitHub(tmp_path) as github,
        Service(github, tmp_path, backends=(), variables=variables) as service,
    ):
        repository = github.repository().configure("digest: true")
        sign, prelu = repository.open(SIGN), repository.open(PRELU)
        prelu.wait_for_comment("Reproduced on TVM 0.25.0")
        service.settle()
        assert not sign.bodies  # Its script compares no values, so its pass is quiet.
        sign.close()
        service.settle()

        service.variables["WHICHOP_NEWEST"] = "tvm@0.27.0"
        shown = service.run("digest", "--dry-run")
        assert (shown.returncode, len(repository.issues)) == (0, 2), shown.stderr

        # The week turns while the service is down, and its schedule catches up.
        service.stop()
        with service.engine.begin() as connection:
            connection.execute(update(Job).values(created_at=Job.created_at - WEEK_SECONDS))
        service.start().wait_for(lambda: 3 in repository.issues, "the digest")
        assert "this week's digest is #3" in service.run("digest").stdout

    assert len(repository.issues) == 3
    body = repository.issues[3].data["body"]
    assert shown.stdout.partition("\n\n")[2].strip() in body
    regressions, fixes, *_ = body.split("### ")[1:]
    assert "#1 **(closed)**" in regressions
    assert "**fails on 0.26.0**. `Sign` (`direction`) gives wrong values with" in regressions
    assert "float32[2,2]" in regressions
    assert "#2 The model fails: `PRelu` failed on TVM 0.26.0" in fixes
    assert "the original model and the minimal one pass on **0.27.0**" in fixes
