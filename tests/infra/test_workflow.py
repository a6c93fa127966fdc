"""The workflows have run on no GitHub, so they are linted, and read for what `act` does not enforce."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from bot import cli
from bot.action import caller
from tests.support import tools

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / ".github" / "workflows"
ANSWER = yaml.safe_load((FOLDER / "answer.yml").read_text())
JOBS = ANSWER["jobs"]
SOURCE = f"acme/whichop@{'1' * 40}"
# Keys that are newer than actionlint 1.7.12. zizmor needs no exception.
NEWER_THAN_ACTIONLINT = {
    "cache-mode": 'unexpected key "cache-mode" for "workflow" section',
    "concurrency.queue": 'unexpected key "queue" for "concurrency" section',
    "job.workflow_repository": 'property "workflow_repository" is not defined',
    "job.workflow_sha": 'property "workflow_sha" is not defined',
}


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["setup", "--action", SOURCE]) == 0
    return tmp_path / caller.PATH


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_accepts_every_workflow(written):
    ignored = [word for message in NEWER_THAN_ACTIONLINT.values() for word in ("-ignore", message)]
    passes(tools.conda("actionlint") / "actionlint", *ignored, *FOLDER.iterdir(), written)


def test_zizmor_accepts_every_workflow(written):
    passes(
        tools.pypi("zizmor==1.23.1") / "zizmor",
        "--offline",
        "--strict-collection",
        *FOLDER.iterdir(),
        written,
    )


def test_the_macos_workflow_runs_tests_that_exist_and_lets_none_skip():
    job = yaml.safe_load((FOLDER / "macos.yml").read_text())["jobs"]["hardware"]
    (command,) = (step["run"] for step in job["steps"] if "pytest" in step.get("run", ""))
    assert (ROOT / command.split()[-1]).is_file()
    assert job["env"]["WHICHOP_TEST_POOLS"] == "macos-arm"


def test_each_job_has_only_its_permissions_and_the_caller_grants_no_more(written):
    assert {name: job["permissions"] for name, job in JOBS.items()} == {
        "plan": {"actions": "read", "contents": "read", "issues": "read"},
        "run": {},
        "stop": {},
        "post": {"contents": "read", "issues": "write"},
    }
    (calling,) = yaml.safe_load(written.read_text())["jobs"].values()
    assert calling["permissions"] == JOBS["plan"]["permissions"] | JOBS["post"]["permissions"]
    assert "secrets" not in calling


def test_strangers_code_meets_no_token_secret_or_cache():
    assert ANSWER["cache-mode"] == "none" and not any("cache-mode" in job for job in JOBS.values())
    assert not re.search("token|secrets|no-sandbox", str((JOBS["run"], ANSWER["env"])), re.IGNORECASE)


def test_no_expression_reads_a_reports_text_or_stands_in_a_script():
    read = set(re.findall(r"github\.[\w.]+", str(JOBS)))
    event = {"issue", "issue.number", "issue.pull_request", "comment.user.type"}
    assert read == {"github.token", *(f"github.event.{name}" for name in event)}
    assert not any("${{" in step.get("run", "") for job in JOBS.values() for step in job["steps"])


def test_whichop_comes_from_the_workflows_own_commit_and_actions_are_pinned():
    used = [step for job in JOBS.values() for step in job["steps"] if "uses" in step]
    assert all(re.fullmatch(r"actions/[\w-]+@[0-9a-f]{40}", step["uses"]) for step in used)
    checkouts = [step["with"] for step in used if "checkout" in step["uses"]]
    assert [(one["repository"], one["ref"], one["persist-credentials"]) for one in checkouts] == [
        ("${{ job.workflow_repository }}", "${{ job.workflow_sha }}", False)
    ] * 3


def test_posts_wait_their_turn_and_stop_ends_the_runs():
    assert JOBS["post"]["concurrency"]["queue"] == "max" and "concurrency" not in ANSWER
    assert JOBS["stop"]["concurrency"] == JOBS["run"]["concurrency"] | {"cancel-in-progress": True}


def test_setup_writes_the_manuals_file_and_overwrites_none(written, capsys):
    assert caller.text("OWNER/whichop", "COMMIT") in (ROOT / "README.md").read_text()
    assert f"uses: acme/whichop/.github/workflows/answer.yml@{'1' * 40}\n" in written.read_text()
    assert cli.main(["setup", "--action"]) == 2 and "--replace" in capsys.readouterr().err
    assert cli.main(["setup", "--action", "whichop", "--replace"]) == 2
    assert cli.main(["setup", "--action", "--replace", "--shadow"]) == 0
    assert yaml.safe_load(written.read_text())["jobs"]["whichop"]["with"] == {"shadow": True}
