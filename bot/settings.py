"""The operator's settings: `WHICHOP_*` variables, over the file that `whichop setup` wrote."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from workers.fleet.settings import FleetSettings, fleet_settings

FILE_NAME = "settings.env"
_SQLITE_NAME = "whichop.sqlite"
MIB = 1 << 20


class BadSetting(ValueError):
    """The message names the variable and what it should hold."""


def _positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not 0 < number < math.inf:
        raise ValueError("a positive number")
    return number


def _switch(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("true or false")
    return text.lower() in ("1", "true", "yes", "on")


def web_address(text: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text.rstrip("/")
    raise ValueError("an address that starts with https:// or http://")


def _database(text: str) -> str:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    with suppress(ArgumentError, ValueError):
        address = make_url(text)
        known = address.drivername in ("postgres", "postgresql", "postgresql+psycopg", "sqlite")
        if known and "@" not in (address.host or ""):
            return text
    raise ValueError("like postgresql://USER:PASSWORD@HOST/NAME, with signs in a password percent-encoded")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.lower().replace(",", " ").split())


def _setting(parse: Callable[[str], object], default: object, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"parse": parse})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field but `fleet` is read from `WHICHOP_` and its name in capitals."""

    fleet: FleetSettings
    github_app_id: str = _setting(str, "")
    github_private_key_file: str = _setting(os.path.expanduser, "")
    webhook_secret: str = _setting(str, "", secret=True)
    github_api_url: str = _setting(web_address, "https://api.github.com")
    # Where people reach `serve`. Without it comments link no page.
    public_url: str = _setting(web_address, "")
    database_url: str = _setting(_database, "", secret=True)

    # The users and organizations that are served. Empty: all that install the App.
    accounts: frozenset[str] = _setting(_names, frozenset())
    shadow: bool = _setting(_switch, False)
    # Whether releases are searched unasked, which installs up to a dozen of them for a report.
    bisect: bool = _setting(_switch, True)

    # Per 24 hours. A reporter who edits a script until it runs needs about ten runs, and the
    # busiest ML repositories get about fifty issues a day.
    person_daily_runs: float = _setting(_positive, 20)
    person_daily_mib: float = _setting(_positive, 8 * 1024)
    person_daily_minutes: float = _setting(_positive, 120)
    repository_daily_runs: float = _setting(_positive, 200)
    repository_daily_mib: float = _setting(_positive, 64 * 1024)
    repository_daily_minutes: float = _setting(_positive, 720)
    # What is downloaded without a maintainer's word: enough for BERT-base in float32 (440 MB).
    unasked_mib: float = _setting(_positive, 512)
    # A finished job's original files are kept up to this size, so that 1,000 cases fit the quota.
    kept_mib: float = _setting(_positive, 64)

    # How long an order may wait for its pool. It covers a burst of reports, or a night's outage.
    queue_seconds: float = _setting(_positive, 12 * 3600)
    # The budget of one investigation.
    investigation_seconds: float = _setting(_positive, 900)
    # The wait after a refusal that names no time: a minute, GitHub's documentation says.
    github_wait_seconds: float = _setting(_positive, 60)

    @property
    def data_dir(self) -> Path:
        return self.fleet.data_dir

    @property
    def database(self) -> str:
        """The address to give SQLAlchemy."""
        if not self.database_url:
            return f"sqlite:///{self.data_dir / _SQLITE_NAME}"
        scheme, _, rest = self.database_url.partition("://")
        return f"postgresql+psycopg://{rest}" if scheme in ("postgres", "postgresql") else self.database_url

    @property
    def has_database(self) -> bool:
        """A runner's machine has none, and must not be left with an empty one."""
        return bool(self.database_url) or (self.data_dir / _SQLITE_NAME).exists()

    def serves(self, account: str) -> bool:
        return not self.accounts or account.lower() in self.accounts

    def private_key(self) -> str:
        if not self.github_private_key_file:
            raise BadSetting("WHICHOP_GITHUB_PRIVATE_KEY_FILE is not set: run `whichop setup`")
        try:
            return Path(self.github_private_key_file).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise BadSetting(f"WHICHOP_GITHUB_PRIVATE_KEY_FILE cannot be read: {error}") from None

    def require_app(self) -> None:
        """Raise BadSetting unless these settings can act as a GitHub App."""
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        needed = ("github_app_id", "github_private_key_file", "webhook_secret")
        if missing := [variable(name) for name in needed if not getattr(self, name)]:
            raise BadSetting(f"not set: {', '.join(missing)}. `whichop setup` creates the App and sets them")
        key = self.private_key().encode()
        try:
            load_pem_private_key(key, password=None)
        except (ValueError, TypeError):
            raise BadSetting("WHICHOP_GITHUB_PRIVATE_KEY_FILE is not the App's private key (.pem)") from None


def variable(name: str) -> str:
    return f"WHICHOP_{name.upper()}"


def read_file(path: Path) -> dict[str, str]:
    """The `NAME=value` lines of a settings file, which may be missing."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError) as error:
        raise BadSetting(f"{path} cannot be read: {error}") from None
    values = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        name, equals, value = (part.strip() for part in line.removeprefix("export ").partition("="))
        if not equals:
            raise BadSetting(f"{path}, line {number}: expected NAME=value")
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        values[name] = value[1:-1] if quoted else value
    return values


def load(environment: Mapping[str, str] = os.environ) -> Settings:
    """Raises ValueError for a value that cannot be read."""
    saved = read_file(fleet_settings(environment).data_dir / FILE_NAME)
    variables = saved | {name: value for name, value in environment.items() if value.strip()}
    values = {}
    for setting in fields(Settings):
        name = variable(setting.name)
        text = variables.get(name, "").strip()
        if text and "parse" in setting.metadata:
            try:
                values[setting.name] = setting.metadata["parse"](text)
            except ValueError as expected:
                given = f", not {text!r}" if setting.repr else ""
                raise BadSetting(f"{name} must be {expected}{given}") from None
    return Settings(fleet=fleet_settings(variables), **values)
