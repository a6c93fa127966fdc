"""Writes a result, its comment and the files that it names into the `--out` folder."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bot.errors import BadInput
from bot.judge import Result, result_json
from runners.atomic import write_atomically


def make_folder(out: Path) -> None:
    """Before the work, so that a wrong `--out` costs nothing."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except FileExistsError:
        raise BadInput(f"--out {out} is a file, not a folder") from None
    except OSError as error:
        raise BadInput(f"--out {out} cannot be written: {error.strerror}") from None


def write(result: Result, comment: str, folder: Path, out: Path, sources: Sequence[Path]) -> None:
    copies = {}
    for name, path in result.files.items():
        made = (folder / path).resolve()
        if made.is_relative_to(folder.resolve()):
            copies[out / name] = made
            # A model finds its external data by the name that it was saved with.
            if (data := made.with_name(made.name + ".data")).is_file() and not data.is_symlink():
                copies[out / data.name] = data
    texts = {out / "comment.md": comment.encode(), out / "result.json": result_json(result)}
    given = {source.resolve() for source in sources}
    if lost := [target for target in (*copies, *texts) if target.resolve() in given]:
        raise BadInput(f"--out would overwrite {lost[0]}, which is a SOURCE: choose another folder")
    try:
        for target, made in copies.items():
            if made.is_dir():
                shutil.copytree(made, target, dirs_exist_ok=True)
            else:
                shutil.copyfile(made, target)
    except OSError as error:
        raise BadInput(f"--out {out} cannot be written: {error.strerror or error}") from None
    for target, content in texts.items():
        write_whole(target, content)


def write_whole(target: Path, content: bytes) -> None:
    """Never half of it, even if this process is killed."""
    try:
        write_atomically(target, content)
    except OSError as error:
        raise BadInput(f"{target} cannot be written: {error.strerror or error}") from None
