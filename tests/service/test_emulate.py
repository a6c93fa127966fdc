"""The real service against `emulate`, a GitHub that others wrote."""

import json
import os

import httpx
import pytest

from tests.support import dilation, tools
from tests.support.github import FakeGitHub
from tests.support.github_objects import APP_ID, APP_SLUG, PERMISSIONS
from tests.support.inline_service import FEATURE_REQUEST
from tests.support.servers import Server, free_ports, succeeds
from tests.support.service import Service

PEOPLE = ("maintainer", "reporter", "stranger")
REPOSITORY = "maintainer/runtime"
ISSUES = f"/repos/{REPOSITORY}/issues"


def seed(ours):
    app = {
        "app_id": APP_ID,
        "slug": APP_SLUG,
        "name": APP_SLUG,
        "private_key": ours.key_file.read_text(),
        "permissions": PERMISSIONS,
        "events": ["issues", "issue_comment"],
        "webhook_url": ours.webhook_url,
        "webhook_secret": ours.secret,
        "installations": [{"installation_id": 100, "account": "maintainer", "repository_selection": "all"}],
    }
    repository = {"owner": "maintainer", "name": "runtime", "auto_init": True}
    return {
        "tokens": {login: {"login": login, "scopes": ["repo"]} for login in PEOPLE},
        "github": {"users": [{"login": login} for login in PEOPLE], "repos": [repository], "apps": [app]},
    }


@pytest.fixture
def running(tmp_path):
    """The service, and a function that calls the API as a person."""
    program = [tools.conda("nodejs=24") / "node", tools.npm("emulate@0.12.2") / "emulate/dist/index.js"]
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [*program, "start", "--service", "github", "--seed", "seed.json"]
    command += ["--host", "127.0.0.1", "--port", port, "--base-url", url]
    # Our own fake only lends its key and its secret.
    with FakeGitHub(tmp_path) as ours, httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        service = Service(ours, tmp_path, backends=(), variables={"WHICHOP_GITHUB_API_URL": url})
        (tmp_path / "seed.json").write_text(json.dumps(seed(ours)))

        def call(login, method, path, **body):
            answer = client.request(
                method, path, json=body or None, headers={"Authorization": f"token {login}"}
            )
            return answer.raise_for_status().json()

        def ready():
            return succeeds(lambda: call("reporter", "GET", "/user"), httpx.TransportError)

        with (
            Server(command, tmp_path / "emulate.log", ready, cwd=tmp_path, env={"PATH": os.defpath}),
            service,
        ):
            yield service, call
        assert ours.requests == []


def test_from_issue_to_comment_to_rerun(running):
    service, call = running

    def answers(number):
        comments = call("reporter", "GET", f"{ISSUES}/{number}/comments")
        return [comment for comment in comments if comment["user"]["login"] == f"{APP_SLUG}[bot]"]

    wish = call("reporter", "POST", ISSUES, title="A wish", body=FEATURE_REQUEST)["number"]
    bug = call("reporter", "POST", ISSUES, title="It fails", body=dilation.report(3))["number"]
    service.finish(REPOSITORY, bug)
    (first,) = answers(bug)
    assert dilation.answers(first["body"], 3)

    call("stranger", "POST", f"{ISSUES}/{bug}/comments", body="/whichop forget")
    service.wait_for(lambda: "triage rights" in answers(bug)[-1]["body"], "the refusal")
    call("maintainer", "POST", f"{ISSUES}/{bug}/comments", body="/whichop rerun")
    service.finish(REPOSITORY, bug, run=2)

    (last,) = answers(bug)
    assert last["id"] == first["id"] and "Run 2" in last["body"] and dilation.answers(last["body"], 3)
    assert answers(wish) == []
