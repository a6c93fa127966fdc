"""The guard, the limits, the retries and the store."""

import os
import time

import pytest

from bot.fetch import Policy, prune
from bot.fetch.errors import FetchError
from bot.fetch.policy import is_public, operator_policy
from tests.support.sites import redirect

LINK = "https://files.example.org/net.onnx"
AT = "files.example.org/net.onnx"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1", "0.0.0.0"),
        *(
            "224.0.0.1",
            "255.255.255.255",
            "168.63.129.16",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "fec0::1",
            "ff02::1",
        ),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_address_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["140.82.112.3", "2606:50c0:8000::154", "64:ff9b::8c52:7003"])
def test_address_is_public(address):
    assert is_public(address)


def test_only_the_permitted_answers_for_a_name_are_used():
    answers = [("10.0.0.1", 443), ("140.82.112.3", 443)]
    assert Policy(resolve=lambda *_: answers).addresses("mixed.example.org", 443) == answers[1:]
    with pytest.raises(FetchError, match="not a public address"):
        Policy(resolve=lambda *_: answers[:1]).addresses("inner.example.org", 443)


def test_operator_allows_names_and_networks(monkeypatch):
    monkeypatch.setenv("WHICHOP_FETCH_ALLOW", "Models.Corp, 10.2.0.0/16")
    policy = operator_policy()
    assert policy.permits("models.corp", "10.9.9.9")
    assert policy.permits("any", "10.2.3.4")
    assert not policy.permits("evil.models.corp", "10.3.0.1")
    monkeypatch.setenv("WHICHOP_FETCH_ALLOW", "https://models.corp")
    with pytest.raises(ValueError, match="WHICHOP_FETCH_ALLOW"):
        operator_policy()


def test_private_address_is_never_contacted(sites, fetch):
    _, found = fetch(LINK, allow=())
    assert found.failures[0].reason == "`files.example.org` is not a public address"
    assert not sites.requests


def test_each_redirect_is_checked(sites, fetch, model):
    sites.pages |= {AT: redirect("https://inner.example.org/secret"), "inner.example.org/secret": model()}
    files, found = fetch(LINK, allow=("files.example.org",))
    assert not files
    assert "`inner.example.org` is not a public address" in found.failures[0].reason
    assert sites.asked() == [AT]


def test_name_is_resolved_once_for_each_request(sites, fetch, model):
    sites.pages[AT], answers = model(), iter([[sites.server_address]])
    assert fetch(LINK, resolve=lambda *_: next(answers))[0] == {"net.onnx": model()}


def test_certificate_must_be_for_the_name(sites, fetch):
    assert "certificate is not valid" in fetch("https://example.net/net.onnx")[1].failures[0].reason


def test_credentials_and_cookies_stay_with_their_host(sites, fetch, model):
    sites.pages[AT] = (
        302,
        {"Location": "https://cdn.example.org/1", "Set-Cookie": "s=1; Domain=example.org"},
        b"",
    )
    sites.pages["cdn.example.org/1"] = model()
    assert fetch("https://ann:secret@files.example.org/net.onnx")[0]
    (_, first), (_, second) = sites.requests
    assert first["Authorization"] == "Basic YW5uOnNlY3JldA=="
    assert not {"Authorization", "Cookie", "Referer"} & set(second)


@pytest.mark.parametrize(
    ("page", "reason", "ours"),
    [
        (redirect(LINK), "redirects more than 10 times", False),
        (redirect("file:///etc/passwd"), "not HTTP", False),
        (redirect("https://files.example.org:99999/"), "not a valid address", False),
        ((403, {}, b""), "needs a sign-in", False),
        ((418, {}, b""), "status 418", False),
        ((503, {}, b""), "status 503", True),
        ((200, {"Content-Length": 999}, b"short"), "the connection broke", True),
        ((200, {"Content-Length": 1 << 40}, b""), "over the download limit", True),
    ],
)
def test_refusals(sites, fetch, tmp_path, page, reason, ours):
    sites.pages[AT] = page
    files, found = fetch(LINK)
    assert not files
    assert reason in found.failures[0].reason
    assert found.failures[0].ours == ours
    assert found.failures[0].too_large == ("download limit" in reason)
    assert not list((tmp_path / "store").iterdir())


def test_endless_body_meets_the_size_limit(sites, fetch):
    def endless(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            request.wfile.write(bytes(65536))

    sites.pages[AT] = endless
    assert "over the download limit" in fetch(LINK, size=1 << 20)[1].failures[0].reason


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_dripping_server_meets_the_time_limit(sites, fetch, start):
    def drip(request):
        request.wfile.write(start)
        while True:
            request.wfile.write(b"x")
            time.sleep(0.05)

    sites.pages[AT] = drip
    files, found = fetch(LINK, seconds=0.5)
    assert not files
    assert "did not download within 0.5 seconds" in found.failures[0].reason


def test_broken_download_is_resumed(sites, fetch, model):
    data = model()
    rest = 206, {"Content-Range": f"bytes 20-{len(data) - 1}/{len(data)}", "ETag": '"a"'}, data[20:]
    answers = iter([(502, {}, b""), (200, {"Content-Length": len(data), "ETag": '"a"'}, data[:20]), rest])
    sites.pages[AT] = lambda _: next(answers)
    assert fetch(LINK)[0] == {"net.onnx": data}
    assert sites.requests[-1][1]["Range"] == "bytes=20-"


def test_unchanged_file_comes_from_the_store_until_it_is_pruned(sites, fetch, model, tmp_path):
    sites.pages[AT] = lambda r: (
        (304, {}, b"") if r.headers["If-None-Match"] else (200, {"ETag": '"a"'}, model())
    )
    assert fetch(LINK)[0] == fetch(LINK, job="again")[0] == {"net.onnx": model()}
    prune(tmp_path / "store", 0)
    assert fetch(LINK, job="third")[0] == {"net.onnx": model()}
    assert [headers["If-None-Match"] for _, headers in sites.requests] == [None, '"a"', None]


def test_prune_keeps_the_newest_and_downloads_under_way(tmp_path):
    for name, age in {"old": 99, "new": 0, "busy.partial": 0, "dead.partial": 10**6}.items():
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    prune(tmp_path, 15)
    assert {path.name for path in tmp_path.iterdir()} == {"new", "busy.partial"}
