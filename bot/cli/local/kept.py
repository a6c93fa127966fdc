"""Keeps in the `--out` folder all that running a case again needs, and finds such cases."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.cli.local.out import write_whole
from bot.digest.history import CaseRun
from bot.digest.trail import Trail, trail
from bot.errors import BadInput
from bot.pipeline import Done

FOLDER = "whichop-case"
_TRAILS, _FILES = "case.json", "job"


def _left_out(folder: str, names: list[str]) -> list[str]:
    """A script may have left links and pipes, which must not be followed or opened."""
    paths = (Path(folder, name) for name in names)
    return [path.name for path in paths if path.is_symlink() or not (path.is_file() or path.is_dir())]


def keep(done: Done, job: Path, out: Path, sources: Sequence[Path] = ()) -> None:
    """Takes the place of the case that was there."""
    place = out / FOLDER
    if inside := [one for one in sources if one.resolve().is_relative_to(place.resolve())]:
        raise BadInput(f"--out would overwrite {inside[0]}, which is a SOURCE: choose another folder")
    shutil.rmtree(place, ignore_errors=True)
    names = dict.fromkeys(run.backend for run in done.result.runs)
    if not (trails := [found for name in names if (found := trail(done.result, done.attempts, name))]):
        return
    try:
        # What investigations made is beside it already.
        shutil.copytree(
            job,
            place / _FILES,
            ignore=lambda folder, names: _left_out(folder, names) + (["out"] if Path(folder) == job else []),
        )
    except OSError as error:
        raise BadInput(f"--out {out} cannot be written: {error.strerror or error}") from None
    _write(out, [replace(one, subjects={"original": one.subjects["original"]}) for one in trails])


def _write(out: Path, trails: Sequence[Trail]) -> None:
    write_whole(out / FOLDER / _TRAILS, msgspec.json.encode(trails))


def read(out: Path) -> list[Trail]:
    """One for each backend that the case was given to. Empty if there was nothing to run again."""
    path = out / FOLDER / _TRAILS
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Trail])
    except FileNotFoundError:
        return []
    except (OSError, msgspec.MsgspecError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from None


def restore(out: Path, job: Path) -> None:
    shutil.copytree(out / FOLDER / _FILES, job, ignore=_left_out, dirs_exist_ok=True)


def add_run(out: Path, backend: str, ran: CaseRun) -> None:
    _write(out, [replace(one, runs=(*one.runs, ran)) if one.backend == backend else one for one in read(out)])
