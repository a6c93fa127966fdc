"""Put a report's files in its job's folder: those given locally, and those behind its links."""

from __future__ import annotations

import logging
import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote, urljoin

from msgspec import Struct

from bot.fetch import choice, sites
from bot.fetch.errors import FetchError, OurLimit, SiteDown, TooLarge
from bot.fetch.policy import Policy, operator_policy
from bot.fetch.sites import RemoteFile
from bot.fetch.store import place
from bot.intake import HubModel, Link, Report
from workers.contracts.paths import Refused, inside
from workers.contracts.text import quoted
from workers.prepare.kinds import ARCHIVES, kind_of, proper_name

if TYPE_CHECKING:
    from bot.fetch.download import Downloader

log = logging.getLogger(__name__)

# How protobuf writes the entry {"location": ...} of a tensor, up to a length of one or two bytes.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x07])")
# An export with one file for each tensor has some hundreds.
_MOST_EXTERNAL_FILES = 2000
_MOST_EXTERNAL_TENSORS = 200_000
# Enough for a model in parts with its inputs.
MOST_LINKS = 16
# A pipeline with a draft model has two. More are a benchmark, and each may be gigabytes.
_MOST_HUB_MODELS = 3
_EXTENSIONS = {
    "onnx": ".onnx",
    "zip": ".zip",
    "python": ".py",
    "notebook": ".ipynb",
    "npz": ".npz",
    "npy": ".npy",
}


class LinkFailure(Struct, frozen=True):
    url: str
    reason: str  # one clause
    ours: bool = False  # the reporter cannot fix it
    too_large: bool = False
    site_down: bool = False


class Gathered(Struct, frozen=True, kw_only=True):
    """Paths are relative to the job's folder."""

    files: tuple[str, ...] = ()
    hub_models: dict[str, str] = {}  # repository id -> the folder that holds its files
    failures: tuple[LinkFailure, ...] = ()


def gather(
    report: Report,
    folder: Path,
    store: Path,
    *,
    local: Sequence[Path] = (),
    offline: bool = False,
    policy: Policy | None = None,
) -> Gathered:
    """A link that gives no file is a LinkFailure, never an exception. A bad setting raises ValueError."""
    job = _Gathering(report, folder, store, policy or operator_policy(), offline)
    for path in local:
        job.add_local(path)
    names = {name.lower() for path in job.files for name in (path.name, proper_name(path))}
    has_model = any(
        kind_of(path) in {"onnx", "coreml", *ARCHIVES} or path.name == "Manifest.json" for path in job.files
    )
    links = [link for link in report.links if not _stood_in_for(link, names, has_model)]
    for link in links[:MOST_LINKS]:
        with job.recording(link.url):
            job.add_link(link)
    for link in links[MOST_LINKS:]:
        job.leave_out(link.url, f"only the first {MOST_LINKS} links of a report are fetched")
    linked = {sites.hub_place(link)[0] for link in links if link.kind == "hub"}
    for number, model in enumerate(report.hub_models):
        if (model.id in linked or job.models or has_model) and not _script_names(model, report):
            continue
        url = f"https://huggingface.co/{model.id}"
        if number >= _MOST_HUB_MODELS:
            job.leave_out(url, f"only the first {_MOST_HUB_MODELS} Hugging Face ids of a report are fetched")
            continue
        with job.recording(url):
            job.add_hub_model(model, partial(job.leave_out, url))
    job.add_external_data()
    return Gathered(
        files=tuple(path.relative_to(folder).as_posix() for path in job.files),
        hub_models=job.hub_models,
        failures=tuple(job.failures),
    )


def _stood_in_for(link: Link, names: set[str], has_model: bool) -> bool:
    known = {name.lower() for name in (link.name, link.saved_as) if name}
    # A link that names no file can only have been to the model.
    return bool(names & (known | {name.removesuffix(".txt") for name in known})) if known else has_model


def _script_names(model: HubModel, report: Report) -> bool:
    return any(model.id.removeprefix("datasets/") in script.source for script in report.scripts)


@dataclass
class _Gathering:
    report: Report
    folder: Path
    store: Path
    policy: Policy
    offline: bool
    files: dict[Path, None] = field(default_factory=dict)  # an ordered set
    hub_models: dict[str, str] = field(default_factory=dict)
    failures: list[LinkFailure] = field(default_factory=list)
    models: dict[Path, str] = field(default_factory=dict)  # fetched ONNX files, and their addresses

    @cached_property
    def downloader(self) -> Downloader:
        if self.offline:
            raise OurLimit("links are not fetched with `--offline`")
        from bot.fetch.download import Downloader  # httpx is slow to import

        return Downloader(self.store, self.policy)

    @contextmanager
    def recording(self, url: str) -> Iterator[None]:
        try:
            yield
        except (FetchError, Refused) as error:
            ours, too_large = isinstance(error, OurLimit), isinstance(error, TooLarge)
            self.failures.append(LinkFailure(url, str(error), ours, too_large, isinstance(error, SiteDown)))
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            self.failures.append(LinkFailure(url, "one name is used for both a file and a folder"))

    def leave_out(self, url: str, reason: str) -> None:
        self.failures.append(LinkFailure(url, reason, ours=True))

    def add_local(self, source: Path) -> None:
        target = self._unused(source.resolve().name if source.is_dir() else source.name)
        if source.is_dir():
            leaves = [
                p for p in sorted(source.rglob("*")) if p.is_file() and not p.is_relative_to(self.folder)
            ]
            names = [leaf.relative_to(source) for leaf in leaves]
            for name in (name for name in names if not any(part.startswith(".") for part in name.parts)):
                self._put(source / name, target / name)
            return
        self._put(source, target)
        for location in _locations(source, partial(self.leave_out, source.name)):
            with self.recording(source.name):
                # The user's own folder may hold links to elsewhere, as Hugging Face's cache does.
                beside = inside(target.parent, location)
                if (source.parent / location).is_file():
                    self._put(source.parent / location, beside)

    def add_link(self, link: Link) -> None:
        what = sites.described(link)
        for remote in sites.remotes_of(link, self.report, self.downloader, partial(self.leave_out, link.url)):
            with self.recording(link.url):
                self._fetch(remote, what if link.kind in ("file", "share", "drive") else quoted(remote.path))

    def add_hub_model(self, model: HubModel, left_out: choice.LeftOut) -> None:
        files = sites.hub_files(model, self.downloader)
        paths, what = list(files), f"the Hugging Face repository {quoted(model.id)}"
        asked = [path for path in paths if any(f"/{path}".endswith(f"/{name}") for name in model.files)]
        if not _script_names(model, self.report):
            for path in asked or choice.models_among(
                paths, self.report.named_files, model.suffix, what, left_out
            ):
                self._fetch(files[path], quoted(path))
            return
        code = "\n".join(script.source for script in self.report.scripts)
        loads_onnx = re.search(r"snapshot_download|ORTModel", code) and "export=True" not in code
        if loads_onnx and not asked and any(path.endswith(".onnx") for path in paths):
            asked = choice.models_among(paths, self.report.named_files, None, what, left_out)
        chosen = list(dict.fromkeys(asked + choice.pretrained_among(paths, not asked, left_out)))
        self.downloader.expect(sum(files[path].size for path in chosen), what)
        root = inside(self.folder / "files" / "hub", model.id.replace("/", "--"))
        for path in chosen:
            log.info("Fetching %s from %s", path, model.id)
            self._put(
                self.downloader.get(files[path].url, what), inside(root, path), files[path].url, listed=False
            )
        if chosen:
            self.hub_models[model.id] = root.relative_to(self.folder).as_posix()

    def add_external_data(self) -> None:
        """From beside each model's own address, unless another link has brought it."""
        names = {proper_name(path) for path in self.files}
        for model, url in list(self.models.items()):
            with self.recording(url):
                for location in _locations(model, partial(self.leave_out, url)):
                    target = inside(model.parent, location)
                    if target.exists() or PurePosixPath(location).name in names:
                        continue
                    what = f"{quoted(location)}, which holds the weights of {quoted(model.name)},"
                    if not re.search(r"\.onnx(\?download=\w+)?$", url) or re.search(r"/files/\d+/", url):
                        break  # such a site has no folders, and `prepare` asks for what is missing
                    log.info("Fetching %s", location)
                    source = sites.file_at(urljoin(url, "./" + quote(location)), what, self.downloader)
                    self._put(source, target, listed=model in self.files)

    def _fetch(self, remote: RemoteFile, what: str) -> None:
        self.downloader.expect(remote.size, what)
        log.info("Fetching %s", remote.path or what)
        source = sites.file_at(remote.url, what, self.downloader)
        self._put(source, self._unused(remote.path or self._name_for(source)), remote.url)

    def _name_for(self, source: Path) -> str:
        """For a link that hides its file's name: the model that the report names is taken to be this one."""
        kind = kind_of(source)
        taken = {path.name for path in self.files}
        named = [name for name in self.report.named_files if name.endswith(".onnx") and name not in taken]
        return named[0] if kind == "onnx" and named else "download" + _EXTENSIONS.get(kind, "")

    def _unused(self, name: str) -> Path:
        """A second file of one name goes in a numbered folder, so that a script still finds it."""
        target, count = inside(self.folder / "files", name), 1
        while target in self.files:
            count += 1
            target = inside(self.folder / "files" / str(count), name)
        return target

    def _put(self, source: Path, target: Path, url: str | None = None, listed: bool = True) -> None:
        place(source, target)
        if listed:
            self.files[target] = None
        if url and kind_of(target) == "onnx":
            self.models[target] = url


def _locations(model: Path, left_out: choice.LeftOut) -> list[str]:
    """Of a model's external data. It searches instead of parsing, since this runs outside the sandbox."""
    if kind_of(model) != "onnx":
        return []
    found: dict[str, None] = {}
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = 0
        for _ in range(_MOST_EXTERNAL_TENSORS + 1):
            if not (entry := _LOCATION.search(data, at)):
                break
            low, *high = entry[1]
            at = entry.end() + (low & 0x7F) + (high[0] << 7 if high else 0)
            found[data[entry.end() : at].decode(errors="replace")] = None
        else:
            left_out(f"the weights of at most {_MOST_EXTERNAL_TENSORS:,} tensors are looked for")
    return choice.first(list(found), _MOST_EXTERNAL_FILES, "files of a model's weights", left_out)
