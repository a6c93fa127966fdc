"""Opens SQLite or PostgreSQL, and brings its tables up to date."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sqlalchemy import Engine, create_engine, event, make_url

from bot.service.store import turns
from bot.service.store.locks import hold

MIGRATIONS = Path(__file__).parent / "migrations"

_PRAGMAS = (
    f"busy_timeout = {turns.PATIENCE_SECONDS * 1000}",
    # Readers never wait for a writer.
    "journal_mode = WAL",
    # A delivery that was answered with 202 survives a power cut.
    "synchronous = FULL",
    "foreign_keys = ON",
    # What is forgotten is overwritten.
    "secure_delete = ON",
)


def _prepare_sqlite(connection: Any, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def connect(url: str) -> Engine:
    """Nothing is contacted yet."""
    address = make_url(url)
    # Threads bound the connections: each holds one for its session and one for each lock.
    # Errors leave out their parameters, which hold what people wrote.
    options: dict[str, Any] = {"pool_size": 10, "max_overflow": -1, "hide_parameters": True}
    if address.get_backend_name() != "sqlite":
        return create_engine(address, pool_pre_ping=True, connect_args={"connect_timeout": 5}, **options)
    Path(address.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = create_engine(address, connect_args={"factory": turns.TurnTaking}, **options)
    event.listen(engine, "before_cursor_execute", turns.before_execute)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def migrate(url: str) -> None:
    """Safe when several machines start at once, and when one is killed half-way."""
    from alembic import command
    from alembic.config import Config

    engine = connect(url)
    try:
        with hold(engine, "migration"), engine.begin() as connection:
            if engine.dialect.name == "sqlite":
                # Python's driver begins no transaction for a change of schema.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
    finally:
        engine.dispose()
