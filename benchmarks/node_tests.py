"""Runs whichop on the ONNX project's own node tests, and counts false alarms, reproductions and rewrites.

Each result is one line in FOLDER/NAME@VERSION.jsonl, and a test that has a line is not run again. Tests go
in one fixed random order, so an unfinished run is a fair sample.

The tests are those of onnx 1.20.1, the last release that ships them, with plain numeric inputs and outputs
and without the `_expanded` duplicates. One passes if the backend gives its stored outputs within ONNX's own
tolerance (1e-3 relative, 1e-7 absolute). whichop gets the model and inputs only. Each rewrite is then held to
the stored outputs, with 1e-4 absolute (1e-2 for float16). A test is outdated if today's onnxruntime and
reference agree with each other against them. TVM's reductions over an empty axis vary between runs.
"""

from __future__ import annotations

import argparse
import collections
import fnmatch
import hashlib
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runners import backends
from runners.environments.python import environment
from runners.errors import NotRun
from runners.host import Host, this_host
from runners.spec import Requirements, Values
from workers.onnx.diagnosis.diagnose import examine, explain
from workers.onnx.diagnosis.witnesses import ORT, REFERENCE
from workers.onnx.engine import Engine, start_engine
from workers.onnx.rewriting.search import find_rewrite
from workers.releases import resolve
from workers.rewrites.catalogue import catalogue
from workers.search.budget import OutOfTime

# The last release whose wheel holds the tests.
TESTS = Requirements(("onnx==1.20.1",))
# Those of ONNX's own test runner.
RTOL, ATOL = 1e-3, 1e-7
SECONDS = 900
PLAIN = {helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bBhHiIlLefd"}
Row = dict[str, Any]


@dataclass(frozen=True)
class Test:
    name: str
    model: onnx.ModelProto
    feeds: Values
    expected: Values


def plain_tests(host: Host) -> Iterator[Test]:
    """Those whose inputs and outputs are tensors of numpy's own numeric types, less expanded duplicates."""
    with environment(host, TESTS) as installed:
        folders = installed.path.glob("lib/*/site-packages/onnx/backend/test/data/node/test_*")
        for folder in sorted(folders, key=lambda each: hashlib.sha256(each.name.encode()).digest()):
            model = onnx.load(folder / "model.onnx")
            sides = {"input": model.graph.input, "output": model.graph.output}
            kinds = {value.type.tensor_type.elem_type for side in sides.values() for value in side}
            if kinds <= PLAIN and "_expanded" not in folder.name:
                feeds, expected = (
                    {
                        value.name: numpy_helper.to_array(
                            onnx.load_tensor(folder / f"test_data_set_0/{side}_{i}.pb")
                        )
                        for i, value in enumerate(values)
                    }
                    for side, values in sides.items()
                )
                yield Test(folder.name.removeprefix("test_"), model, feeds, expected)


def same(outputs: Values, expected: Values, atol: float) -> bool:
    return all(
        isinstance(got := outputs.get(name), np.ndarray)
        and (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        and np.allclose(got, wanted, RTOL, atol, equal_nan=True)
        for name, wanted in expected.items()
    )


def passes(engine: Engine, model: onnx.ModelProto, test: Test, atol: float = ATOL) -> bool:
    """By the test's stored outputs, which whichop never sees."""
    outcome = engine.trial(model, test.feeds)
    return outcome.status == "pass" and same(outcome.outputs[0], test.expected, atol)


def loose(test: Test) -> float:
    """Another graph rounds differently, so its values near zero get an absolute bound."""
    return 1e-2 if any(value.dtype == np.float16 for value in test.feeds.values()) else 1e-4


def is_outdated(engine: Engine, test: Test) -> bool:
    """Whether today's onnxruntime and ONNX's reference agree with each other against the stored outputs."""
    with engine.saved(test.model) as path:
        answers = [
            engine.toolbox.replay(path, [0], test.feeds, witness, 60, SECONDS)[0]
            for witness in (ORT, REFERENCE)
        ]
    first, second = answers
    if not (first and second and len(test.model.graph.node) == 1):
        return False
    return same(first, second, loose(test)) and not same(second, test.expected, loose(test))


def investigate(engine: Engine, test: Test, row: Row) -> None:
    """As `whichop run` does, but for the repro script and the optimizer search, which no figure needs."""
    row["passes"] = passes(engine, test.model, test)
    examined = examine(engine, test.model, test.feeds)
    if not examined.failure:
        row["note"] = " ".join(examined.notes)
        row["outdated"] = not row["passes"] and is_outdated(engine, test)
        return
    diagnosis = explain(examined, examined.failure)
    if diagnosis.too_new:
        raise NotRun(diagnosis.whole_graph)
    row.update(finding=diagnosis.failure.kind, note=diagnosis.failure.message[:200])
    if diagnosis.minimal and (rewrite := find_rewrite(engine, test.model, test.feeds, diagnosis).rewrite):
        right = passes(engine, onnx.load(engine.folder / rewrite.model), test, loose(test))
        row.update(rules=rewrite.rules, costs=rewrite.costs, right=right)
        row["outdated"] = not right and is_outdated(engine, test)


def read(path: Path) -> dict[str, Row]:
    """The last line of each test."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {row["test"]: row for row in map(json.loads, lines)}


def run(host: Host, target: str, tests: list[Test], out: Path, again: bool) -> None:
    name, _, stated = target.partition("@")
    backend = backends.find(name)
    version = resolve(host, backend, stated or "newest", exact=True).version
    path = out / f"{name}@{version}.jsonl"
    done = {} if again else read(path)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with start_engine(host, backend, version, folder, folder / "model.onnx", {}, SECONDS) as warm:
            for test in (test for test in tests if test.name not in done):
                start = time.monotonic()
                engine = Engine(warm.runner, warm.toolbox, folder, folder, deadline=start + SECONDS)
                row: Row = {"test": test.name, "op": test.model.graph.node[-1].op_type}
                try:
                    investigate(engine, test, row)
                except (NotRun, OutOfTime) as stop:
                    row["note"] = f"not run: {stop!r}"
                row.update(trials=engine.trials, seconds=round(time.monotonic() - start, 1))
                with path.open("a") as lines:
                    print(json.dumps(row), file=lines)


def figures(rows: list[Row], total: int) -> dict[str, str]:
    passing, failing = ([row for row in rows if bool(row.get("passes")) == side] for side in (True, False))
    reproduced = [row for row in failing if row.get("finding") not in (None, "invalid-model")]
    cured = [row for row in reproduced if "rules" in row]
    interface = {name for name, rule in catalogue().items() if rule.family == "interface"}
    changing = [row for row in cured if interface.intersection(row["rules"])]
    lacking = collections.Counter(row["op"] for row in failing if row not in cured)

    def share(count: int) -> str:
        return f"{count} ({count / max(len(failing), 1):.0%})"

    def outdated(some: list[Row]) -> str:
        return f"{len(some)}, of which {sum(row.get('outdated', False) for row in some)} outdated"

    return {
        "Tests run": f"{len(rows)} of {total}",
        "Pass": str(len(passing)),
        "False alarms among them": str(sum("finding" in row for row in passing)),
        "Fail": str(len(failing)),
        "Reproduced": share(len(reproduced)),
        "Not reproduced": outdated([row for row in failing if row not in reproduced]),
        "Verified rewrite, same interface": share(len(cured) - len(changing)),
        "Verified rewrite, changed interface": share(len(changing)),
        "Verified, but unlike the stored outputs": outdated([row for row in cured if not row["right"]]),
        "Commonest ops without a rewrite": ", ".join(f"{op} {n}" for op, n in lacking.most_common(6)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backend", action="append", metavar="NAME[@VERSION]", help="the newest by default")
    parser.add_argument("--sample", type=int, metavar="N", help="only the first N; 0 just prints the table")
    parser.add_argument(
        "--again", nargs="+", metavar="GLOB", help="run these tests, even if they have a line"
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    host = this_host()
    tests = list(plain_tests(host))
    globs = arguments.again or ["*"]
    chosen = [test for test in tests if any(fnmatch.fnmatch(test.name, glob) for glob in globs)]
    if chosen := chosen[: arguments.sample]:
        for target in arguments.backend or ("tvm", "onnxruntime", "openvino"):
            run(host, target, chosen, arguments.folder, bool(arguments.again))
    paths = sorted(arguments.folder.glob("*.jsonl"), reverse=True)
    columns = {path.stem: figures(list(read(path).values()), len(tests)) for path in paths}
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for label in figures([], 0):
        print(f"| {label} | {' | '.join(column[label] for column in columns.values())} |")


if __name__ == "__main__":
    main()
