"""When a pass here says nothing about what the reporter saw there."""

from __future__ import annotations

import re

from runners.backends.spec import Backend
from workers.contracts.observation import Run
from workers.contracts.subject import Assignment, Claim

PHONES = {"ios": "iOS", "android": "Android"}
# Core ML's words for the stages after conversion, which only a Mac reaches.
AFTER_CONVERSION = re.compile(
    r"compil|predict|espresso|e5rt|\bane\b|neural ?engine|mlmodelc|execution plan", re.I
)
# Makers put these around a device's name, and reporters leave them out.
FILLER = {"gpu", "graphics", "laptop", "nvidia", "geforce", "amd", "intel", "apple", "r", "tm"}


def beyond_reach(claim: Claim) -> str | None:
    """Why no pass on any of our machines could answer this claim, if so."""
    if claim.complaint == "speed":
        return "the report is about speed, which whichop does not measure"
    if claim.platform in PHONES:
        return f"the report is about {PHONES[claim.platform]}, where whichop cannot run"
    return None


def unanswered(run: Run, assignment: Assignment, backend: Backend) -> str | None:
    """Why this passing run leaves the report open, or None when it answers it."""
    claim = assignment.claim
    if reason := beyond_reach(claim):
        return reason
    if assignment.pool != backend.pools[-1]:
        return (
            None
            if _about_conversion(claim)
            else "it was only converted, and compiling and predicting need a Mac"
        )
    accelerated = run.pool != "cpu"
    if claim.device and accelerated and not _same_device(claim.device, run.device or ""):
        return f"the report is about {claim.device}, and this ran on {run.device or 'another device'}"
    if claim.processor and run.processor and claim.processor != run.processor:
        return f"the report is about {claim.processor}, and this ran on {run.processor}"
    if claim.complaint == "mismatch":
        if not run.values_checked:
            return "the report is about wrong values, and nothing here could say which values are right"
        if assignment.subject.quantized:
            return "whichop judges how a quantized model is run, and not how much quantizing it loses"
        if claim.compared_with and assignment.subject.kind == "onnx" and not assignment.subject.expected:
            return f"the report compares with {claim.compared_with}, whose outputs were not available"
    return None


def _about_conversion(claim: Claim) -> bool:
    if claim.error:
        return claim.complaint != "mismatch" and not AFTER_CONVERSION.search(claim.error)
    return claim == Claim()  # no report: converting is all that was asked


def _same_device(reported: str, ours: str) -> bool:
    def words(text: str) -> set[str]:
        return set(re.findall(r"[a-z]+|\d+", text.lower()))

    return (words(reported) - FILLER or words(reported)) <= words(ours)
