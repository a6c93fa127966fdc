"""Messages are checked, and survive a machine of another release."""

import json

import pytest

from workers.contracts.messages import BadMessage, NewerMessage, Order, Reply, decode, encode
from workers.contracts.subject import Assignment, Subject, Target

# As the first release wrote it. While VERSION is 1, this must stay readable.
FIRST_ORDER = {
    "version": 1,
    "token": "t",
    "scope": "s",
    "files": {"prepared/0/model.onnx": {"digest": "0" * 64, "size": 3}},
    "assignment": {
        "subject": {"kind": "onnx", "path": "prepared/0/model.onnx", "name": "m.onnx"},
        "target": {"backend": "wonnx"},
        "pool": "browser",
    },
}


def test_an_older_order_is_read_and_a_field_from_a_newer_release_is_ignored():
    order = decode(json.dumps(FIRST_ORDER | {"priority": 3}), Order)
    subject = Subject(kind="onnx", path="prepared/0/model.onnx", name="m.onnx")
    assert order.assignment == Assignment(subject=subject, target=Target(backend="wonnx"), pool="browser")
    assert order.pool == "browser"
    assert decode(encode(order), Order) == order


def test_a_later_version_is_told_apart_from_a_broken_message():
    with pytest.raises(NewerMessage, match="upgrade"):
        decode('{"version": 2, "token": []}', Order)


@pytest.mark.parametrize(
    "change",
    [
        {"token": "../x"},
        {"scope": "a\n"},
        {"assignment": None},
        {"materials": {}},
        {"assignment": FIRST_ORDER["assignment"] | {"pool": "bot"}},
        {"files": {"../x": {"digest": "0" * 64, "size": 3}}},
        {"files": {"x": {"digest": "../" + "0" * 61, "size": 3}}},
    ],
)
def test_an_invalid_order_is_refused(change):
    with pytest.raises(BadMessage):
        decode(json.dumps(FIRST_ORDER | change), Order)


@pytest.mark.parametrize("text", ["", "[]", "{", b"\xff", None, '{"version": 1, "token": "t"}'])
def test_what_is_no_reply_is_refused(text):
    with pytest.raises(BadMessage):
        decode(text, Reply)


def test_a_reply_cannot_carry_an_address():
    forged = {"version": 1, "token": "t", "fault": "x", "repository": "other/place", "issue": 7}
    assert decode(json.dumps(forged), Reply) == Reply(token="t", fault="x")
