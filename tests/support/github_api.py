"""The REST API of the fake GitHub: one function for each operation, under its published path."""

import base64
import re
import secrets
from urllib.parse import unquote, urlencode

from tests.support import github_objects as objects

BOT = f"{objects.APP_SLUG}[bot]"
LONGEST_BODY = 65_536
ROUTES = []

_ISSUE = "/repos/{owner}/{repo}/issues/{issue_number}"
_COMMENT = "/repos/{owner}/{repo}/issues/comments/{comment_id}"
_BASE_ROLES = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}


class Answer(Exception):
    """Raised for any status but an operation's usual one."""

    def __init__(self, status, message, headers=None):
        self.status, self.body, self.headers = status, {"message": message}, headers or {}


def route(method, template, status=200):
    pattern = re.sub(
        r"\{(\w+)\}", lambda name: f"(?P<{name[1]}>{'.+' if name[1] == 'path' else '[^/]+'})", template
    )

    def register(function):
        ROUTES.append((method, template, re.compile(pattern), status, function))
        return function

    return register


def _repository(github, request):
    found = github.repositories.get(f"{request.parts['owner']}/{request.parts['repo']}")
    if found is None or found.installation != github.tokens[request.token]:
        raise Answer(404, "Not Found")
    return found


def _issue(github, request):
    issue = _repository(github, request).issues.get(int(request.parts["issue_number"]))
    if issue is None:
        raise Answer(404, "Not Found")
    if issue.moved_to:
        rest = request.path.partition(f"/issues/{issue.number}")[2]
        raise Answer(301, "Moved Permanently", {"Location": issue.moved_to.data["url"] + rest})
    if issue.deleted:
        raise Answer(410, "This issue was deleted")
    return issue


def _comment(github, request):
    for issue in _repository(github, request).issues.values():
        for comment in issue.comments:
            if comment["id"] == int(request.parts["comment_id"]) and not issue.deleted:
                return issue, comment
    raise Answer(404, "Not Found")


def _page(github, request, items):
    size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
    if page * size < len(items):
        following = urlencode(request.query | {"page": page + 1})
        request.answer_headers["Link"] = f'<{github.url}{request.path}?{following}>; rel="next"'
    return items[(page - 1) * size : page * size]


def _body(request):
    if not 0 < len(request.body["body"]) <= LONGEST_BODY:
        raise Answer(422, "Validation Failed")
    return request.body["body"]


@route("GET", "/app")
def get_app(github, request):
    return objects.app(github.url)


@route("POST", "/app-manifests/{code}/conversions", 201)
def convert_manifest(github, request):
    if github.manifest_codes.pop(request.parts["code"], None) is None:
        raise Answer(404, "Not Found")
    made = {"client_id": "Iv1.test", "client_secret": "unused", "webhook_secret": github.secret}
    return objects.app(github.url) | made | {"pem": github.key_file.read_text()}


@route("POST", "/app/installations/{installation_id}/access_tokens", 201)
def create_token(github, request):
    installation = int(request.parts["installation_id"])
    if installation in github.uninstalled:
        raise Answer(404, "Not Found")
    if request.body["permissions"].items() - objects.PERMISSIONS.items():
        raise Answer(422, "The permissions requested are not granted to this installation.")
    token = f"ghs_{secrets.token_hex(18)}"
    github.tokens[token] = installation
    return {"token": token, "expires_at": objects.now(3600), "permissions": request.body["permissions"]}


@route("GET", "/repos/{owner}/{repo}/installation")
def get_installation(github, request):
    found = github.repositories.get(f"{request.parts['owner']}/{request.parts['repo']}")
    if found is None or found.installation in github.uninstalled:
        raise Answer(404, "Not Found")
    installation = objects.installation(github.url, found.installation)
    # The published schema wants an account that is a user and an enterprise at once.
    installation["account"] |= {"name": "acme", "slug": "acme", "created_at": None, "updated_at": None}
    return installation


@route("GET", "/repos/{owner}/{repo}")
def get_repository(github, request):
    counts = {"network_count": 0, "subscribers_count": 0, "has_discussions": False}
    return _repository(github, request).data | counts


@route("GET", "/app/hook/deliveries")
def list_deliveries(github, request):
    start, size = int(request.query.get("cursor", 0)), int(request.query.get("per_page", 30))
    if start + size < len(github.deliveries):
        following = f"{github.url}/app/hook/deliveries?per_page={size}&cursor={start + size}"
        request.answer_headers["Link"] = f'<{following}>; rel="next"'
    return [each.summary() for each in github.deliveries[::-1][start : start + size]]


@route("GET", "/app/hook/deliveries/{delivery_id}")
def get_delivery(github, request):
    delivery = github.deliveries[int(request.parts["delivery_id"]) - 1]
    return delivery.summary() | {
        "request": {"headers": {}, "payload": delivery.payload},
        "response": {"headers": {}, "payload": ""},
    }


@route("POST", "/app/hook/deliveries/{delivery_id}/attempts", 202)
def redeliver(github, request):
    github.send(github.deliveries[int(request.parts["delivery_id"]) - 1])
    return {}


@route("GET", "/repos/{owner}/{repo}/contents/{path}")
def get_file(github, request):
    path, url = request.parts["path"], github.url + request.path
    if (content := _repository(github, request).files.get(path)) is None:
        raise Answer(404, "Not Found")
    return {
        "type": "file",
        "encoding": "base64",
        "content": base64.encodebytes(content).decode(),
        "size": len(content),
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": "0" * 40,
        "_links": dict.fromkeys(["git", "html", "self"], url),
        **dict.fromkeys(["url", "git_url", "html_url", "download_url"], url),
    }


@route("GET", "/repos/{owner}/{repo}/collaborators/{username}/permission")
def get_permission(github, request):
    login = unquote(request.parts["username"])
    if (role := _repository(github, request).roles.get(login)) is None:
        raise Answer(404, "Not Found")
    person = objects.user(github.url, login) | {"role_name": role}
    return {"permission": _BASE_ROLES.get(role, "write"), "role_name": role, "user": person}


@route("PATCH", _COMMENT)
def edit_comment(github, request):
    issue, comment = _comment(github, request)
    comment["body"] = _body(request)
    issue.bodies.append(comment["body"])
    return comment


@route("DELETE", _COMMENT, 204)
def delete_comment(github, request):
    issue, comment = _comment(github, request)
    issue.comments.remove(comment)


@route("POST", _COMMENT + "/reactions", 201)
def react(github, request):
    issue, comment = _comment(github, request)
    issue.reactions.setdefault(comment["id"], set()).add(request.body["content"])
    made = {"id": 1, "node_id": "R_1", "user": objects.user(github.url, BOT), "created_at": objects.now()}
    return made | request.body


@route("GET", _ISSUE)
def get_issue(github, request):
    return _issue(github, request).data


@route("GET", _ISSUE + "/comments")
def list_comments(github, request):
    return _page(github, request, _issue(github, request).comments)


@route("POST", _ISSUE + "/comments", 201)
def create_comment(github, request):
    issue = _issue(github, request)
    if issue.data["locked"]:
        raise Answer(403, "Unable to create comment because issue is locked.")
    issue.bodies.append(_body(request))
    issue.created += 1
    return issue.comment(request.body["body"], BOT, wait=False)


@route("POST", _ISSUE + "/labels")
def add_labels(github, request):
    issue = _issue(github, request)
    for name in set(request.body["labels"]) - issue.labels:
        issue.label(name, BOT, wait=False)
    return issue.data["labels"]


@route("DELETE", _ISSUE + "/labels/{name}")
def remove_label(github, request):
    issue, name = _issue(github, request), unquote(request.parts["name"])
    if name not in issue.labels:
        raise Answer(404, "Label does not exist")
    issue.data["labels"] = [label for label in issue.data["labels"] if label["name"] != name]
    return issue.data["labels"]


@route("GET", "/repos/{owner}/{repo}/issues")
def list_issues(github, request):
    issues = [each.data for each in _repository(github, request).issues.values() if not each.deleted]
    issues = [issue for issue in issues if request.query.get("state", "open") in ("all", issue["state"])]
    creator = request.query.get("creator")
    return _page(
        github, request, [issue for issue in issues[::-1] if creator in (None, issue["user"]["login"])]
    )


@route("POST", "/repos/{owner}/{repo}/issues", 201)
def create_issue(github, request):
    return _repository(github, request).open(_body(request), request.body["title"], BOT, wait=False).data
