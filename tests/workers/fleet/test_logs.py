"""Logs are JSON, and hold no secret."""

import json
import logging
import sys

import pytest

from workers.fleet.logs import Lines, redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to rediss://:hun@ter2@db.example:6379/0 failed", "to rediss://***@db.example:6379/0 failed"),
        (
            "GET https://cdn.example/m.zip?X-Amz-Signature=abc&b=1 403",
            "GET https://cdn.example/m.zip?*** 403",
        ),
        ("exceeded with url: /m.zip?jwt=abc (Caused by", "exceeded with url: /m.zip?*** (Caused by"),
        ("{'Authorization': 'token abc'}", "{'Authorization': '***'}"),
        (f"with ghs_{'a' * 36} and eyJ{'b' * 20}.c.d", "with *** and ***"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY-----!", "***!"),
        ("is it tvm@0.26.0? See https://example.org/a", "is it tvm@0.26.0? See https://example.org/a"),
    ],
)
def test_secrets_are_hidden_and_the_rest_is_kept(text, expected):
    assert redact(text) == expected


def test_a_record_is_one_line_of_json_with_its_fields_and_traceback_cleaned():
    try:
        raise ValueError("hunter2")
    except ValueError:
        fields = {"msg": "two\nlines %s", "args": ("hunter2",), "exc_info": sys.exc_info()}
    record = logging.makeLogRecord(fields | {"link": "https://a.example/?sig=1", "seconds": 2})

    line = Lines("cpu", ["hunter2"]).format(record)

    assert "\n" not in line and "hunter2" not in line
    expected = {"process": "cpu", "message": "two\nlines ***", "link": "https://a.example/?***", "seconds": 2}
    assert expected.items() <= json.loads(line).items()
    assert json.loads(line)["traceback"].endswith("ValueError: ***")


def test_control_codes_do_not_reach_a_terminal():
    assert Lines("cpu", as_json=False).format(logging.makeLogRecord({"msg": "\x1b[2J"})).endswith("cpu: ?[2J")
