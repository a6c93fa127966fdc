"""A job that the first release left half finished."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config

from bot.service.store.database import MIGRATIONS, connect, migrate
from bot.service.store.tables import Job, OrderRecord
from tests.support.inline_service import report


@pytest.fixture
def sqlite(tmp_path):
    """The rows are written into that release's tables, and then migrated."""
    path = tmp_path / "released.sqlite"
    engine = connect(f"sqlite:///{path}")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "first")
    engine.dispose()
    with closing(sqlite3.connect(path)) as database:
        database.executescript((Path(__file__).parent / "released" / "half-finished.sql").read_text())
    migrate(f"sqlite:///{path}")
    return path


def test_it_is_finished_without_running_anything_twice(inline, repository):
    issue = repository.add(report())
    inline.change(Job, created_at=time.time())
    inline.change(OrderRecord, OrderRecord.open, placed_at=time.time(), sent_at=time.time())

    inline.recover()

    [job] = inline.rows(Job)
    assert job.finished_at and job.verdict == "reproduced"
    assert [order.purpose for order in inline.rows(OrderRecord)] == ["prepare", "investigate", "investigate"]
    assert "`second.onnx`" in issue.bot_comments[0]
    assert "PRelu" in inline.web.get(f"/runs/{job.page}").text
