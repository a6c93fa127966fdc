"""Takes PyTorch's own operator samples through a converter: `python -m benchmarks.torch_ops FOLDER BACKEND`.

FOLDER keeps a line for each sample, and a second run goes on from there.

Each float32, deterministic op in `op_db` becomes a module whose tensors are all inputs. It is traced for
coremltools or exported for TVM, and a failure is reduced and cured as a reporter's would be. Ops go in the
order of a hash of their names, and another part of that hash sets a third of them aside.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from runners import backends
from runners.errors import NotRun
from tests.support.torch_guests import for_op_db, torch_guest
from workers.search.budget import OutOfTime
from workers.torch.program import TorchProgram
from workers.torch.reduction import find_fault
from workers.torch.workaround import WorkaroundSearch

SECONDS = 300  # for one sample


def examine(program: TorchProgram, release: str) -> dict:
    """The outcome is how far it got: "fails", "reduced" and "cured" are the failures."""
    found: dict = {"outcome": "not run"}
    try:
        whole = program.whole()
        found.update(kind=whole.state, message=(whole.unevaluated or whole.message)[:300])
        if not whole.fails:
            passed = "passes" if whole.values else "values unchecked"
            return {**found, "outcome": passed if whole.state == "passes" else "not run"}
        found["outcome"] = "fails"
        fault = find_fault(program, whole, release)
        if fault.frozen:  # Tracing is at fault, and whichop says nothing against the backend.
            return {**found, "outcome": "not run"}
        search = WorkaroundSearch(program, release)
        found.update(outcome="reduced" if fault.calls else "fails", tried=search.tried)
        if cured := search.search(fault):
            found.update(
                outcome="cured", rules=[f"{one.cure.rule.name}.{one.cure.rule.op}" for one in cured.edits]
            )
    except (NotRun, OutOfTime) as error:
        found["stopped"] = repr(error)[:300]
    return found


def read(path: Path) -> dict[tuple[str, int], dict]:
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return {(row["op"], row["sample"]): row for row in rows}


def sweep(path: Path, options: argparse.Namespace) -> None:
    done = {} if options.ops else read(path)
    release = backends.default_version(backends.find(options.backend))
    wanted = (options.backend, options.set_aside, options.ops, options.samples)
    source = f"import torch_ops_guest; torch_ops_guest.hold(*{wanted!r})"
    with (
        tempfile.TemporaryDirectory() as folder,
        torch_guest(
            options.backend, Path(folder), Path(__file__).parent, for_op_db(), source=source
        ) as guest,
        path.open("a", buffering=1) as log,
    ):
        reply = guest.call("torch_ops_guest:listing")
        if reply.status != "pass":
            raise SystemExit(f"{reply.message}\n{reply.log}")
        for number, sample in sorted(enumerate(reply.value), key=lambda pair: pair[1]["sample"]):
            if (sample["op"], sample["sample"]) not in done:
                found = examine(TorchProgram(guest, number, time.monotonic() + SECONDS), release)
                print(json.dumps(sample | found), file=log)
                print(sample["op"], found["outcome"], flush=True)


def report(rows: list[dict]) -> None:
    counts = Counter(row["outcome"] for row in rows)
    failures = counts["fails"] + counts["reduced"] + counts["cured"]
    print(f"{len(rows)} samples of {len({row['op'] for row in rows})} ops: {dict(counts)}")
    print(f"{failures} failures, {failures - counts['fails']} reduced, {counts['cured']} with a workaround")
    print(
        "An error is the backend's own. Each of these wrong values is a false alarm unless it bears reading:"
    )
    for row in rows:
        if row.get("kind") == "mismatch" and row["outcome"] != "not run":
            print(f"  {row['op']}{row['arguments']}: {row['message']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("backend", choices=("coremltools", "tvm"))
    parser.add_argument(
        "--set-aside", action="store_true", help="that third of the ops, rather than the rest"
    )
    parser.add_argument("--ops", nargs="+", default=[], help="only these, even if they are done")
    parser.add_argument("--samples", type=int, default=3, help="of each op; 0 only prints the figures")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    path = options.folder / f"{options.backend}{'-set-aside' if options.set_aside else ''}.jsonl"
    if options.samples:
        sweep(path, options)
    report(list(read(path).values()))


if __name__ == "__main__":
    main()
