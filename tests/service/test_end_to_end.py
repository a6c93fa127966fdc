"""An issue on the fake GitHub, through the real listener, Redis and workers, to its comment."""

import io
import zipfile

import onnx
import onnx.parser

from tests.support import dilation
from tests.support.github import FakeGitHub
from tests.support.inline_service import FEATURE_REQUEST, download_site
from tests.support.service import Service

HEALTHY = """<ir_version: 8, opset_import: ["" : 17]>
gate (float[2, 4] x) => (float[2, 4] y) {
    opened = Sigmoid(x)
    y = Mul(opened, x)
}"""


def zipped(model):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("bug/model.onnx", model.SerializeToString())
    return archive.getvalue()


def test_an_opened_issue_gets_one_comment_with_the_op_its_shapes_and_a_verified_rewrite(tmp_path):
    model = onnx.parser.parse_model(dilation.MODEL.format(width=7))
    with (
        download_site(tmp_path / "site") as publish,
        FakeGitHub(tmp_path) as github,
        Service(github, tmp_path, backends=()) as service,
    ):
        repository, link = github.repository(), publish("model.zip", zipped(model))
        wish = repository.open(FEATURE_REQUEST, title="A wish")
        issue = repository.open(f"Running [model.zip]({link}) on onnxruntime 1.32.0 gives an error.")
        service.settle()

        (comment,) = issue.bot_comments
        assert issue.created == 1 and wish.bodies == []
        assert dilation.answers(comment, 7) and "the rewritten model runs there" in comment, comment

        page = service.run("cases").stdout.split()[-1]
        assert f"({page})" in comment
        path = page.removeprefix(service.url)
        result = service.get(f"{path}/result.json").json()
        assert [node["name"] for node in result["findings"][0]["culprit"]] == ["look"]
        assert result["rewrite"]["verified_on"] == "backend"
        minimal = onnx.load_from_string(service.get(f"{path}/minimal.onnx").content)
        assert [node.op_type for node in minimal.graph.node] == ["Conv"]
        assert service.get(f"{path}/{result['rewrite']['model']}").status_code == 404

        issue.comment("/whichop forget")
        service.wait_for(lambda: not list(service.fleet.files.storage.contents()), "the files to go")
        service.settle()
        assert issue.bot_comments == [] and service.get(path).status_code == 404


def test_one_webhook_runs_on_three_pools_and_tells_of_the_fourth(tmp_path):
    backends = {"cpu": "onnxruntime", "browser": "onnxruntime-web", "linux-gpu": "onnxruntime-webgpu"}
    with (
        FakeGitHub(tmp_path) as github,
        Service(github, tmp_path, pools=tuple(backends), backends=tuple(backends.values())) as service,
    ):
        offered = {it.pools[0]: it.backends for it in service.fleet.workers() if it.backends}
        assert offered == {pool: (name,) for pool, name in backends.items()}, service.run("status").stdout

        error = "NOT_IMPLEMENTED : Could not find an implementation for Sigmoid(13) node with name 'a'"
        text = f"It fails in onnxruntime 1.32.0:\n\n```\n{error}\n```\n\nThe model:\n\n```\n{HEALTHY}\n```\n"
        issue = github.repository().open(text)
        service.settle(seconds=600)

        assert issue.created == 1 and [one.event for one in github.deliveries].count("issues") == 1
        rows = [line for line in issue.bot_comments[0].splitlines() if line.startswith("|")][2:]
        assert len(rows) == 4 and sum("| passes" in row for row in rows) == 3, rows
        assert "Core ML" in rows[-1] and "not run: no macOS worker" in rows[-1]
        answered = service.logs("answered an order", step="investigate")
        assert {(it["process"], it["backend"]) for it in answered} == set(backends.items())
