"""A GitHub that has only tokens, issues and comments, and says little about them, as a stand-in may."""

import re

import pytest

from tests.support.inline_service import FEATURE_REQUEST, report

OPERATIONS = re.compile(
    r"POST .*/access_tokens|GET .*/issues/\d+|(GET|POST) .*/comments|PATCH .*/comments/\d+"
)
FIELDS = {"action", "installation", "repository", "issue", "comment", "user", "token"}
FIELDS |= {"id", "full_name", "number", "body", "login", "expires_at"}


def only(value, fields):
    if isinstance(value, list):
        return [only(item, fields) for item in value]
    if isinstance(value, dict):
        return {name: only(item, fields) for name, item in value.items() if name in fields}
    return value


@pytest.fixture(params=["nothing more", "repository id", "user"])
def plain(request, inline, monkeypatch):
    """The parameter is what else it leaves out."""
    github = inline.github
    respond, signed = github.respond, github.signed

    def plain_answer(asked):
        if not OPERATIONS.fullmatch(f"{asked.method} {asked.path}"):
            return 404, {"message": "Not Found"}, {}
        status, answer, headers = respond(asked)
        anonymous = request.param == "user" and "comments" in asked.path
        return status, only(answer, FIELDS - {"user"} if anonymous else FIELDS), headers

    def plain_delivery(delivery):
        delivery.payload = only(delivery.payload, FIELDS)
        if request.param == "repository id":
            delivery.payload["repository"].pop("id", None)
        return signed(delivery)

    monkeypatch.setattr(github, "respond", plain_answer)
    monkeypatch.setattr(github, "signed", plain_delivery)


def test_from_issue_to_rerun_with_one_comment_although_its_connection_drops(plain, inline, repository):
    inline.call("bot.catch_up")
    inline.github.fail("POST", "/comments$", None, after=True)
    wish, issue = repository.open(FEATURE_REQUEST), repository.open(report())
    inline.recover()
    assert "Reproduced" in issue.bot_comments[0]
    issue.comment("/whichop rerun")
    inline.run()
    assert issue.created == 1 and "Run 2" in issue.bot_comments[0] and wish.bodies == []


def test_a_command_after_an_answer_is_answered_too(plain, inline, repository):
    issue = repository.add(report())
    for command in ("help", "stop"):
        issue.comment(f"/whichop {command}")
        inline.work()
    assert issue.created == 2 and issue.bot_comments[1].startswith("Stopped")
