"""What the listener accepts."""

import hashlib
import hmac
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.service import listener
from bot.service.store.tables import Delivery


def post(inline, body, event="issues", **headers):
    signature = "sha256=" + hmac.new(inline.github.secret.encode(), body, hashlib.sha256).hexdigest()
    usual = {"X-Hub-Signature-256": signature, "X-GitHub-Event": event, "X-GitHub-Delivery": "abc-1"}
    given = usual | {name.replace("_", "-"): value for name, value in headers.items()}
    return inline.web.post("/webhook", content=body, headers=given)


@pytest.mark.parametrize("signature", ["", "sha256=00", "sha1=00", b"sha256=\xff"])
def test_a_wrong_signature_is_refused_and_nothing_is_recorded(inline, signature):
    answer = post(inline, b"{}", X_Hub_Signature_256=signature)
    assert answer.status_code == 401 and "signature" in answer.text and inline.rows(Delivery) == []


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"action": "opened"}', b'{"action": "opened", "issue": 3}'],
)
def test_a_malformed_body_gets_one_clear_line(inline, body):
    answer = post(inline, body)
    assert (
        answer.status_code == 400
        and answer.text.startswith("The body is not")
        and answer.text.count("\n") == 1
    )


def test_a_delivery_needs_its_id(inline):
    assert post(inline, b"{}", X_GitHub_Delivery="").status_code == 400


def test_events_of_no_interest_are_accepted(inline):
    assert post(inline, b'{"zen": "Keep it simple."}', "ping").status_code == 202
    assert [delivery.due_at for delivery in inline.rows(Delivery)] == [None]


def test_deliveries_that_arrive_together_are_each_recorded_once(inline):
    guids = [f"guid-{number % 20}" for number in range(60)]
    with ThreadPoolExecutor(16) as senders:
        answers = list(senders.map(lambda guid: post(inline, b"{}", "ping", X_GitHub_Delivery=guid), guids))
    assert {answer.status_code for answer in answers} == {202}
    assert [row.id for row in inline.rows(Delivery)] == sorted(set(guids))


def test_a_body_over_githubs_own_limit_is_refused(inline):
    assert post(inline, bytes(listener.LARGEST + 1)).status_code == 413


def test_a_delivery_is_accepted_while_redis_is_away_and_done_later(inline, repository, broker_url):
    inline.restart(broker_url="redis://127.0.0.1:9/0")
    issue = repository.add("")
    issue.comment("/whichop help")
    assert inline.github.deliveries[0].status == 202
    inline.restart(broker_url=broker_url)
    inline.recover()
    assert len(issue.bot_comments) == 1
