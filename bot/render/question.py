"""The answer for a model that came with no report: will it work?"""

from __future__ import annotations

from collections.abc import Iterator

from bot.judge import Result
from bot.render.phrases import release, run_title, title
from bot.render.text import code, listed, sentence
from workers.contracts.observation import Run

MOST_NAMED = 6


def reworded(result: Result, lines: list[str]) -> list[str]:
    """A report's first lines, without what only a reporter would be told or asked."""
    if not result.runs or result.verdict not in ("reproduced", "not-reproduced", "not-run"):
        return lines
    run = result.runs[0]
    if result.verdict == "not-run":
        return lines if run.outcome == "passes" else lines[:1]
    first, releases, advice = lines[0].partition(":** ")[2], *lines[1:3]
    if result.verdict == "reproduced":
        found = result.findings[0]
        return [f"**It fails on {release(found.backend, found.version)}:** {first}", releases, advice]
    others = " Other sizes were not run: `--shape NAME=2,7` chooses them." if run.dynamic else ""
    works = "works" if run.values_checked else "runs"
    return [
        f"**It {works} on {release(run.backend, run.version)}:** {first}",
        releases,
        f"{_sizes(run)}{others}",
    ]


def _sizes(run: Run) -> str:
    if not run.shapes:
        return ""
    shapes = [code(f"{name}: [{','.join(map(str, shape))}]", 80) for name, shape in run.shapes.items()]
    return f"It was run with {listed(shapes, MOST_NAMED)}."


def points(result: Result) -> Iterator[str]:
    """What fell back to the CPU, and what would on a platform that could not be run."""
    if result.findings and result.runs and (sizes := _sizes(result.runs[0])):
        yield sizes
    for run in result.runs:
        if run.ops_on_cpu:
            ops = [f"{count:d} × {code(op, 60)}" for op, count in run.ops_on_cpu.items()]
            yield f"On {run_title(run)}, these fell back to the CPU: {listed(ops, MOST_NAMED)}."
        if run.forecast:
            first, *rest = run.forecast[: 3 * MOST_NAMED]
            details = "".join(f"\n  - {sentence(line, 300)}" for line in rest)
            yield f"On {title(run.backend)} (predicted, not run): {sentence(first, 300)}{details}"
