"""Lay out the report's files, and send the reporter's own paths to them."""

from __future__ import annotations

import builtins
import contextlib
import io
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, Callable

from runners.guest import capture
from runners.guest.capture import journal
from runners.guest.capture.failures import is_scripts
from runners.guest.capture.hooks import when_imported

# Smaller files are copied, so that the script can change them. The scratch folder is memory.
_LARGEST_COPY, _ALL_COPIES = 64 << 20, 1 << 30
_stat = os.stat
_by_name: dict[str, str] = {}
_by_suffix: dict[str, str] = {}


def work() -> Path:
    return journal.root() / "work"


def lay_out(files: dict[str, str], linked: dict[str, str]) -> None:
    """Both give the source of each place. Those in `linked` are never copied."""
    room = _ALL_COPIES
    for place, source in {**files, **linked}.items():
        target, size = work() / place, Path(source).stat().st_size
        with contextlib.suppress(FileExistsError, NotADirectoryError):
            target.parent.mkdir(parents=True, exist_ok=True)
            if place in linked or Path(source).is_dir() or size > min(room, _LARGEST_COPY):
                target.symlink_to(source)
            else:
                shutil.copyfile(source, target)
                room -= size


def lay_out_hub(models: dict[str, str], code: str) -> None:
    """As Hugging Face's cache, where its libraries look when they are offline."""
    revision = "0" * 40
    for name, source in models.items():
        place = name if name.count("/") > 1 else f"models/{name}"
        cached = journal.root() / "hub" / "hub" / place.replace("/", "--")
        for part in ("refs", "snapshots"):
            (cached / part).mkdir(parents=True)
        for one in {revision, "main", *re.findall(r"""revision *= *["'](\w[\w.-]{0,99})["']""", code)}:
            (cached / "refs" / one).write_text(revision)
            (cached / "snapshots" / one).symlink_to(source)  # a commit is looked up without `refs`


def _exists(path: str) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True


def _name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def _text(path: Any) -> str | None:
    """None for what is not the script's own path: a descriptor, bytes, or a library's file."""
    text = os.fspath(path) if isinstance(path, (str, os.PathLike)) else None
    ours = (sys.prefix, sys.base_prefix, "/proc/", "/sys/", "/dev/", "/etc/", "/usr/")
    return text if isinstance(text, str) and not text.startswith(ours) else None


def _elsewhere(path: Any) -> str | None:
    text = _text(path)
    if not (text and capture.repairing):
        return None
    name = _name(text)
    for candidate in (str(work() / name), _by_name.get(name)):
        if candidate and name and _exists(candidate):
            journal.deviate("paths", f"`{name}` was found in another folder than the script looks in.")
            return candidate
    stand_in = _by_suffix.get(Path(name).suffix)
    if stand_in:
        journal.deviate(
            "stand-in", f"The attached `{_name(stand_in)}` was used where the script opens `{name}`."
        )
    return stand_in


def readable(path: Any) -> Any:
    """The file that the script means. Links are followed, as external data must lie beside the real one."""
    text = _text(path)
    if text is None:
        return path
    found = text if _exists(text) else _elsewhere(text)
    return path if found is None else os.path.realpath(found)


def writable(path: Any) -> Any:
    text = _text(path)
    if text is None:
        return path
    target = Path(text)
    if capture.repairing and not (os.access(target.parent, os.W_OK) and "\\" not in text):
        journal.deviate("paths", f"`{_name(text)}` was written to a folder that whichop made for it.")
        with contextlib.suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(target.parent, os.W_OK) or "\\" in text:
            target = work() / _name(text)
    if target.is_symlink():
        target.unlink()
    return path if target == Path(text) else str(target)


def _asked_by_script() -> bool:
    """Libraries look for optional files by name, and must not find the report's."""
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "genericpath", "posixpath", "os", "pathlib", "glob",
    ):  # fmt: skip
        frame = frame.f_back
    return is_scripts(frame)


def _opening(original: Callable[..., Any]) -> Callable[..., Any]:
    def open_(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        try:
            return original(file, mode, *args, **kwargs)
        except OSError as error:
            if set(mode) & set("wax") and not isinstance(error, FileExistsError):
                other = writable(file)
            else:
                other = _elsewhere(file) if isinstance(error, FileNotFoundError) else None
            if other is None:
                raise
        return original(other, mode, *args, **kwargs)

    return open_


def _looking(original: Callable[..., Any], instead: Callable[[Any], Any]) -> Callable[..., Any]:
    def look(path: Any = ".", *args: Any, **kwargs: Any) -> Any:
        try:
            return original(path, *args, **kwargs)
        except FileNotFoundError:
            other = instead(path) if _asked_by_script() else None
            if other is None:
                raise
        return original(other, *args, **kwargs)

    return look


def _folder(path: Any) -> Any:
    found = _elsewhere(path)
    if not found:
        journal.deviate("stand-in", f"The report's files were used for the folder `{_name(str(path))}`.")
    return found or work()


def _making(original: Callable[..., Any]) -> Callable[..., Any]:
    def make(path: Any, *args: Any, **kwargs: Any) -> None:
        try:
            original(path, *args, **kwargs)
        except OSError as error:
            # What is written into a folder that cannot be made goes to the working folder.
            if isinstance(error, FileExistsError) or not _asked_by_script():
                raise
            journal.deviate("paths", f"The script could not make the folder `{_name(str(path))}`.")

    return make


def _redirect(module: Any, name: str, at: int, keyword: str, to: Callable[[Any], Any]) -> None:
    original = getattr(module, name)

    def redirected(*args: Any, **kwargs: Any) -> Any:
        if keyword in kwargs:
            kwargs[keyword] = to(kwargs[keyword])
        return original(*(to(value) if index == at else value for index, value in enumerate(args)), **kwargs)

    setattr(module, name, redirected)


# These open files in native code, or check for them first.
_NATIVE = (
    ("torch", "save", 1, "f", writable),
    ("torch.jit", "load", 0, "f", readable),
    ("torch.jit", "save", 1, "f", writable),
    ("torch.export", "load", 0, "f", readable),
    ("cv2", "imread", 0, "filename", readable),
    ("safetensors", "safe_open", 0, "filename", readable),
)


def install(places: list[str], stand_ins: dict[str, str]) -> None:
    """`stand_ins` gives, by extension, the place of the one file that any missing name must mean."""
    _by_name.update({_name(place): str(work() / place) for place in reversed(places)})
    _by_suffix.update({suffix: str(work() / place) for suffix, place in stand_ins.items()})
    builtins.open = io.open = _opening(io.open)
    os.stat = _looking(os.stat, _elsewhere)
    for name in ("listdir", "scandir", "chdir"):
        setattr(os, name, _looking(getattr(os, name), _folder))
    os.mkdir = _making(os.mkdir)
    for module, *how in _NATIVE:
        when_imported(module)(lambda imported, how=how: _redirect(imported, *how))  # type: ignore[misc]

    @when_imported("numpy.lib._datasource")
    def _(module: Any) -> None:
        _redirect(module, "open", 0, "path", readable)
