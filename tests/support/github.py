"""A fake GitHub on loopback, with App authentication, signed webhooks and faults on demand."""

import copy
import functools
import hashlib
import hmac
import http.client
import itertools
import json
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import github_objects as objects
from tests.support.github_api import ROUTES, Answer
from tests.support.github_people import Repository


@dataclass
class Delivery:
    id: int
    guid: str
    event: str
    payload: dict
    status: int = 0  # of the listener's answer; 0 for none
    at: str = field(default_factory=objects.now)

    def summary(self):
        return {
            "id": self.id,
            "guid": self.guid,
            "event": self.event,
            "action": self.payload.get("action"),
            "delivered_at": self.at,
            "redelivery": False,
            "duration": 0.1,
            "status": "OK" if 200 <= self.status < 300 else "failed to connect to host",
            "status_code": self.status,
            "installation_id": self.payload.get("installation", {}).get("id"),
            "repository_id": self.payload.get("repository", {}).get("id"),
        }


@dataclass
class Fault:
    method: str
    path: str  # a regular expression, searched for
    status: int | None  # None: the connection is dropped
    times: int  # that are left
    after: bool  # the request takes effect first
    headers: dict
    message: str
    then: Callable | None


@dataclass
class Request:
    method: str
    path: str
    query: dict
    token: str
    body: object
    at: float = field(default_factory=time.monotonic)
    parts: dict = field(default_factory=dict)
    template: str | None = None
    status: int | None = None
    answer: object = None
    answer_headers: dict = field(default_factory=dict)


@functools.cache
def _private_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        github, address = self.server.github, urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if address.path.endswith("/settings/apps/new"):
            return self.create_app(address, content)
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        path = address.path.removeprefix(github.prefix)
        request = Request(
            self.command, path, dict(parse_qsl(address.query)), token, json.loads(content or "null")
        )
        status, answer, headers = github.respond(request)
        if status is None:
            self.close_connection = True
            return self.connection.shutdown(socket.SHUT_RDWR)
        return self.answer(status, answer, headers)

    def create_app(self, address, form):
        """The page that takes a manifest, with its owner agreeing at once."""
        manifest, code = json.loads(dict(parse_qsl(form.decode()))["manifest"]), uuid.uuid4().hex
        self.server.github.manifest_codes[code] = manifest
        self.server.github.manifests.append((address.path, manifest))
        self.answer(302, {}, {"Location": f"{manifest['redirect_url']}?code={code}&{address.query}"})

    def answer(self, status, answer, headers):
        content = b"" if status == 204 else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *arguments):
        pass


class FakeGitHub:
    """A context manager. Give `environment` to the service, and set `webhook_url` to its listener."""

    def __init__(self, folder, prefix=""):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.github = self
        self.server.handle_error = lambda *_: None  # clients get killed
        self.prefix = prefix  # "/api/v3" for GitHub Enterprise Server
        self.url = f"http://127.0.0.1:{self.server.server_port}{prefix}"
        self.secret = "a-webhook-secret-for-tests"
        key = _private_key()
        self.public_key = key.public_key()
        self.key_file = folder / "app.pem"
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        self.key_file.write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
        self.environment = {
            "WHICHOP_GITHUB_API_URL": self.url,
            "WHICHOP_GITHUB_APP_ID": str(objects.APP_ID),
            "WHICHOP_GITHUB_PRIVATE_KEY_FILE": str(self.key_file),
            "WHICHOP_WEBHOOK_SECRET": self.secret,
        }
        self.webhook_url = None  # None: deliveries fail, as when the listener is down
        self.lock = threading.RLock()
        self.ids = itertools.count(5_000_000_000)  # beyond 32 bits, like GitHub's
        self.repositories, self.tokens, self.manifest_codes = {}, {}, {}
        self.deliveries, self.requests, self.faults, self.manifests = [], [], [], []
        self.uninstalled, self.old_names = set(), {}

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def repository(self, full_name=None, private=False, installation=objects.INSTALLATION):
        """A new repository with the App installed. The user "maintainer" maintains it."""
        full_name = full_name or f"acme/runtime-{len(self.repositories) + 1}"
        self.repositories[full_name] = Repository(self, full_name, private, installation)
        return self.repositories[full_name]

    def fail(
        self, method, path, status, times=1, after=False, headers=None, message="Server Error", then=None
    ):
        """Answers matching requests with `status`, or with None drops them. `then()` is called first."""
        self.faults.append(Fault(method, path, status, times, after, headers or {}, message, then))
        return self.faults[-1]

    def expire_tokens(self):
        self.tokens.clear()

    def emit(self, event, payload, wait=True):
        with self.lock:
            delivery = Delivery(len(self.deliveries) + 1, str(uuid.uuid4()), event, copy.deepcopy(payload))
            self.deliveries.append(delivery)
        if wait:
            self.send(delivery)
        else:
            threading.Thread(target=self.send, args=(delivery,), daemon=True).start()
        return delivery

    def signed(self, delivery):
        """The body and the headers of a delivery."""
        body = json.dumps(delivery.payload).encode()
        return body, {
            "Content-Type": "application/json",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": "sha256="
            + hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest(),
        }

    def send(self, delivery):
        """Delivers it, or delivers it again. Gives the listener's status, or 0."""
        if self.webhook_url is None:
            return 0
        address = urlsplit(self.webhook_url)
        connection = http.client.HTTPConnection(address.netloc, timeout=60)
        try:
            connection.request("POST", address.path, *self.signed(delivery))
            delivery.status = connection.getresponse().status
        except (OSError, http.client.HTTPException):
            delivery.status = 0
        finally:
            connection.close()
        return delivery.status

    def _authenticate(self, request):
        if request.path.startswith("/app-manifests/"):
            return
        if not (request.path.startswith("/app") or request.path.endswith("/installation")):
            if request.token not in self.tokens or self.tokens[request.token] in self.uninstalled:
                raise Answer(401, "Bad credentials")
            return
        try:
            jwt.decode(request.token, self.public_key, ["RS256"], issuer=str(objects.APP_ID))
        except jwt.InvalidTokenError:
            raise Answer(401, "A JSON web token could not be decoded") from None

    def _find_repository(self, request):
        """An old name redirects to the repository's id, which stands for its present name."""
        if named := re.fullmatch(r"/repos/([^/]+/[^/]+)(.*)", request.path):
            if (found := self.old_names.get(named[1])) and named[1] not in self.repositories:
                query = f"?{urlencode(request.query)}" if request.query else ""
                place = {"Location": f"{self.url}/repositories/{found.data['id']}{named[2]}{query}"}
                raise Answer(301 if request.method == "GET" else 307, "Moved Permanently", place)
        elif numbered := re.fullmatch(r"/repositories/(\d+)(.*)", request.path):
            for name, one in self.repositories.items():
                if one.data["id"] == int(numbered[1]):
                    request.path = f"/repos/{name}{numbered[2]}"

    def _carry_out(self, request):
        try:
            self._authenticate(request)
            self._find_repository(request)
            for method, template, pattern, status, function in ROUTES:
                if method == request.method and (match := pattern.fullmatch(request.path)):
                    request.parts, request.template = match.groupdict(), template
                    request.status, request.answer = status, copy.deepcopy(function(self, request))
                    return
            raise Answer(404, "Not Found")
        except Answer as answer:
            request.status, request.answer, request.answer_headers = (
                answer.status,
                answer.body,
                answer.headers,
            )

    def respond(self, request):
        with self.lock:
            self.requests.append(request)
            matching = (
                f for f in self.faults if f.method == request.method and re.search(f.path, request.path)
            )
            fault = next((each for each in matching if each.times), None)
            if fault is None or fault.after:
                self._carry_out(request)
            if fault is None:
                return request.status, request.answer, request.answer_headers
            fault.times -= 1
        if fault.then:
            fault.then()
        return fault.status, {"message": fault.message}, fault.headers
