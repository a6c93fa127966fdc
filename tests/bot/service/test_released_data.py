"""A data folder that the first release wrote opens whole. `served.json` is what it served from there."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bot import cli
from bot.digest.news import news
from bot.service import results
from bot.service.digest import stored
from bot.service.store.database import migrate
from bot.service.store.tables import Base, Case, Job, Repository

RELEASED = Path(__file__).parent / "released" / "finished"
SERVED = json.loads((RELEASED / "served.json").read_text())


@pytest.fixture
def sqlite(tmp_path):
    """Takes the place of the empty database that `inline` starts from."""
    path = tmp_path / "released.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((RELEASED / "whichop.sql").read_text())
    migrate(f"sqlite:///{path}")
    shutil.copytree(RELEASED / "files", tmp_path / "files")
    return path


def field_names(value, prefix=""):
    if isinstance(value, list):
        return {name for item in value for name in field_names(item, prefix)}
    if isinstance(value, dict):
        inner = (field_names(item, f"{prefix}{key}.") for key, item in value.items())
        return {prefix + key for key in value}.union(*inner)
    return set()


def test_every_row_is_read_and_the_cases_are_listed_with_their_comments(inline, monkeypatch, capsys):
    counts = {table.class_: len(inline.rows(table.class_)) for table in Base.registry.mappers}
    assert counts[Case] == counts[Job] == len(SERVED)
    for name, value in inline.variables.items():
        monkeypatch.setenv(name, value)
    assert cli.main(["cases"]) == 0
    assert capsys.readouterr().out == (RELEASED / "cases.tsv").read_text()
    openings = ("Reproduced on TVM 0.26.0", "Could not reproduce", "`mixed`", "model")
    for issue, words in zip(SERVED, openings, strict=True):
        assert cli.main(["cases", issue]) == 0
        assert words in capsys.readouterr().out


def test_each_page_result_and_download_is_served_and_each_comment_can_be_written_again(inline):
    with inline.service.session() as session:
        for row in inline.rows(Job):
            job = session.get(Job, row.id)
            before, page = SERVED[f"{job.case.repository.full_name}#{job.case.number}"], f"/runs/{job.page}"
            assert job.case.title in inline.web.get(page).text
            now = inline.web.get(f"{page}/result.json").json()
            assert now["verdict"] == before["result"]["verdict"]
            assert field_names(before["result"]) <= field_names(now)
            for name, digest in before["downloads"].items():
                assert hashlib.sha256(inline.web.get(f"{page}/{name}").content).hexdigest() == digest
            comment = results.comment_of(inline.service.settings, session, job, results.result_of(job))
            assert page in comment


def test_the_digest_finds_the_fix_in_the_stored_runs(inline):
    [repository] = inline.rows(Repository)
    with inline.service.session() as session:
        entries, reports = stored.read(session, repository.id, since=0)
    found = news([entry.stored for entry in entries], reports)
    assert [(fix.case.number, fix.before, fix.after) for fix in found.fixes] == [(1, "0.26.0", "0.27.0")]
    assert found.fixes[0].case.models == ("minimal", "original")
    assert (len(found.reports), found.regressions, found.not_run) == (4, (), ())
