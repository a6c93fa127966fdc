import pytest

from tests.support.action import ActionsGitHub, WorkflowRun


@pytest.fixture
def github(tmp_path):
    with ActionsGitHub(tmp_path) as github:
        yield github


@pytest.fixture
def repository(github):
    return github.repository()


@pytest.fixture
def start(github, repository, tmp_path):
    """A run of the workflow for the last thing that a person did, or for a schedule."""

    def start(name=None, **variables):
        last = None if name else github.deliveries[-1]
        name, event = (name, {"schedule": "17 6 * * 1"}) if name else (last.event, last.payload)
        full_name = event.get("repository", repository.data)["full_name"]
        return WorkflowRun(tmp_path, github.url, full_name, name, event, **variables)

    return start
