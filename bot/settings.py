"""The App's settings: the environment over the file that `whichop setup` wrote, and what they point at."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from runners.errors import BadSetting
from runners.settings import AppSettings, FleetSettings, read_settings, variable

FILE_NAME = "settings.env"
_SQLITE_NAME = "whichop.sqlite"


class Settings(AppSettings):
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
    """Raises BadSetting."""
    saved = read_file(read_settings(FleetSettings, environment).data_dir / FILE_NAME)
    return read_settings(Settings, saved | {name: text for name, text in environment.items() if text.strip()})
