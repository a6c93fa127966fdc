"""`whichop setup`, from the command to settings that can act as the App."""

import json
import os
import subprocess

import httpx
import pytest

from bot import cli
from bot.github.addresses import web_url
from bot.github.client import App
from bot.settings import load
from tests.support.github import FakeGitHub
from tests.support.pages import browser_page
from tests.support.service import whichop

URL = "https://whichop.example.org"


@pytest.fixture
def github(tmp_path, monkeypatch):
    """An Enterprise Server, whose API is under /api/v3."""
    for name in [name for name in os.environ if name.startswith("WHICHOP_")]:
        monkeypatch.delenv(name)
    with FakeGitHub(tmp_path, prefix="/api/v3") as server:
        monkeypatch.setenv("WHICHOP_DATA_DIR", str(tmp_path / "data folder"))
        monkeypatch.setenv("WHICHOP_GITHUB_API_URL", server.url)
        server.manifest_codes["good"] = {}
        yield server


def saved():
    return load({"WHICHOP_DATA_DIR": os.environ["WHICHOP_DATA_DIR"]})


def test_one_click_in_a_browser_creates_an_app_that_can_comment(github):
    command = whichop(
        "setup", "--url", f"{URL}/", "--organization", "acme", "--api-url", github.url, "--shadow"
    )
    with browser_page() as page, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as setup:
        try:
            address = next(line.strip() for line in setup.stdout if "http://" in line)
            wrong_state = address.replace("/?state=", "/created?code=good&state=x")
            assert httpx.get(wrong_state, trust_env=False).status_code == 403
            page.goto(address)
            page.get_by_role("button", name="Continue on GitHub").click()
            install = page.get_by_role("link", name="install the App").get_attribute("href")
            assert install.endswith("/installations/new") and install in setup.stdout.read()
            assert setup.wait() == 0
        finally:
            setup.kill()

    ((path, manifest),) = github.manifests
    assert path == "/organizations/acme/settings/apps/new" and "good" in github.manifest_codes
    assert manifest["hook_attributes"]["url"] == f"{URL}/webhook" and manifest["public"] is False
    assert manifest["default_permissions"] == {"issues": "write", "contents": "read", "metadata": "read"}

    settings = saved()
    settings.require_app()
    assert (settings.webhook_secret, settings.public_url, settings.shadow) == (github.secret, URL, True)
    assert not any(path.stat().st_mode & 0o077 for path in (settings.data_dir, *settings.data_dir.iterdir()))
    issue = github.repository("acme/runtime").add("")
    App(settings).repository(issue.repository.installation, "acme/runtime").create_comment(1, "Hello")
    assert issue.bot_comments == ["Hello"]


def test_a_pasted_address_finishes_it_and_an_app_is_replaced_only_on_request(github, capsys):
    assert cli.main(["setup", "--url", URL, "--code", "http://127.0.0.1:1/created?code=good&state=x"]) == 0
    with (saved().data_dir / "settings.env").open("a") as file:
        file.write("# Who is served\nWHICHOP_ACCOUNTS=acme\n")
    github.manifest_codes["second"] = {}
    assert cli.main(["setup", "--code", "second"]) == 2 and "--replace" in capsys.readouterr().err
    assert cli.main(["setup", "--code", "second", "--replace"]) == 0
    assert saved().accounts == ("acme",) and saved().public_url == URL


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "pass --url"),
        (["--url", "whichop.example.org"], "--url must be an address"),
        (["--url", "https://[x"], "--url must be an address"),
        (["--url", URL, "--api-url", "ghe"], "--api-url must be an address"),
        (["--url", URL, "--code", "spent"], "works once"),
        (["--url", URL, "--code", "http://[cut?code=short"], "works once"),
        (["--url", URL, "--port", "99999"], "port 99999 cannot be used"),
        (["--check", "missing.yml"], "cannot be read"),
    ],
)
def test_a_mistake_gets_one_line_and_saves_nothing(github, capsys, words, cause):
    assert cli.main(["setup", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not saved().github_app_id


def test_the_manifest_can_be_read_first(github, capsys):
    assert cli.main(["setup", "--url", f"{URL}/webhook", "--manifest", "--public", "--name", "Ours"]) == 0
    manifest = json.loads(capsys.readouterr().out)
    assert (manifest["name"], manifest["url"], manifest["public"]) == ("Ours", URL, True)
    assert github.requests == []


def test_a_configuration_file_can_be_checked(tmp_path, capsys):
    file = tmp_path / "whichop.yml"
    for text, status, said in (("shadow: true", 0, "no mistakes"), ("\nshadw: true", 1, "line 2")):
        file.write_text(text)
        assert cli.main(["setup", "--check", str(file)]) == status and said in capsys.readouterr().out


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.example.org/api/v3", "https://api.example.org"),
    ],
)
def test_githubs_pages_are_found_from_its_api(api, web):
    assert web_url(api) == web
