"""Runs the Action's three commands as its workflow does, each job with a folder of its own."""

import contextlib
import itertools
import json
import logging
import os
import shutil
import signal
from unittest import mock

from bot import cli
from tests.support import github_objects as objects
from tests.support.github import FakeGitHub

WORKFLOW = "github-actions[bot]"
TOKEN = "ghs_of-a-job"
RUN_IDS = itertools.count(20_000_000_000)
# What real jobs left for each plan. Most tests are about what is then made of it.
_RECORDED = {}


class ActionsGitHub(FakeGitHub):
    """Knows a job's token, which writes in the name that all workflows share."""

    def __init__(self, folder):
        super().__init__(folder)
        self.tokens[TOKEN] = objects.INSTALLATION
        self.artifacts = []

    def _carry_out(self, request):
        if request.path.endswith("/actions/artifacts"):
            named = [one for one in self.artifacts if one["name"] == request.query["name"]]
            request.status, request.answer = 200, {"total_count": len(named), "artifacts": named}
            return
        super()._carry_out(request)
        if request.status == 201 and "body" in request.answer:
            issues = self.repositories[f"{request.parts['owner']}/{request.parts['repo']}"].issues.values()
            for written in (one for issue in issues for one in (issue.data, *issue.comments)):
                if written["id"] == request.answer["id"]:
                    written |= {"user": objects.user(self.url, WORKFLOW), "performed_via_github_app": None}


def written_on(issue):
    return [comment["body"] for comment in issue.comments if comment["user"]["login"] == WORKFLOW]


def whichop(words, variables):
    """In this process, which saves a second of imports for each step."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, inherited | variables, clear=True))
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        for logger in map(logging.getLogger, ("bot", "workers", "runners")):
            stack.enter_context(mock.patch.object(logger, "handlers", []))
            stack.callback(logger.setLevel, logger.level)
        return cli.main([str(word) for word in words])


class WorkflowRun:
    def __init__(self, folder, api, repository, name, event, token=TOKEN, **variables):
        self.id, self.token = next(RUN_IDS), token
        self.folder = folder / str(self.id)
        self.folder.mkdir()
        self.shared = self.folder / "shared"
        (self.folder / "event.json").write_text(json.dumps(event))
        self.variables = {
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_REPOSITORY": repository,
            "GITHUB_API_URL": api,
            "GITHUB_RUN_ID": str(self.id),
            "GITHUB_OUTPUT": str(self.folder / "output"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            "WHICHOP_BISECT": "false",
            "WHICHOP_GITHUB_WAIT_SECONDS": "0.01",
            **variables,
        }

    @property
    def outputs(self):
        lines = (self.folder / "output").read_text().splitlines()
        return {name: json.loads(value) for name, _, value in (line.partition("=") for line in lines)}

    @property
    def summary(self):
        return (self.folder / "summary").read_text()

    def step(self, *words, **variables):
        assert whichop(["action", *words, "--dir", self.shared], self.variables | variables) == 0
        return self

    def plan(self):
        return self.step("plan", GITHUB_TOKEN=self.token)

    def run(self):
        plan = json.loads((self.shared / "plan.json").read_text())
        cases = [case | {"most_mib": None} for case in plan["cases"]]
        for pool in self.outputs["pools"]:
            key, results = (
                json.dumps((cases, pool, self.variables.get("WHICHOP_NEWEST"))),
                self.shared / "results",
            )
            if key not in _RECORDED:
                self.step("run", "--pool", pool)
                _RECORDED[key] = self.id, shutil.copytree(results / pool, self.folder / pool)
            first, kept = _RECORDED[key]
            for record in shutil.copytree(kept, results / pool, dirs_exist_ok=True).glob("*.json"):
                record.write_text(record.read_text().replace(str(first), str(self.id)))
        return self

    def post(self):
        return self.step("post", GITHUB_TOKEN=self.token)

    def finish(self):
        return self.plan().run().post()
