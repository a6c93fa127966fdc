"""One script converts several estimators, and each is set beside its graph."""

import pytest

from runners.host import this_host
from tests.support.materials import prepared
from workers.contracts.subject import Assignment, Claim, Target
from workers.scripts.kept import kept_for
from workers.tools.skl2onnx import investigate

CLAIM = Claim(complaint="mismatch")
VERSIONS = {"skl2onnx": "1.20.0"}
SCRIPT = """
import numpy as np, onnxruntime
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

random = np.random.default_rng(0)
X = np.round(random.normal(size=(3000, 10)) * 2 ** np.arange(10))
y = X @ random.normal(size=10) / 2 ** np.arange(10).mean() + random.normal(size=3000)
tree = DecisionTreeRegressor(max_depth=9, random_state=0)
clipped = Pipeline([("std", StandardScaler()), ("abs", MaxAbsScaler(clip=True)), ("c", LogisticRegression())])
try:
    to_onnx(clipped)
except NotImplementedError:
    pass
for model in (
    make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y > 0),
    make_pipeline(StandardScaler(), tree).fit(X[:2000], y[:2000]),
    clipped.fit(X[:20], y[:20] > 0),
):
    graph = to_onnx(model, X[:1].astype("f")).SerializeToString()
    onnxruntime.InferenceSession(graph).run(None, {"X": X.astype("f")})
"""


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversions")
    return folder, prepared(folder, script=SCRIPT, claim=CLAIM, versions=VERSIONS).subjects[0]


def test_rounding_and_a_refused_call_are_no_faults(case):
    folder, subject = case
    refused, right, tree, wrong = (
        one.conversion for one in kept_for(folder / subject.path).record.tool_calls
    )
    assert [one.outcome for one in (right, tree, wrong, refused)] == [
        "right",
        "rounding",
        "wrong",
        "unchecked",
    ]
    assert "from the step `standardscaler` across a threshold of `DecisionTreeRegressor`" in tree.message


def test_the_step_is_named_with_a_repro_and_the_runtime_is_cleared(case):
    folder, subject = case
    assert subject.tool == "skl2onnx@1.20.0"
    assignment = Assignment(subject=subject, target=Target(backend="skl2onnx"), pool="cpu", claim=CLAIM)
    found = investigate(assignment, "1.20.0", folder, this_host())
    (finding,) = found.findings
    (step,) = finding.culprit
    assert (finding.kind, step.op, step.inputs[0].shape) == ("mismatch", "MaxAbsScaler", (3000, 10))
    assert (finding.origin, [node.op for node in finding.became]) == ("the step `abs`", ["Scaler"])
    assert finding.cleared == "onnxruntime@1.32.0"
    assert "MaxAbsScaler(clip=True).fit(" in found.texts[finding.minimal.script]
    assert not finding.minimal.reporters_weights
