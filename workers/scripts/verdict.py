"""Decide what a script's record shows: a backend's bug, a pass, or a script that could not show either."""

from __future__ import annotations

import re
from dataclasses import dataclass

from runners.guest.capture import CUT_OFF
from workers.contracts.observation import Kind, Node
from workers.contracts.subject import Claim
from workers.diagnosis.signature import same_error
from workers.materials.unpack import quoted
from workers.scripts import packages
from workers.scripts.record import Failure, Record

_OWN_CHECK = "This rests on the script's own comparison, which nothing here could check."
_ROUNDING = "The script's comparison fails by no more than rounding."
_CHECKS_ITSELF = re.compile(r"\bassert|\braise\b|exit\(")
_UNSUPPORTED = re.compile(r"not implemented|unsupported|not supported", re.I)
_RELAY = re.compile(r"tvm\.relay\b|'relay' from 'tvm'|'tvm' has no attribute 'relay'")


@dataclass(frozen=True)
class Fails:
    kind: Kind
    message: str
    stage: str | None = None
    culprit: tuple[Node, ...] = ()
    same_as_reported: bool | None = None
    notes: tuple[str, ...] = ()
    exception: str | None = None
    handoff: str | None = None

    @property
    def said(self) -> str:
        return self.message.removeprefix(f"{self.exception}: ")


@dataclass(frozen=True)
class Passes:
    stage: str | None
    values_checked: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unsettled:
    reason: str
    missing: bool = False  # the reporter can supply what is lacking
    broken: bool = False  # so it would be on any machine


Verdict = Fails | Passes | Unsettled


def judge(record: Record, claim: Claim, source: str, backend: str, family: str) -> Verdict:
    if record.status == "fault":
        return Unsettled(record.message)
    return (
        _death(record, claim, family)
        or _failure(record, claim, backend, family)
        or _own_comparison(record, claim, family)
        or unfinished(record, claim)
        or _pass(record, claim, source, backend, family)
    )


def _reported(claim: Claim, failure: Failure) -> bool | None:
    if not claim.error:
        return None
    # A `KeyError: 'stride'` has no words to compare.
    return same_error(claim.error, failure.message) or failure.text[-200:] in claim.error


def _death(record: Record, claim: Claim, family: str) -> Verdict | None:
    """The script's process, or one that it started, ended in the middle of something."""
    busy = next((stage for stage in record.stages if stage.busy and stage.backend == family), None)
    stage, handoff = (busy.name, busy.handoff) if busy else (None, None)
    as_reported = claim.complaint == "crash" if claim.error else None
    if record.code is not None:
        # Whatever else happened after the script's end happened to our search for the op.
        died = busy and claim.complaint == "crash"
        return (
            Fails("crash", "a process of the script died", stage, (), as_reported, handoff=handoff)
            if died
            else None
        )
    if record.status == "hang" or "SIGALRM" in record.message:
        if busy and claim.complaint == "hang":
            return Fails("hang", record.message, stage, handoff=handoff)
        return Unsettled("the script ran out of time")
    if busy or (claim.complaint == "crash" and "SIG" in record.message):
        culprit = tuple(probe.node for probe in record.probes if probe.node and probe.purpose == "crash")
        return Fails("crash", record.message, stage, culprit, as_reported, handoff=handoff)
    return Unsettled(f"the script died outside the backend ({record.message})")


def _failure(record: Record, claim: Claim, backend: str, family: str) -> Fails | None:
    """An exception of the backend's, or values that torch shows to be wrong. The reported one is first."""
    raised = [failure for failure in record.failures if failure.backend == family and failure.cause is None]
    errors = [_error(failure, claim) for failure in raised if _reported(claim, failure)]
    wrong = [
        Fails(
            "mismatch",
            one.message,
            "run",
            one.culprit,
            claim.complaint == "mismatch" if claim.error else None,
        )
        for one in sorted(record.comparisons, key=lambda one: not one.culprit)
        if one.wrong
    ]
    others = [
        _error(failure, claim) for failure in raised if _counts_unreported(failure, record, claim, backend)
    ]
    ordered = errors + (wrong + others if claim.complaint == "mismatch" else others + wrong)
    return ordered[0] if ordered else None


def _counts_unreported(failure: Failure, record: Record, claim: Claim, backend: str) -> bool:
    """Whether an error is the backend's, though it is not the one that was pasted."""
    if failure.stage == "import":
        return True
    # These fail for want of the device, or because the program was written for another TVM.
    if _foreign(record, backend) or (record.renamed and claim.error):
        return False
    if failure.stage:
        return True
    # While a program is being written, an error is more often the program's.
    other_complaint = claim.error or claim.complaint not in (None, "error")
    return not (other_complaint or failure.caught or failure.exception == "DiagnosticError")


def _error(failure: Failure, claim: Claim) -> Fails:
    kind: Kind = "unsupported" if _UNSUPPORTED.search(failure.message[:200]) else "error"
    same = _reported(claim, failure)
    return Fails(
        kind, failure.text, failure.stage, failure.culprit, same, (), failure.exception, failure.handoff
    )


def _foreign(record: Record, backend: str) -> str | None:
    """The device that the script builds for, if it is not this backend's."""
    return next((target.kind for target in record.targets if target.backend != backend), None)


def _own_comparison(record: Record, claim: Claim, family: str) -> Verdict | None:
    """The script ended by finding the values wrong."""
    stop = record.stop
    stages = [stage.name for stage in record.stages if stage.backend == family]
    if stop and stop.cause == "rounding" and stages:
        return Passes("run", True, (_ROUNDING,))
    expected = claim.complaint == "mismatch" and bool(stages)
    if stop:
        text, same = stop.text, _reported(claim, stop)
        by_hand = (
            stop.library is None and stop.cause is None and (stop.exception in ("RuntimeError", "ValueError"))
        )
        shown = (
            stop.cause == "comparison" and (same or expected or ("run" in stages and not claim.error))
        ) or (by_hand and stages and (same or expected))
    else:
        pasted = " ".join((claim.error or "").split())
        same = bool(pasted and pasted in " ".join(record.log.split())) or None
        text = (claim.error or "") if same else f"the script's own check fails, with status {record.code}"
        shown = expected and bool(same or record.code)
    if not shown:
        return None
    if record.comparisons and not any(one.message for one in record.comparisons):
        return Passes(
            "run", True, ("The script's comparison fails, but TVM's outputs are PyTorch's, up to rounding.",)
        )
    kind: Kind = "mismatch" if "run" in stages or claim.complaint == "mismatch" else "error"
    return Fails(kind, text, stages[-1] if stages else None, record.only_ops[:1], same, (_OWN_CHECK,))


def cut_off(record: Record) -> str | None:
    """Says so if the script ran into the statement that stands for its missing end."""
    stop = record.stop
    if stop and stop.exception == "SyntaxError" and stop.message.startswith(CUT_OFF):
        return f"the script is cut off at {quoted(stop.message.removeprefix(CUT_OFF))}"
    return None


def unfinished(record: Record, claim: Claim) -> Unsettled | None:
    """Why the script did not get to its end, when that is no backend's doing."""
    stop = record.stop
    if stop is None:
        last = record.log.strip().rpartition("\n")[2]
        return (
            Unsettled(f"the script exits with status {record.code} ({quoted(last)})", broken=True)
            if record.code
            else None
        )
    if reason := cut_off(record):
        return Unsettled(reason, True, True)
    if stop.cause == "api" and _RELAY.search(stop.message):
        return Unsettled(
            "the script uses Relay, which TVM removed in 0.20, and no older release installs here"
        )
    if stop.cause == "machine" and stop.backend == "coremltools" and record.stages:
        return None  # it converted, which is all that can be done off a Mac
    if stop.cause == "file" and stop.thing:
        return Unsettled(f"the script loads {quoted(stop.thing)}, which is not attached", True, True)
    if stop.cause == "module" and stop.thing:
        package = packages.package_for(stop.thing)
        if package and not packages.allowed(package):
            return Unsettled(
                f"the script imports {quoted(stop.thing)}, which is not allowed here", broken=True
            )
        reason = (
            f"the script imports {quoted(stop.thing)}, which is neither attached nor in a `pip install` line"
        )
        return Unsettled(reason, True, True)
    said = quoted(_gist(stop.text))
    if stop.cause == "network":
        return Unsettled(
            "the script downloads a file, which must be attached since it runs offline", True, True
        )
    if stop.cause == "machine":
        return Unsettled(f"the script needs what this machine lacks ({said})")
    how = {
        "api": "uses an API that the installed release does not have",
        "arguments": "makes a call with arguments that do not fit",
    }.get(stop.cause or "", "stops before it shows a fault of the backend")
    if _reported(claim, stop):
        how = "stops with the reported error, which comes from " + (
            "its own call, not from a model" if stop.cause in ("api", "arguments") else "outside the backend"
        )
    return Unsettled(f"the script {how} ({said})", stop.exception in ("NameError", "SyntaxError"), True)


def _gist(text: str) -> str:
    """Its first line. One that ends in a colon only introduces the next."""
    first, *rest = [line.strip() for line in text.splitlines() if line.strip()]
    return " ".join([first, *rest[: first.endswith(":")]])


def _pass(record: Record, claim: Claim, source: str, backend: str, family: str) -> Verdict:
    stages = [stage.name for stage in record.stages if stage.backend == family]
    if device := _foreign(record, backend):
        return Unsettled(f"the script builds for {quoted(device)}")
    if not stages and not claim.error:
        return Unsettled("the script gives no model to the backend", broken=True)
    checked = bool(record.comparisons or (_CHECKS_ITSELF.search(source) and record.code == 0))
    order = ("run", "load", "compile", "convert", "quantize", "import")
    return Passes(next((name for name in order if name in stages), None), checked)
