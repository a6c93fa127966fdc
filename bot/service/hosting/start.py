"""What `serve`, `worker` and `status` check before they begin, each failure as one clear sentence."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import redis

from bot.errors import BadInput
from bot.settings import FILE_NAME, Settings, load, read_file
from workers.fleet import Fleet, this_fleet
from workers.fleet.logs import redact


@contextmanager
def refusing() -> Iterator[None]:
    """For code that raises ValueError for a bad setting, or OSError for a folder that it cannot use."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise BadInput(redact(str(error))) from None


def adopt_settings() -> Settings:
    """Loads them, and puts those from the settings file in the environment, where children find them."""
    with refusing():
        settings = load()
        for name, value in read_file(settings.data_dir / FILE_NAME).items():
            if not os.environ.get(name, "").strip():
                os.environ[name] = value
    os.environ["WHICHOP_DATA_DIR"] = str(settings.data_dir)
    return settings


def open_bot() -> Settings:
    """Settings that can act as the App, with its database brought up to date."""
    from sqlalchemy.exc import SQLAlchemyError

    from bot.fetch.policy import operator_policy
    from bot.service.store.database import migrate

    settings = adopt_settings()
    with refusing():
        settings.require_app()
        operator_policy()
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            migrate(settings.database)
        except (SQLAlchemyError, ImportError) as error:
            cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
            raise ValueError(f"the database cannot be used (WHICHOP_DATABASE_URL): {cause}") from None
    return settings


def join() -> Fleet:
    """The fleet, once its Redis has answered. Later outages are waited out; at start one is a mistake."""
    with refusing():
        fleet = this_fleet()
        address = urlsplit(fleet.broker).netloc.rpartition("@")[2]
        try:
            fleet.redis.ping()
        except (redis.RedisError, TypeError) as error:  # TypeError: an unknown option in the address
            raise ValueError(f"Redis at {address} cannot be used (WHICHOP_BROKER_URL): {error}") from None
    return fleet
