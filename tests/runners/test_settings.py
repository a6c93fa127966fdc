"""The one declaration of settings: what it accepts, and what it says."""

from dataclasses import fields
from pathlib import Path

import pytest

from runners.errors import BadSetting
from runners.settings import AppSettings, FleetSettings, local_settings, read_settings, variable
from runners.variables import HIDDEN, for_runners

DECLARED = {variable(one.name): one for one in fields(AppSettings)}


def read(name, text):
    return getattr(read_settings(AppSettings, {variable(name): text}), name)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        *(("lease_seconds", text, 0.5) for text in (".5", "+0.5", " 5e-1 ", "00.50")),
        ("kept_mib", "1_000", 1000),
        ("kept_mib", " ", 64),
        *(("shadow", text, True) for text in ("1", "TRUE", "Yes", "on")),
        *(("bisect", text, False) for text in ("0", "False", "no", "OFF")),
        ("debug", "please", True),
        ("accounts", "Acme, other third", ("acme", "other", "third")),
        ("script_packages", "", ()),
        ("backends", "", None),
        ("backends", "none", ()),
        ("gpu", "Software", "software"),
        ("public_url", "https://bot.example.org/", "https://bot.example.org"),
        ("files_url", "~/files", "~/files"),
        ("cache_dir", "~/a/../b", Path.home().resolve() / "b"),
    ],
)
def test_spellings(name, text, value):
    assert read(name, text) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("cache_gib", text) for text in ("0", "-1", "inf", "nan", "5GB")),
        *(("shadow", text) for text in ("maybe", "2")),
        *(("gpu", text) for text in ("first", "-1")),
        *(("public_url", text) for text in ("bot.example.org", "https:///path", "http://host:port")),
    ],
)
def test_a_wrong_value_is_named_and_quoted(name, text):
    with pytest.raises(BadSetting, match=f"^{variable(name)} must be .*, not '{text}'$"):
        read(name, text)


@pytest.mark.parametrize("name", ["broker_url", "files_url", "database_url"])
@pytest.mark.parametrize(
    "text", ["ftp://me:hunter22@host", "redis://me:hunter22/0", "postgres://me:hunter22@a@b/"]
)
def test_a_secret_is_never_repeated(name, text):
    with pytest.raises(BadSetting, match=variable(name)) as caught:
        read(name, text)
    assert "hunter22" not in str(caught.value)


def test_a_runner_is_given_none_of_the_apps_credentials():
    names = ("github_app_id", "github_private_key_file", "webhook_secret")
    variables = {variable(name): "hunter22" for name in names} | {"WHICHOP_DATABASE_URL": "sqlite:///x"}
    secret = {name for name, one in DECLARED.items() if not one.repr}
    assert secret - {variable(one.name) for one in fields(FleetSettings)} <= set(variables)
    assert for_runners(variables).keys() == {HIDDEN}
    assert "hunter22" not in repr(read_settings(FleetSettings, variables))


def test_a_mistake_in_the_services_settings_does_not_stop_a_local_run(monkeypatch):
    monkeypatch.setenv("WHICHOP_SHADOW", "maybe")
    monkeypatch.setenv("WHICHOP_TRIAL_SECONDS", "7")
    assert local_settings().trial_seconds == 7
