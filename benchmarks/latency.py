"""From an opened issue to its comment, with warm environments: `python -m benchmarks.latency`.

It times the request that creates the comment on a fake GitHub, five times for each report, with one `cpu`
worker.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.support import dilation
from tests.support.github import FakeGitHub
from tests.support.service import AS_SHIPPED, Service

EXAMPLE = Path(__file__).parents[1] / "examples" / "onnxruntime-pad-pool.md"
GOAL_SECONDS = 15
# Name -> the report, and what its comment must hold.
REPORTS = {
    "a model that fails with an error": (dilation.report(8), ("`Conv`", "float32[1,1,6,8]")),
    "a script that gets wrong values": (EXAMPLE.read_text(), ("`AveragePool`",)),
}


def seconds_to_comment(service: Service, text: str, expected: tuple[str, ...]) -> float:
    repository, began = service.github.repository(), time.monotonic()
    issue = repository.open(text, by=f"person-{len(service.github.repositories)}")
    service.finish(repository.full_name, issue.number, seconds=1800)
    if issue.created != 1 or not all(words in issue.bodies[0] for words in ("Reproduced", *expected)):
        raise SystemExit(f"a wrong answer: {issue.bodies}")
    path = f"/repos/{repository.full_name}/issues/{issue.number}/comments"
    return next(it.at for it in service.github.requests if (it.method, it.path) == ("POST", path)) - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each report, after one to warm up")
    options = parser.parse_args()
    slowest = 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeGitHub(Path(folder)) as github,
        Service(github, Path(folder), variables=AS_SHIPPED) as service,
    ):
        for name, report in REPORTS.items():
            _, *times = (seconds_to_comment(service, *report) for _ in range(options.runs + 1))
            print(f"{name}: median {statistics.median(times):.1f} s, most {max(times):.1f} s", flush=True)
            slowest = max(slowest, *times)
    return 0 if slowest < GOAL_SECONDS else 1


if __name__ == "__main__":
    raise SystemExit(main())
