"""How a script ended: why it stopped early, and all that it showed on the way."""

from __future__ import annotations

import re
from dataclasses import dataclass

from runners import backends
from runners.guest.capture import CUT_OFF
from runners.symptom import is_warning
from workers.contracts.observation import ScriptRun
from workers.contracts.text import quoted
from workers.scripts import packages
from workers.scripts.record import Raised, Record

_MODEL_FILE = re.compile(r"\.(onnx|mlmodel|mlpackage)$")
# A reported warning is looked for among this many distinct ones.
_MOST_WARNINGS = 32


@dataclass(frozen=True)
class Stop:
    reason: str  # one clause
    missing: bool = False  # the reporter can supply what is lacking
    broken: bool = False  # so it would be on any machine


def died(record: Record) -> bool:
    """A crash after the script's end is not the script's: our search for the op runs then."""
    return record.code is None and record.status == "crash" and not timed_out(record)


def timed_out(record: Record) -> bool:
    return record.code is None and (record.status == "hang" or "SIGALRM" in record.message)


def _ran(record: Record) -> bool:
    return any(stage.name == "run" for stage in record.stages)


def failed_check(record: Record) -> Raised | None:
    """The exception with which the script rejects the values that a backend gave it."""
    stop = record.stop
    if stop is None or not record.stages:
        return None
    by_hand = stop.library is None and stop.raised and _ran(record)
    return stop if stop.cause in ("comparison", "rounding") or (by_hand and stop.cause is None) else None


def only_converted(record: Record) -> bool:
    """Whether it stopped where a converter needs its real pool, as coremltools needs a Mac to predict."""
    converters = {backend.name for backend in backends.every() if backend.static}
    return bool(record.stop and record.stop.cause == "machine" and record.stop.backend in converters)


def script_run(record: Record) -> ScriptRun:
    check, stop = failed_check(record), record.stop
    differing = next((one for one in record.checks if not one.agree), None)
    finished = stop is None and record.code == 0
    warnings = dict.fromkeys(line.strip() for line in record.log.splitlines() if is_warning(line))
    return ScriptRun(
        finished=finished,
        errors=tuple(one.text for one in record.failures if one.cause != "expected"),
        warnings=tuple(warnings)[-_MOST_WARNINGS:],
        died=died(record),
        own_check="fails" if check or differing else "passes" if record.checks and finished else None,
        check_error=check.text if check and _ran(record) else None,
        numbers=differing.numbers if differing else None,
        missing_module=bool(stop and stop.cause == "module"),
        missing_model=bool(stop and stop.cause == "file" and _MODEL_FILE.search(stop.thing or "")),
    )


def early_stop(record: Record) -> Stop | None:
    """Why the script did not get to its end."""
    stop = record.stop
    if record.status == "fault":
        return Stop(record.message)
    if timed_out(record):
        return Stop("the script ran out of time, and may only be slow")
    if died(record):
        return Stop(f"the script died ({record.message})")
    if stop and stop.cause == "module" and record.skipped:
        return Stop(record.skipped)
    if stop is None:
        last = quoted(record.log.strip().rpartition("\n")[2])
        return (
            Stop(f"the script exits with status {record.code} ({last})", broken=True) if record.code else None
        )
    return _by_what_is_missing(stop) or _by_its_error(stop)


def _by_what_is_missing(stop: Raised) -> Stop | None:
    if stop.exception == "SyntaxError" and stop.message.startswith(CUT_OFF):
        return Stop(f"the script is cut off at {quoted(stop.message.removeprefix(CUT_OFF))}", True, True)
    for backend in backends.scripted() if stop.cause == "api" else ():
        for pattern, reason in backend.scripting.removed.items():
            if re.search(pattern, stop.message):
                return Stop(reason)
    if stop.cause == "file" and stop.thing:
        return Stop(f"the script loads {quoted(stop.thing)}, which is not attached", True, True)
    if stop.cause == "module" and stop.thing:
        package, imports = packages.package_for(stop.thing), f"the script imports {quoted(stop.thing)}"
        if package and not packages.allowed(package):
            return Stop(f"{imports}, which is not allowed here", broken=True)
        return Stop(f"{imports}, which is neither attached nor in a `pip install` line", True, True)
    if stop.exception == "NameError" and (name := re.match(r"name '(\w+)'", stop.message)):
        return Stop(f"the script uses {quoted(name[1])}, which the report does not give", True, True)
    if stop.cause == "network":
        return Stop("the script downloads a file, which must be attached since it runs offline", True, True)
    return None


def _by_its_error(stop: Raised) -> Stop:
    said = quoted(_gist(stop.text))
    if stop.cause == "machine":
        return Stop(f"the script needs what this machine lacks ({said})")
    how = {
        "api": "uses an API that the installed release does not have",
        "arguments": "makes a call with arguments that do not fit",
    }.get(stop.cause or "", "stops with an error of its own")
    return Stop(f"the script {how} ({said})", stop.exception in ("NameError", "SyntaxError"), True)


def _gist(text: str) -> str:
    """Its first line. One that ends in a colon only introduces the next."""
    first, *rest = [line.strip() for line in text.splitlines() if line.strip()]
    return f"{first} {rest[0]}" if rest and first.endswith(":") else first
