"""Opens many real reports at once and kills workers meanwhile: `python -m benchmarks.burst`.

By default 50 reports of three real bugs go to two `cpu` workers. Every 20 s, up to 9 times, a runner or the
bot's worker is killed. The service has its default timings, SQLite and a fake GitHub.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.support import dilation
from tests.support.github import FakeGitHub
from tests.support.service import AS_SHIPPED, Service

EXAMPLES = Path(__file__).parents[1] / "examples"
# Example -> the op that its comment must name.
CULPRITS = {"onnxruntime-pad-pool.md": "AveragePool", "tvm-prelu.md": "PRelu"}
VICTIMS = ("cpu", "cpu", "bot")

Check = Callable[[str], bool]


def reports() -> Iterator[tuple[str, Check]]:
    """Scripts and models in turn, each with the check of its comment."""
    for width in itertools.count(3):
        yield dilation.report(width), lambda comment, width=width: dilation.answers(comment, width)
        for name, op in CULPRITS.items():
            yield (
                (EXAMPLES / name).read_text(),
                lambda text, op=op: "Reproduced" in text and f"`{op}`" in text,
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=50)
    parser.add_argument("--kills", type=int, default=9, help="at most")
    parser.add_argument("--every", type=float, default=20, metavar="SECONDS", help="between kills")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeGitHub(Path(folder)) as github,
        Service(github, Path(folder), pools=("cpu", "cpu"), backends=(), variables=AS_SHIPPED) as service,
    ):
        repository, began = github.repository(), time.monotonic()
        chosen = enumerate(itertools.islice(reports(), options.reports))
        issues = [(repository.open(text, by=f"person-{number}"), check) for number, (text, check) in chosen]
        killed = []
        for victim in itertools.islice(itertools.cycle(VICTIMS), options.kills):
            time.sleep(options.every)
            if all(issue.created for issue, _ in issues):
                break
            service.child(victim).kill()
            killed.append(victim)
        service.settle(seconds=3600)
        seconds = time.monotonic() - began
        resent = len(service.logs("sent a lost order again"))

    wrong = [issue for issue, check in issues if issue.created != 1 or not check(issue.bot_comments[0])]
    for issue in wrong:
        print(f"#{issue.number} got {issue.created} comments: {[text[:300] for text in issue.bot_comments]}")
    comments = sum(issue.created for issue, _ in issues)
    print(f"{len(issues)} reports, {comments} comments, {len(issues) - len(wrong)} right, in {seconds:.0f} s")
    print(
        f"killed {killed.count('cpu')} runners and {killed.count('bot')} bot workers; {resent} orders resent"
    )
    return 1 if wrong else 0


if __name__ == "__main__":
    raise SystemExit(main())
