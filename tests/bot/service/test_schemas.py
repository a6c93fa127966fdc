"""The fake GitHub is like the real one, as far as GitHub's published schemas can tell."""

import json

from bot.cli import manifest
from bot.github.client import PERMISSIONS
from bot.service import deliveries
from tests.support import schemas
from tests.support.github_api import ROUTES
from tests.support.inline_service import passes, report


def every_operation(inline):
    github = inline.github
    repository = github.repository().configure("labels: true")
    issue = repository.open(report())
    inline.run()
    for command, by in (("rerun", "maintainer"), ("forget", "reporter")):
        issue.comment(f"/whichop {command}", by)
        inline.run(passes)

    listener, github.listener = github.listener, None
    repository.open(""), repository.open("")
    github.listener = listener
    github.fail("GET", f"/deliveries/{len(github.deliveries)}$", 404)
    inline.call("bot.catch_up")

    remote = inline.service.github.repository(repository.installation, repository.full_name)
    assert inline.service.github.installation(remote.described().full_name) == repository.installation
    remote.create_issue("Digest", "marker")
    assert remote.own_issue("marker", since=0)
    github.manifest_codes["code"] = {}
    manifest.convert(inline.service.settings, "code")


def every_event(inline):
    repository = inline.github.repository()
    issue = repository.open(None)
    issue.edit("Text")
    issue.label("bug")
    comment = issue.comment("More")
    issue.edit_comment(comment, "Less")
    issue.delete_comment(comment)
    issue.close(), issue.reopen(), issue.lock(), issue.lock(False)
    issue.transfer(inline.github.repository()).delete()
    repository.make_private(), repository.make_private(False)
    repository.rename("acme/renamed"), repository.rename("other/renamed")
    repository.delete(), repository.deselect(), repository.uninstall()


def test_every_request_and_answer_fits_its_operation(inline):
    every_operation(inline)
    requests = {(one.method, one.template, one.status): one for one in inline.github.requests if one.status}
    assert {key[:2] for key, one in requests.items() if one.status < 300} == {route[:2] for route in ROUTES}
    assert {key: found for key, one in requests.items() if (found := schemas.of_request(one))} == {}


def test_every_payload_fits_its_event(inline):
    every_event(inline)
    sent = {(one.event, one.payload["action"]): one for one in inline.github.deliveries}
    assert sent.keys() >= {
        (name, action) for name, actions in deliveries.ACTIONS.items() for action in actions
    }
    assert {
        key: found for key, one in sent.items() if (found := schemas.of_payload(key[0], one.payload))
    } == {}
    assert {one.status for one in sent.values()} == {202}


def test_the_schemas_notice_a_wrong_payload_and_a_wrong_answer(inline, repository):
    repository.open(report())
    inline.work()
    payload = inline.github.deliveries[0].payload
    payload["issue"]["number"] = "1"
    assert schemas.of_payload("issues", payload) == ["$.issue.number: '1' is not of type 'integer'"]
    request = next(one for one in inline.github.requests if one.path.endswith("/issues/1"))
    del request.answer["locked"]
    assert schemas.of_request(request) == ["$: 'locked' is a required property"]


def test_payloads_that_github_really_sent_are_read():
    examples, read = schemas.examples(), 0
    for name, actions in deliveries.ACTIONS.items():
        for payload in examples[name]:
            # Most were sent to a repository's own webhook, which has no installation.
            event = deliveries.read_event(name, json.dumps({"installation": {"id": 1}} | payload).encode())
            assert (event is not None) == (payload["action"] in actions)
            if event and event.issue:
                assert event.issue.author.login == payload["issue"]["user"]["login"]
                read += 1
    assert read >= 10


def test_the_manifest_asks_for_permissions_and_events_that_exist():
    offered = schemas.api()["components"]["schemas"]["app-permissions"]["properties"]
    assert all(level in offered[name]["enum"] for name, level in PERMISSIONS.items())
    assert set(manifest.EVENTS) == {
        name for name in deliveries.ACTIONS if not name.startswith("installation")
    }
