"""Where a finding is in its backend's source: the places that a worker finds, and the bot's links to them."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from runners import backends
from runners.spec import Backend, SourceRepository
from workers.contracts.observation import Finding, Source

_PLACE = re.compile(r"(?<![\w./+-])([\w./+-]{1,300}):([1-9]\d{0,5})\b", re.ASCII)
# Nothing that could leave the repository, or end a link.
_FILE = re.compile(r"(\w[\w.+-]{0,99}/){0,15}\w[\w.+-]{0,99}", re.ASCII)
# A development version and an operator's build have no tag.
_RELEASE = re.compile(r"\d{1,4}(\.\d{1,4}){1,2}(\.post\d{1,2})?", re.ASCII)
MOST_PLACES = 5


def _in_repository(repository: SourceRepository, path: str) -> str | None:
    path = posixpath.normpath(path.rpartition("site-packages/")[2])
    found = ((re.fullmatch(pattern, path), file) for pattern, file in repository.paths.items())
    return next((match.expand(file) for match, file in found if match), None)


def raised_at(backend: Backend, frames: Sequence[str], message: str) -> tuple[Source, ...]:
    """The innermost of the backend's own lines, and then the line of its frontend that led there.

    `frames` are a traceback's, as PATH:LINE and outermost first. Only without them is the message read,
    since it may quote the model.
    """
    repository = backend.repository
    if repository is None:
        return ()
    for text in (" ".join(frames), message):
        seen = [(_in_repository(repository, path), int(line)) for path, line in _PLACE.findall(text)]
        if own := [Source(file=file, line=line) for file, line in reversed(seen) if file]:
            callers = [one for one in own if repository.frontend and one.file.startswith(repository.frontend)]
            return (own[0], *(replace(one, caller=True) for one in callers[:1] if one != own[0]))
    return ()


def of_optimizers(backend: Backend, version: str, names: Iterable[str]) -> tuple[Source, ...]:
    find = backend.repository and backend.repository.optimizer_file
    return tuple(
        Source(file=file, optimizer=name) for name in names if find and (file := find(name, version))
    )


def linked(finding: Finding) -> tuple[Source, ...]:
    """Its places with addresses that are made here. A worker's are never kept."""
    repository = next((one.repository for one in backends.every() if one.name == finding.backend), None)
    root = repository.files_at(finding.version) if repository and _RELEASE.fullmatch(finding.version) else ""
    places = [one for one in finding.source[:MOST_PLACES] if _FILE.fullmatch(one.file)]
    return tuple(
        replace(one, url=root + one.file + (f"#L{one.line:d}" if one.line else "") if root else None)
        for one in places
    )
