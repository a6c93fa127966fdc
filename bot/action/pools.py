"""Which pools a report gets a job on, and what a hosted Mac cannot show. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection

from msgspec.structs import replace

from bot.intake import Report
from bot.judge import Attempt
from bot.judge.deviations import about_conversion
from bot.pipeline import Choices, Known, Prepare, next_step, plan
from runners import backends
from workers.contracts.deviation import Deviation

MAC = "macos-arm"
HOSTED_MAC = Deviation(
    "device", "The report is about a Mac's GPU or Neural Engine, and a hosted Mac has no real one of either."
)
# In prose, and in the compute units of coremltools, onnxruntime and Swift.
_ACCELERATOR = re.compile(
    r"(?i:gpu|\bmetal\b|neural[ _-]?engine|compute_?units?\W{1,8}all\b"
    r"|(?<![a-z])(ane|npu|mps)(?![a-z]))|_NE\b"
)


def choose(report: Report, choices: Choices, offered: Collection[str]) -> tuple[str, ...]:
    unfetched = Known(report=report, materials=plan.materials(report, ()))
    if not (report.has_material or isinstance(next_step(unfetched), Prepare)):
        return ()
    named = tuple(target.backend for target in choices.backends)
    needed = {"cpu"}
    for backend in map(backends.find, named or report.backends or choices.defaults):
        # A converter that fails, fails on Linux too.
        converts = backend.real_pool == MAC and "coreml" in backend.package
        if named or not (converts and report.claim.error and about_conversion(report.claim)):
            needed.update(backend.pools)
    return tuple(pool for pool in backends.POOLS if pool in needed and pool in offered)


def on_a_hosted_mac(attempt: Attempt, text: str) -> Attempt:
    """`text` is all that the reporter wrote."""
    found, assignment = attempt.investigation, attempt.assignment
    if found is None or assignment.pool != MAC:
        return attempt
    if not _ACCELERATOR.search(f"{assignment.target} {assignment.subject.options} {text}"):
        return attempt
    runs = (
        replace(run, deviations=(HOSTED_MAC, *run.deviations)) if run.outcome == "passes" else run
        for run in found.runs
    )
    return replace(attempt, investigation=replace(found, runs=tuple(runs)))
