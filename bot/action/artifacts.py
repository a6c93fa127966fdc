"""What the jobs leave for each other in their folder. Code that escapes the sandbox can forge all of it."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from bot.action.marks import Followed, Version
from bot.digest.news import NewReport
from bot.fetch import Gathered
from bot.intake import Report
from bot.judge import Attempt
from bot.pipeline import Choices
from runners.atomic import write_atomically
from runners.settings import MIB
from workers.contracts.messages import LONGEST_MESSAGE
from workers.contracts.subject import Prepared

T = TypeVar("T")

PLAN = "plan.json"
RESULTS = "results"
FILES = "files"
# A minimal model is kilobytes. One that is larger than this still holds most of the reporter's.
LARGEST_FILE = 64 * MIB


class PlannedCase(Struct, frozen=True, kw_only=True):
    """One report to run."""

    number: int
    report: Report
    choices: Choices = Choices()
    pools: tuple[str, ...] = ()  # that get a job
    most_mib: float | None = None  # of its files, unless a maintainer asked
    followed: Followed | None = None  # in a digest


class Plan(Struct, frozen=True, kw_only=True):
    run_id: int
    cases: tuple[PlannedCase, ...] = ()
    over_limit: bool = False
    reports: tuple[NewReport, ...] = ()  # for a digest


class PoolResult(Struct, frozen=True, kw_only=True):
    """What one pool's job has done with a case so far."""

    run_id: int
    gathered: Gathered = Gathered()
    prepared: Prepared = Prepared()
    attempts: tuple[Attempt, ...] = ()
    offered: tuple[Version, ...] = ()  # in a digest: the releases on the index


def record_path(folder: Path, pool: str, number: int) -> Path:
    return folder / RESULTS / pool / f"{number}.json"


def file_path(folder: Path, pool: str, path: str) -> Path:
    """A worker names `path`, so it is never used as one."""
    return folder / RESULTS / pool / hashlib.sha256(ascii(path).encode()).hexdigest()


def _is_plain(path: Path, folder: Path, most_bytes: int) -> bool:
    inside = path.resolve().is_relative_to(folder.resolve())
    return inside and path.is_file() and path.stat().st_size <= most_bytes


def write(path: Path, value: Struct) -> None:
    """Never half of it, since a job that runs out of time is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.encode(value))


def read(path: Path, folder: Path, kind: type[T]) -> T | None:
    """None unless it is there, whole and valid."""
    try:
        if _is_plain(path, folder, LONGEST_MESSAGE):
            return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError, RuntimeError, msgspec.MsgspecError):
        pass
    return None


def copy(source: Path, folder: Path, target: Path) -> bool:
    """Only a plain file of that folder, and not a large one."""
    try:
        if not _is_plain(source, folder, LARGEST_FILE):
            return False
    except (OSError, ValueError, RuntimeError):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    return True
