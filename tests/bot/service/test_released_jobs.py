"""A job that the first release left half finished."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from bot.service.store.tables import Job, OrderRecord
from tests.support.inline_service import report


def test_it_is_finished_without_running_anything_twice(inline, repository, tmp_path):
    issue = repository.add(report())
    with closing(sqlite3.connect(tmp_path / "whichop.sqlite")) as database:
        database.executescript((Path(__file__).parent / "released" / "half-finished.sql").read_text())
    inline.change(Job, created_at=time.time())
    inline.change(OrderRecord, OrderRecord.open, placed_at=time.time(), sent_at=time.time())

    inline.recover()

    [job] = inline.rows(Job)
    assert job.finished_at and job.verdict == "reproduced"
    assert [order.purpose for order in inline.rows(OrderRecord)] == ["prepare", "investigate", "investigate"]
    assert "`second.onnx`" in issue.bot_comments[0]
    assert "PRelu" in inline.web.get(f"/runs/{job.page}").text
