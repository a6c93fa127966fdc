"""How each site turns the link that people paste into the addresses of files."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import msgspec
from msgspec import Struct

from bot.fetch import choice
from bot.fetch.choice import LeftOut
from bot.fetch.errors import FetchError, Forbidden, NoSuchFile, OurLimit
from bot.intake import HubModel, Link, Report
from workers.contracts.text import quoted
from workers.prepare.kinds import kind_of

if TYPE_CHECKING:
    from bot.fetch.download import Downloader

T = TypeVar("T")

_DRIVE = "https://drive.usercontent.google.com/download?"
# A page's address -> its file's.
_DIRECT = (
    (r"https?://colab\.research\.google\.com/github/", "https://github.com/"),
    (
        r"https?://(?:www\.)?github\.com/([^/]+/[^/]+)/(?:blob|raw)/([^?#]+).*",
        r"https://raw.githubusercontent.com/\1/\2",
    ),
    (
        r"https?://(?:huggingface\.co|hf\.co)/((?:[^/]+/){1,3}?)(?:blob|raw|resolve)/([^?#]+).*",
        r"https://huggingface.co/\1resolve/\2",
    ),
    (r"(https?://[^?#]+)/-/blob/", r"\1/-/raw/"),
    (r"(https?://(?:www\.)?dropbox\.com/[^?#]+)\??([^#]*?)&?(?:\bdl=\d([^#]*))?(?:#.*)?$", r"\1?dl=1&\2\3"),
    (r"(https://[\w-]+\.sharepoint\.com/:u:/[^?#]+).*", r"\1?download=1"),
)
# GitHub's own limit on the list of a repository's files is 7 MB.
_MOST_LISTING_BYTES = 16 << 20
_MOST_IN_FOLDER = 16  # files taken from a gist or a Drive folder
# As in `users/ann/fix/pad`. Each guess costs a request.
_MOST_BRANCH_STEPS = 4


class RemoteFile(NamedTuple):
    url: str
    path: str  # where it goes among the job's files
    size: int = 0  # where it is known beforehand


class _ListedFile(Struct):
    path: str = ""
    rfilename: str = ""
    type: str = "blob"
    size: int = 0
    raw_url: str = ""


class _Listing(Struct):
    """The parts that are used of a GitHub tree, a gist and a Hugging Face repository."""

    sha: str = ""
    truncated: bool = False
    tree: list[_ListedFile] = []
    siblings: list[_ListedFile] = []
    files: dict[str, _ListedFile] = {}


def described(link: Link) -> str:
    """How a clause names the link."""
    places = {
        "drive": "the Drive link",
        "gist": "the gist",
        "repository": "the linked repository",
        "hub": "the Hugging Face repository",
    }
    return places.get(link.kind) or (f"the link to {quoted(link.name)}" if link.name else "the link")


def remotes_of(link: Link, report: Report, downloader: Downloader, left_out: LeftOut) -> list[RemoteFile]:
    # As a browser reads it. Other entities are left, since `&copy=1` is a parameter.
    link = msgspec.structs.replace(link, url=link.url.replace("&amp;", "&"))
    if link.kind == "repository":
        return _repository(link, report, downloader, left_out)
    if link.kind == "gist":
        return _gist(link, downloader, left_out)
    if link.kind == "drive":
        return _drive(link, downloader)
    if link.kind == "hub":
        id, steps = hub_place(link)
        suffix = next((named.suffix for named in report.hub_models if named.id == id), None)
        files, _, folder = _on_branch(
            steps or ["main"], lambda revision: hub_files(HubModel(id=id, revision=revision), downloader)
        )
        paths = [path for path in files if path.startswith(folder)]
        chosen = choice.models_among(paths, report.named_files, suffix, described(link), left_out)
        return [files[path] for path in chosen + choice.inputs_beside(paths, chosen, left_out)]
    url = link.url
    for pattern, direct in _DIRECT:
        url = re.sub(f"^{pattern}", direct, url)
    return [RemoteFile(url, link.saved_as or link.name or "")]


def file_at(url: str, what: str, downloader: Downloader) -> Path:
    """The file itself, past the pointer or the page that a site may give in its place."""
    path = downloader.get(url, what)
    kind = kind_of(path)
    if kind == "lfs-pointer" and url.startswith(raw := "https://raw.githubusercontent.com/"):
        path = downloader.get(url.replace(raw, "https://media.githubusercontent.com/media/"), what)
    elif kind == "html" and url.startswith(_DRIVE):
        path = downloader.get(_confirmed(_page(path)), what)
        if kind_of(path) == "html":
            _confirmed(_page(path))
    problem = {
        "html": "gives a web page, not the file itself",
        "lfs-pointer": "gives a Git LFS pointer, not the file that it stands for",
        "empty": "gives an empty file",
    }.get(kind_of(path))
    if problem:
        raise FetchError(f"{what} {problem}")
    return path


def hub_place(link: Link) -> tuple[str, list[str]]:
    """The repository that a link is to, and the steps of its branch and folder."""
    owner, name, *rest = [unquote(step) for step in urlsplit(link.url).path.split("/") if step]
    return f"{owner}/{name}", rest[1:]


def _on_branch(steps: Sequence[str], listed: Callable[[str], T]) -> tuple[T, str, str]:
    """The listing, the branch and the folder. An address does not show where a branch's name ends."""
    for length in range(1, min(len(steps), _MOST_BRANCH_STEPS) + 1):
        branch = "/".join(steps[:length])
        try:
            return listed(branch), branch, "".join(f"{step}/" for step in steps[length:])
        except NoSuchFile as error:
            missing = error
    raise missing


def hub_files(model: HubModel, downloader: Downloader) -> dict[str, RemoteFile]:
    """By path, all at one commit, so that a model and its external data belong together."""
    what = f"the Hugging Face repository {quoted(model.id)}"
    id, revision = quote(model.id), quote(model.revision, safe="")
    place = id if id.count("/") > 1 else f"models/{id}"
    try:
        listing = _listing(
            f"https://huggingface.co/api/{place}/revision/{revision}?blobs=true", what, downloader
        )
    except (Forbidden, NoSuchFile):
        raise NoSuchFile(f"{what} is private, gated or gone") from None
    base = f"https://huggingface.co/{id}/resolve/{quote(listing.sha, safe='') or revision}/"
    return {
        file.rfilename: RemoteFile(base + quote(file.rfilename), file.rfilename, file.size)
        for file in listing.siblings
    }


def _repository(link: Link, report: Report, downloader: Downloader, left_out: LeftOut) -> list[RemoteFile]:
    owner, name, *rest = [step for step in urlsplit(link.url).path.split("/") if step]
    repository, what = f"{owner}/{name.removesuffix('.git')}", described(link)
    steps = [unquote(step) for step in rest[1:]] or ["HEAD"]

    def tree(revision: str) -> _Listing:
        url = f"https://api.github.com/repos/{repository}/git/trees/{quote(revision, safe='')}?recursive=1"
        return _listing(url, what, downloader)

    try:
        listing, revision, folder = _on_branch(steps, tree)
    except OurLimit as limit:
        # GitHub lists files for strangers 60 times an hour, but serves them without such a limit.
        if not report.named_files:
            raise
        left_out(f"only {quoted(report.named_files[0])} was looked for, since {limit}")
        revision, folder = steps[0], "".join(f"{step}/" for step in steps[1:])
        listing = _Listing(tree=[_ListedFile(path=folder + report.named_files[0])])
    if listing.truncated:
        left_out(f"GitHub lists at most 100,000 files, and {what} has more")
    paths = [entry.path for entry in listing.tree if entry.type == "blob" and entry.path.startswith(folder)]
    candidates = [] if report.scripts else paths
    try:
        models = choice.models_among(paths, report.named_files, None, what, left_out)
    except FetchError as reason:
        if not (chosen := choice.scripts_among(candidates, False, left_out)):
            raise
        if isinstance(reason, choice.TooManyModels):
            left_out(str(reason))
    else:
        chosen = models + choice.inputs_beside(paths, models, left_out)
        chosen += choice.scripts_among(candidates, True, left_out)
    base = f"https://raw.githubusercontent.com/{repository}/{quote(revision)}/"
    return [RemoteFile(base + quote(path), path) for path in chosen]


def _gist(link: Link, downloader: Downloader, left_out: LeftOut) -> list[RemoteFile]:
    path = urlsplit(link.url).path.rstrip("/").removesuffix(".git")
    id = re.search(r"/([0-9a-f]{5,40})(/|$)", path)
    if not id:
        raise FetchError("the link is not to one gist")
    try:
        files = _listing(f"https://api.github.com/gists/{id[1]}", "the gist", downloader).files
    except OurLimit as limit:
        left_out(f"only the gist's first file was fetched, since {limit}")
        return [RemoteFile(f"https://gist.githubusercontent.com{path}/raw", "")]
    names = choice.first(list(files), _MOST_IN_FOLDER, "files of a gist", left_out)
    return [RemoteFile(files[name].raw_url, name, files[name].size) for name in names]


def _drive(link: Link, downloader: Downloader) -> list[RemoteFile]:
    parts = urlsplit(link.url)
    query = dict(parse_qsl(parts.query))
    in_path = re.search(r"/(?:d|folders|drive)/([\w-]{10,})", parts.path)
    id = in_path[1] if in_path else query.get("id")
    if not id:
        raise FetchError("the Drive link is not to a file")
    files: Sequence[tuple[str, str]] = [(id, link.saved_as or link.name or "")]
    if "/folders/" in parts.path:
        view = "https://drive.google.com/embeddedfolderview?" + urlencode({"id": id})
        page = _page(downloader.get(view, described(link)))
        files = re.findall(
            r'/file/d/([\w-]+)/(?:(?!/file/d/).){0,4000}?flip-entry-title">([^<]{1,200})<', page, re.S
        )
        if not 0 < len(files) <= _MOST_IN_FOLDER:
            count = (
                f"{len(files)} files, more than the {_MOST_IN_FOLDER} that are fetched"
                if files
                else "no files"
            )
            raise FetchError(f"the Drive folder shows {count}, so a link to the model itself is needed")
    key = {"resourcekey": query["resourcekey"]} if "resourcekey" in query else {}
    return [
        RemoteFile(_DRIVE + urlencode({"id": id, "export": "download", **key}), html.unescape(name))
        for id, name in files
    ]


def _confirmed(page: str) -> str:
    """Where Drive's warning about a large file leads. Its other pages are refusals."""
    fields = re.findall(r'<input type="hidden" name="(\w{1,40})" value="([^"]{0,200})"', page)
    if "confirm" in dict(fields):
        return _DRIVE + urlencode([(name, html.unescape(value)) for name, value in fields])
    if re.search(r"Quota exceeded|Too many users", page):
        raise FetchError("the Drive link has used up its download quota")
    raise Forbidden("the Drive link needs a sign-in")


def _page(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(1 << 20)


def _listing(url: str, what: str, downloader: Downloader) -> _Listing:
    with downloader.get(url, what).open("rb") as file:
        try:
            return msgspec.json.decode(file.read(_MOST_LISTING_BYTES), type=_Listing)
        except (msgspec.DecodeError, RecursionError):
            raise OurLimit(f"the list of files in {what} could not be read") from None
