"""The three commands against `emulate`, a GitHub that others wrote."""

import base64
import json
import os

import httpx
import pytest

from tests.support import dilation, tools
from tests.support.action import WORKFLOW, WorkflowRun
from tests.support.servers import Server, free_ports, succeeds

PEOPLE = {"maintainer": "maintainer", "reporter": "reporter", "stranger": "stranger", "job": WORKFLOW}
REPOSITORY = "maintainer/runtime"
SEED = {
    "tokens": {token: {"login": login, "scopes": ["repo"]} for token, login in PEOPLE.items()},
    "github": {
        "users": [{"login": login} for login in PEOPLE.values()],
        "repos": [{"owner": "maintainer", "name": "runtime", "auto_init": True}],
    },
}


class Tracker:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def call(self, token, method, path, **body):
        headers = {"Authorization": f"token {token}"}
        answer = self.client.request(method, f"/repos/{REPOSITORY}{path}", json=body or None, headers=headers)
        return answer.raise_for_status().content and answer.json()

    def start(self, name, **event):
        return WorkflowRun(self.folder, str(self.client.base_url), REPOSITORY, name, event, token="job")

    def open(self, body):
        issue = self.call("reporter", "POST", "/issues", title="The model fails", body=body)
        return issue, self.start("issues", action="opened", issue=issue, sender=issue["user"])

    def say(self, issue, token, body):
        comment = self.call(token, "POST", f"/issues/{issue['number']}/comments", body=body)
        return self.start("issue_comment", action="created", issue=issue, comment=comment)

    def answers(self, issue):
        comments = self.call("reporter", "GET", f"/issues/{issue['number']}/comments")
        return [one["body"].partition("\n")[2] for one in comments if one["user"]["login"] == WORKFLOW]


@pytest.fixture
def tracker(tmp_path):
    program = [tools.conda("nodejs=24") / "node", tools.npm("emulate@0.12.2") / "emulate/dist/index.js"]
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [*program, "start", "--service", "github", "--seed", "seed.json"]
    command += ["--host", "127.0.0.1", "--port", port, "--base-url", url]
    (tmp_path / "seed.json").write_text(json.dumps(SEED))
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        tracker = Tracker(client, tmp_path)

        def ready():
            return succeeds(lambda: tracker.call("reporter", "GET", ""), httpx.TransportError)

        with Server(command, tmp_path / "emulate.log", ready, cwd=tmp_path, env={"PATH": os.defpath}):
            yield tracker


def test_from_an_issue_to_the_digest(tracker):
    wish, run = tracker.open(
        "### Describe the feature request\n\nIt would be great if TVM could import TFLite."
    )
    run.finish()
    assert tracker.answers(wish) == []

    issue, run = tracker.open(dilation.report(3))
    run.finish()
    (first,) = tracker.answers(issue)
    assert dilation.answers(first, 3)

    tracker.say(issue, "stranger", "/whichop forget").finish()
    kept, refusal = tracker.answers(issue)
    assert kept == first and "triage rights" in refusal

    tracker.say(issue, "maintainer", "/whichop rerun").plan().post()
    (lost,) = tracker.answers(issue)
    assert "the CPU job failed or ran out of time" in lost and "Run 2" in lost

    run = tracker.say(issue, "reporter", "/whichop rerun").plan().run()
    record = run.shared / f"results/cpu/{issue['number']}.json"
    record.write_text(record.read_text().replace('"version":"1.32.0","evidence"', '"version":1,"evidence"'))
    run.post()
    (forged,) = tracker.answers(issue)
    assert "Reproduced" not in forged and "Run 3" in forged

    older = tracker.say(issue, "reporter", "/whichop rerun").plan()
    tracker.say(issue, "reporter", "/whichop rerun").finish()
    older.post()
    (last,) = tracker.answers(issue)
    assert dilation.answers(last, 3) and "Run 4" in last

    content = base64.b64encode(b"digest: true").decode()
    tracker.call("maintainer", "PUT", "/contents/.github/whichop.yml", message="Digest", content=content)
    tracker.start("schedule").finish().post()
    (digest,) = (
        one for one in tracker.call("reporter", "GET", "/issues") if one["user"]["login"] == WORKFLOW
    )
    assert "Reproduced (1)" in digest["body"] and "`Conv` (1)" in digest["body"]
