"""Note a script's exceptions: who raised each, and whether it is a fault of the script itself."""

from __future__ import annotations

import dis
import re
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from runners import backends
from runners.formats import events
from runners.guest.capture import journal
from runners.guest.capture.closeness import distance
from runners.guest.capture.files import plain
from runners.symptom import pasted

_BACKENDS = {module: one for one in backends.scripted() for module in one.scripting.modules}
_SCRIPTING = [one.scripting for one in backends.scripted()]
_COMPARERS = (
    "numpy.testing",
    "torch.testing",
    "unittest",
    "_pytest",
    *(name for one in _SCRIPTING for name in one.comparers),
)
_ARGUMENT_CHECKERS = tuple(name for one in _SCRIPTING for name in one.argument_checkers)
# Raised in a library, yet about how it was called or what this machine lacks.
_CAUSES = (
    ("api", r"(module|type object) '[\w.]+' has no attribute|cannot import name"),
    ("network", r"name resolution|Network is unreachable|couldn't connect to|[Oo]ffline mode"),
    ("machine", r"not compiled with CUDA|no NVIDIA driver"),
    *(pair for one in _SCRIPTING for pair in one.causes.items()),
    ("file", r"No such file or directory|provided filename .* does not exist"),
)
# How messages name a missing file.
_FILE = r"([^\s/\\'\"]+\.\w+)['\"]?(?: failed| does not exist|\s*$)"
_SIGNATURE = r"unexpected keyword argument|positional arguments? |missing \d+ required"
# A loop that catches a thousand exceptions says nothing more after the first few.
_MOST_CAUGHT = 16
_LONGEST = 8000  # characters of a message, which can hold a whole graph


@dataclass(frozen=True)
class Caught:
    key: str
    error: BaseException
    backend: str | None
    stage: str | None
    about: Any
    bug: bool  # nothing shows it to be the script's fault, or this machine's


seen: list[Caught] = []


def failed(
    error: BaseException,
    caught: bool,
    backend: str | None = None,
    stage: str | None = None,
    handoff: str | None = None,
    about: Any = None,
    program: str | None = None,
) -> None:
    earlier = next((entry for entry in seen if entry.error in chain(error)), None)
    if earlier and (earlier.error is error or earlier.backend):
        journal.write("failures", earlier.key, caught=caught)
        return
    message = str(error)[:_LONGEST]
    if handoff:
        journal.write("handoffs", handoff, error=message or type(error).__name__)
    if isinstance(error, SystemExit) or (caught and len(seen) >= _MOST_CAUGHT):
        return
    every = frames(error)
    own = [at for at, frame in enumerate(every) if is_scripts(frame)]
    below = [
        frame for frame in every[own[-1] + 1 if own else 0 :] if not _module(frame).startswith("runners.")
    ]
    cause, thing = _cause(error, below)
    # Inputs that a tool passes on are not handed over, so no trial will say whose fault they are.
    misfed = not handoff and pasted(message).of_inputs
    cause = cause or ("arguments" if misfed or _before_the_model(below, stage) else None)
    library = _module(below[0]).partition(".")[0] if below else None
    if not backend and library in _BACKENDS and cause not in ("comparison", "rounding"):
        backend = _BACKENDS[library].name
    key = journal.write(
        "failures",
        exception=type(error).__name__,
        message=message,
        caught=caught,
        backend=backend,
        library=library,
        raised=bool(own) and not below and _is_from_a_raise(error),
        stage=stage,
        handoff=handoff,
        program=program,
        cause=cause,
        thing=thing,
        frames=events.places(error),
    )
    journal.write("progress", "last", failure=key)
    seen.append(Caught(key, error, backend, stage, about, bug=cause is None))


def chain(error: BaseException | None) -> list[BaseException]:
    """The exception, then those that led to it."""
    found: list[BaseException] = []
    while error is not None and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def innermost_first(error: BaseException) -> list[FrameType]:
    return [frame for link in reversed(chain(error)) for frame in reversed(frames(link))]


def is_scripts(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(str(journal.root() / "work"))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__") or "")


def _is_from_a_raise(error: BaseException) -> bool:
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    return bool(last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"])


def _before_the_model(below: list[FrameType], stage: str | None) -> bool:
    """Whether a backend refused the call itself, and so never looked at a model."""
    modules = [_module(frame) for frame in below]
    if modules and all(name.startswith(_ARGUMENT_CHECKERS) for name in modules):
        return True
    called = _BACKENDS.get(modules[0].partition(".")[0]) if modules else None
    if stage or not (called and called.scripting.only_sessions):
        return False
    # Outside a session, its tools work on a model's protobuf, and all else is its API.
    held = {type(value).__name__ for frame in below for value in frame.f_locals.values()}
    return held.isdisjoint(("ModelProto", "GraphProto", "NodeProto"))


def is_a_lack(error: BaseException) -> bool:
    """Whether it says that a variable, a module or a file of the reporter's is not here."""
    return isinstance(error, NameError) or _cause(error, [])[0] in ("module", "file", "network")


def _cause(error: BaseException, below: list[FrameType]) -> tuple[str | None, str | None]:
    """Why it is not a backend's bug, and the file or module that is missing."""
    message = str(error)
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return "module", error.name
    if isinstance(error, ImportError):
        return "api", None
    if isinstance(error, FileNotFoundError) and error.filename:
        return "file", Path(str(error.filename).replace("\\", "/")).name
    if isinstance(error, MemoryError) or re.search(r"std::bad_alloc|can't allocate memory", message):
        return "machine", None
    compared = type(error).__name__ in ("AssertionError", "Failed")
    if compared and (not below or _module(below[0]).startswith(_COMPARERS)):
        return "rounding" if _only_rounding(below) else "comparison", None
    for cause, pattern in _CAUSES:
        if re.search(pattern, message):
            name = re.search(_FILE, message)
            return cause, name.group(1) if name and cause == "file" else None
    if not below and isinstance(error, TypeError) and re.search(_SIGNATURE, message):
        return "api", None
    return None, None


def _only_rounding(below: list[FrameType]) -> bool:
    for frame in below:
        values = frame.f_locals
        for names in (("actual", "desired"), ("actual", "expected"), ("x", "y")):
            if all(name in values for name in names):
                try:
                    return 0 < distance(*(plain(values[name]) for name in names)) <= 1
                except (TypeError, ValueError, RuntimeError):
                    return False
    return False
