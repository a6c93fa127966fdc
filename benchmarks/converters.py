"""Healthy models through their converter and `whichop run`, which must blame nothing.

`python -m benchmarks.converters [NAME]...`. A case is a tool and a script, so more are more lines of `CASES`.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# A complaint of wrong values, since that makes whichop look hardest.
REPORT = """# The converted model's outputs are wrong

They differ from the original model's. onnxruntime 1.32.0

```python
{script}
```
"""
SKLEARN = """import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn import cluster, compose, datasets, decomposition, ensemble, feature_selection, impute
from sklearn import linear_model, naive_bayes, neighbors, neural_network, preprocessing, svm
from sklearn.pipeline import make_pipeline, make_union

X, y = datasets.load_{table}(return_X_y=True)
{change}
model = make_pipeline({steps}).fit(X[::2], y[::2])
converted = to_onnx(model, X[:1].astype(np.float32))
session = onnxruntime.InferenceSession(converted.SerializeToString())
print(session.run(None, {{"X": X.astype(np.float32)}})[0][:3])"""


@dataclass(frozen=True)
class Case:
    tool: str
    script: str


def pipeline(table: str, *steps: str, change: str = "") -> Case:
    return Case("skl2onnx", SKLEARN.format(table=table, steps=", ".join(steps), change=change))


SCALED = "preprocessing.StandardScaler()"
LOGISTIC = "linear_model.LogisticRegression(max_iter=500)"
CASES = {
    "logistic": pipeline("breast_cancer", SCALED, LOGISTIC),
    "pca-svc": pipeline("digits", "decomposition.PCA(20)", "svm.SVC(probability=True, random_state=0)"),
    "forest": pipeline("wine", SCALED, "ensemble.RandomForestClassifier(50, random_state=0)"),
    "boosting": pipeline(
        "diabetes",
        "impute.SimpleImputer()",
        "preprocessing.RobustScaler()",
        "ensemble.GradientBoostingRegressor(random_state=0)",
        change="X[::7, 2] = np.nan",
    ),
    "polynomial": pipeline("diabetes", "preprocessing.PolynomialFeatures(2)", SCALED, "linear_model.Ridge()"),
    "neighbours": pipeline("iris", "preprocessing.MinMaxScaler()", "neighbors.KNeighborsClassifier()"),
    "perceptron": pipeline("digits", SCALED, "neural_network.MLPClassifier(max_iter=30, random_state=0)"),
    "columns": pipeline(
        "diabetes",
        f"compose.make_column_transformer((preprocessing.OneHotEncoder(), [1]), ({SCALED}, [0, 2, 3, 8]))",
        "linear_model.LinearRegression()",
        change="X[:, 1] = X[:, 1] > 0",
    ),
    "union-vote": pipeline(
        "wine",
        SCALED,
        "make_union(decomposition.PCA(3), feature_selection.SelectKBest(k=4))",
        f"ensemble.VotingClassifier([('a', {LOGISTIC}), ('b', naive_bayes.GaussianNB())], "
        "voting='soft', flatten_transform=False)",
    ),
    "clusters": pipeline("iris", "preprocessing.Normalizer()", "cluster.KMeans(3, random_state=0)"),
}


def answer(case: Case) -> tuple[dict, float]:
    """`result.json`, and the CPU seconds outside the sandbox. Naming both leaves out the other runtimes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.md")
        report.write_text(REPORT.format(script=case.script))
        backends = ["--backend", case.tool, "--backend", "onnxruntime"]
        command = [
            sys.executable,
            "-m",
            "bot",
            "run",
            report,
            "--offline",
            "--out",
            f"{folder}/out",
            *backends,
        ]
        subprocess.run(command, check=True, capture_output=True)
        result = json.loads(Path(folder, "out", "result.json").read_text())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return result, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}; by default all")
    names = parser.parse_args().names or list(CASES)
    if unknown := [name for name in names if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}")
    alarms = unchecked = 0
    for name in names:
        result, seconds = answer(CASES[name])
        run = next((run for run in result["runs"] if run["backend"] == CASES[name].tool), None)
        # A conversion that was never compared would pass for a healthy one.
        unchecked += run is not None and run["outcome"] == "not-run"
        alarms += bool(result["findings"])
        said = [f"FALSE ALARM in {one['backend']}: {one['message']}" for one in result["findings"]]
        said = said or [(run["explanation"] or run["reason"] or run["outcome"]) if run else "not blamed"]
        print(f"{name:12} {seconds:5.1f} s  {result['verdict']:15} {said[0]}", flush=True)
    print(f"{len(names)} models, {alarms} false alarms, {unchecked} not checked")
    return int(bool(alarms or unchecked))


if __name__ == "__main__":
    raise SystemExit(main())
