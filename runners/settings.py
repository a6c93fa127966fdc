"""Every `WHICHOP_*` setting. A field is read from `WHICHOP_` and its name in capitals.

A field with `repr=False` is secret: no message repeats its value.
"""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args
from urllib.parse import urlsplit

import msgspec

from runners.errors import BadSetting

MIB, GIB = 1 << 20, 1 << 30
DAY = 24 * 3600
_ENCODED = "with special characters in a password percent-encoded"
_SWITCHES = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def _must(rule: str, clean: Callable[[str], object] = str, **bounds: Any) -> msgspec.Meta:
    """`clean` takes the spellings that msgspec does not, such as `.5`, `yes` and `a,b`."""
    return msgspec.Meta(description=rule, extra={"clean": clean}, **bounds)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _address(schemes: tuple[str, ...], text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in schemes or parts.port == 0 or not (parts.hostname or parts.path):
        raise ValueError
    return text


def _web_address(text: str) -> str:
    if not urlsplit(text).hostname:
        raise ValueError
    return _address(("http", "https"), text).rstrip("/")


def _database(text: str) -> str:
    from sqlalchemy import make_url

    if "@" in (make_url(text).host or ""):
        raise ValueError
    return text


def _xdg(name: str, fallback: str) -> Path:
    return (Path(os.environ.get(name) or Path.home() / fallback) / "whichop").expanduser().resolve()


AnyText = Annotated[str, _must("be text")]
WordList = Annotated[tuple[str, ...], _must("be a list", lambda text: _words(text.lower()))]
PathList = Annotated[tuple[str, ...], _must("be a list of paths, quoted as in a shell", shlex.split)]
Positive = Annotated[float, _must("be a positive number", float, gt=0, le=sys.float_info.max)]
Switch = Annotated[bool, _must("be true or false", lambda text: _SWITCHES.get(text.lower(), text))]
AnyValue = Annotated[bool, _must("be set or not", bool)]
FileName = Annotated[str, _must("be a file", os.path.expanduser)]
FolderName = Annotated[Path, _must("be a folder", lambda text: Path(text).expanduser().resolve())]
GpuChoice = Annotated[str, _must("be a GPU's number or `software`", str.lower, pattern=r"^(\d+|software)$")]
BackendNames = Annotated[
    tuple[str, ...] | None, _must("be a list", lambda text: [one for one in _words(text) if one != "none"])
]
WebAddress = Annotated[str, _must("be an address that starts with https:// or http://", _web_address)]
BrokerAddress = Annotated[
    str,
    _must(f"look like rediss://:PASSWORD@HOST:6379/0, {_ENCODED}", partial(_address, ("redis", "rediss"))),
]
FilesAddress = Annotated[
    str,
    _must(
        f"look like s3://BUCKET/PREFIX or file:///FOLDER, {_ENCODED}", partial(_address, ("s3", "file", ""))
    ),
]
DatabaseAddress = Annotated[
    str,
    _must(
        f"be like postgresql://USER:PASSWORD@HOST/NAME, {_ENCODED}",
        _database,
        pattern=r"^(postgres|postgresql|postgresql\+psycopg|sqlite)://",
    ),
]


@dataclass(frozen=True, kw_only=True)
class LocalSettings:
    """What it takes to reproduce a report on one machine."""

    # Backends' environments and downloads.
    cache_dir: FolderName = field(default_factory=partial(_xdg, "XDG_CACHE_HOME", ".cache"))
    # All environments and their downloads: every release of onnxruntime and TVM, and a few with torch.
    cache_gib: Positive = 40
    # One environment. torch with CUDA takes 5.5 GB, and TensorRT as much again.
    environment_gib: Positive = 16
    # One sandbox's memory. A 2 GB model is held about four times over while it is loaded and optimized.
    sandbox_memory_gib: Positive = 12
    # Its scratch space: room to export such a model and to rewrite it.
    sandbox_disk_gib: Positive = 8
    # One call in a sandbox. TVM compiles a 600-node transformer in under a minute.
    trial_seconds: Positive = 600
    gpu: GpuChoice = "0"  # the one that is lent to sandboxes
    chromium: AnyText = ""  # the browser's program; by default it is looked for on PATH
    builds_file: FileName = ""  # names the operator's own builds; by default builds.toml in ~/.config/whichop
    newest: WordList = ()  # the newest releases that may be run, as NAME@VERSION
    script_packages: WordList = ("*",)  # patterns for the packages that a script may ask for
    cuda_torch: Switch = False  # takes torch from the index when the one in find-links will not do
    fetch_allow: WordList = ()  # hosts and networks that may be reached although they are not public
    # All of a report's links together: a 2 GB model in two precisions, with its inputs.
    fetch_max_gib: Positive = 5
    fetch_seconds: Positive = 1800  # for the same, at 3 MB/s
    # A report's archives together: such a model with its inputs, and a second copy to compare with.
    unpack_max_gib: Positive = 8
    github_api_url: WebAddress = "https://api.github.com"
    pass_variables: WordList = ()  # patterns for more variables that runners and steps are given
    hidden_paths: PathList = ()  # more files and folders that steps cannot see
    debug: AnyValue = False  # shows the traceback of whichop's own faults


@dataclass(frozen=True, kw_only=True)
class FleetSettings(LocalSettings):
    """What every member of a fleet is told. None of it opens GitHub or the database."""

    # The settings file, the App's key, SQLite, Redis and stored files.
    data_dir: FolderName = field(default_factory=partial(_xdg, "XDG_DATA_HOME", ".local/share"))
    broker_url: BrokerAddress = field(default="", repr=False)  # by default `serve` starts its own Redis
    files_url: FilesAddress = field(default="", repr=False)  # by default a folder in `data_dir`
    backends: BackendNames = None  # that a worker proves at start; by default all of its pools'
    # A worker that is silent this long is dead. It outlasts a Redis restart or a machine that swaps.
    lease_seconds: Positive = 30
    # Between sweeps. One reads only open work, so they can be frequent.
    sweep_seconds: Positive = 10
    # All stored files: some thousands of ordinary reports, or twenty of the largest.
    files_quota_gib: Positive = 100
    # When stored files are deleted. Most issues are answered or abandoned within a quarter.
    files_expiry_days: Positive = 90
    # Left free for the database and Redis, which must be able to write for anything to recover.
    disk_floor_gib: Positive = 1

    @property
    def floor(self) -> int:
        return int(self.disk_floor_gib * GIB)

    @property
    def beat_seconds(self) -> float:
        """Between heartbeats. It is also how long a stop takes to be noticed."""
        return min(2, self.lease_seconds / 5)


@dataclass(frozen=True, kw_only=True)
class AppSettings(FleetSettings):
    """What only the listener and the bot's worker read."""

    # `whichop setup` gets these three from GitHub.
    github_app_id: AnyText = ""
    github_private_key_file: FileName = ""
    webhook_secret: AnyText = field(default="", repr=False)
    public_url: WebAddress = ""  # where people reach `serve`; without it comments link no page
    database_url: DatabaseAddress = field(default="", repr=False)  # by default SQLite in `data_dir`
    accounts: WordList = ()  # the users and organizations that are served; by default all
    shadow: Switch = False  # runs everything and posts nothing
    bisect: Switch = True  # searches releases unasked, which installs up to a dozen of them for a report
    action_pools: WordList = ("cpu", "browser", "macos-arm")  # that the Action has runners for

    # Per 24 hours. A reporter who edits a script until it runs needs about ten runs, and the
    # busiest ML repositories get about fifty issues a day.
    person_daily_runs: Positive = 20
    person_daily_mib: Positive = 8 * 1024
    person_daily_minutes: Positive = 120
    repository_daily_runs: Positive = 200
    repository_daily_mib: Positive = 64 * 1024
    repository_daily_minutes: Positive = 720
    # What is downloaded without a maintainer's command: enough for BERT-base in float32 (440 MB).
    unasked_mib: Positive = 512
    # A finished job's original files are kept up to this size, so that 1,000 cases fit the quota.
    kept_mib: Positive = 64

    # How long an order may wait for its pool. It covers a burst of reports, or a night's outage.
    queue_seconds: Positive = 12 * 3600
    investigation_seconds: Positive = 900  # the budget of one investigation
    # Before a run that met a passing fault is first tried again.
    retry_seconds: Positive = 10
    # The wait after a refusal that names no time: a minute, GitHub's documentation says.
    github_wait_seconds: Positive = 60


Group = TypeVar("Group", bound=LocalSettings)


def variable(name: str) -> str:
    return f"WHICHOP_{name.upper()}"


def parse(kind: Any, name: str, text: str, secret: bool = False) -> Any:
    """One value of one of the types above. Raises BadSetting."""
    meta = get_args(kind)[1]
    try:
        return msgspec.convert(meta.extra["clean"](text.strip()), kind, strict=False)
    except Exception:  # Whatever a parser says may quote the secret.
        given = "" if secret else f", not {text.strip()!r}"
        raise BadSetting(f"{name} must {meta.description}{given}") from None


def read_settings(group: type[Group], variables: Mapping[str, str] = os.environ) -> Group:
    """A blank variable counts as not set, except that a blank list is an empty one. Raises BadSetting."""
    values = {}
    for setting in fields(group):
        name = variable(setting.name)
        if name in variables and (variables[name].strip() or setting.type is WordList):
            values[setting.name] = parse(setting.type, name, variables[name], secret=not setting.repr)
    return group(**values)


def local_settings() -> LocalSettings:
    return read_settings(LocalSettings)
