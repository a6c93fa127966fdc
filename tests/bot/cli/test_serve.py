"""What `serve`, `worker`, `status` and `cases` say to a wrong setting."""

import os
import signal
from unittest.mock import patch

import pytest

from bot import cli
from bot.settings import load
from tests.support.github import FakeGitHub
from tests.support.service import own_variables
from workers.fleet import this_fleet


@pytest.fixture
def variables(tmp_path, monkeypatch):
    """The environment, with an App's settings in it. These commands change it, and the process's logging."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for command in ("serve", "worker"):
        monkeypatch.setattr(f"bot.cli.{command}.start_logging", lambda *_: None)
    with FakeGitHub(tmp_path) as github, patch.dict(os.environ, own_variables(tmp_path), clear=True):
        os.environ.update(github.environment)
        yield os.environ
    this_fleet.cache_clear()


@pytest.mark.parametrize(
    ("command", "name", "value", "cause"),
    [
        ("serve", "WEBHOOK_SECRET", "", "not set: WHICHOP_WEBHOOK_SECRET"),
        ("serve", "GITHUB_PRIVATE_KEY_FILE", "/missing.pem", "cannot be read"),
        ("serve", "GITHUB_PRIVATE_KEY_FILE", __file__, "not the App's private key"),
        ("serve", "SHADOW", "maybe", "must be true or false"),
        ("serve", "PERSON_DAILY_RUNS", "-1", "must be a positive number"),
        ("serve", "FETCH_MAX_GIB", "5GB", "must be a positive number"),
        ("serve", "BACKENDS", "tvn", "unknown backend"),
        ("serve", "DATABASE_URL", "postgres://me:hunter22@127.0.0.1:9/db", "WHICHOP_DATABASE_URL"),
        ("serve", "DATABASE_URL", "hunter22", "WHICHOP_DATABASE_URL"),
        ("serve --port 0", "BROKER_URL", "redis://:hunter22@127.0.0.1:9", "Redis at 127.0.0.1:9"),
        ("worker --pool cpu", "BROKER_URL", "amqp://:hunter22@127.0.0.1", "must look like rediss://"),
        ("worker --pool cpu", "BROKER_URL", "", "WHICHOP_BROKER_URL is not set"),
        ("worker --pool cpu --pool bot", "BROKER_URL", "", "holds the GitHub key"),
        ("status", "BROKER_URL", "", "no `whichop serve` is running"),
        ("cases", "SHADOW", "", "has `whichop serve` run"),
        ("digest", "BROKER_URL", "", "no `whichop serve` is running"),
        ("status", "DATABASE_URL", "hunter22", "WHICHOP_DATABASE_URL"),
        ("cases", "DATABASE_URL", "mysql://me:hunter22@127.0.0.1:9/db", "WHICHOP_DATABASE_URL"),
        ("serve", "DATABASE_URL", "postgres://me:hunter22/db", "WHICHOP_DATABASE_URL"),
    ],
)
def test_one_line_names_the_cause(variables, capsys, command, name, value, cause):
    variables[f"WHICHOP_{name}"] = value
    assert cli.main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and "hunter22" not in line


def test_the_environment_wins_over_a_settings_file_saved_on_windows(tmp_path):
    text = '# Ours\r\nexport WHICHOP_ACCOUNTS = "Acme, other"\r\n'
    text += "WHICHOP_SHADOW=yes\r\nWHICHOP_LEASE_SECONDS=7\r\n"
    (tmp_path / "settings.env").write_text(text, encoding="utf-8-sig")
    settings = load({"WHICHOP_DATA_DIR": str(tmp_path), "WHICHOP_SHADOW": "off", "WHICHOP_ACCOUNTS": ""})
    assert (settings.accounts, settings.shadow, settings.lease_seconds) == (("acme", "other"), False, 7)
