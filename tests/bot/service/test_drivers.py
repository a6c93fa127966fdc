"""`run`, `replay` and the App give one answer, with real backends behind each."""

import json
import re

from bot.cli import main
from bot.service.store.tables import Case
from runners.host import this_host
from tests.support import github_objects
from workers.steps import child


def script(op, element):
    return f'''```python
import numpy as np
import onnx.parser
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["" : 17]>
g ({element}[2] x) => ({element}[2] y) {{
    t = Neg(x)
    y = {op}(t)
}}""")
session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
print(session.run(None, {{"x": np.zeros(2, "{element}".replace("float", "float32"))}}))
```'''


FAILING, PASSING = script("Atanh", "double"), script("Atanh", "float")
ERROR = """```
onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : \
Could not find an implementation for Atanh(9) node with name ''
```"""
COMPLAINT = f"onnxruntime 1.32.0 fails to load my model.\n\n{ERROR}\n\n"
# It names no op, so no model can be rebuilt from it.
VAGUE = re.sub("9 : NOT_IMPL.*", "1 : FAIL : Exception during initialization: no key", COMPLAINT)
WISH = "### Describe the feature request\n\nPlease add float64 for Atanh to onnxruntime.\n\n"


def work(inline, folder):
    """As a worker of the CPU pool would."""
    while order := inline.take():
        job = folder / order.scope
        job.mkdir(exist_ok=True)
        if order.assignment:
            reply = {"investigation": child.investigate(order.assignment, job, this_host())}
        else:
            reply = {"prepared": child.prepare(order.materials, job, this_host())}
        inline.answer(order, files=inline.fleet.files.save(order.scope, job), **reply)


def gist(result):
    culprit = [node["op"] for finding in result["findings"][:1] for node in finding["culprit"]]
    return result["verdict"], result["quiet"], culprit


def test_they_agree(inline, repository, tmp_path, monkeypatch):
    no_bug = repository.open(COMPLAINT + PASSING)
    added_later = repository.open(COMPLAINT)
    added_later.comment(FAILING)
    bystanders = repository.open(VAGUE)
    bystanders.comment(f"Same here:\n\n{FAILING}", by="bystander")
    wish = repository.open(WISH + FAILING, title="[Feature Request] Atanh for float64")
    by_bot = repository.open(VAGUE, by="triage[bot]")
    expected = {
        no_bug: ("not-reproduced", False, []),
        added_later: ("reproduced", False, ["Atanh"]),
        bystanders: ("needs-info", False, []),
    }

    work(inline, tmp_path)
    with inline.service.session() as session:
        pages = {case.number: case.job.page for case in session.query(Case)}
    app = {number: inline.web.get(f"/runs/{page}/result.json").json() for number, page in pages.items()}

    inline.github.tokens["mine"] = github_objects.INSTALLATION
    monkeypatch.setenv("GH_TOKEN", "mine")
    monkeypatch.setenv("WHICHOP_GITHUB_API_URL", inline.github.url)
    name, asked_before = repository.data["full_name"], len(inline.github.requests)
    assert main(["replay", name, "--offline", "--out", str(tmp_path / "replay")]) == 0

    def by_replay(issue):
        return gist(json.loads((tmp_path / "replay" / str(issue.number) / "result.json").read_text()))

    def by_run(issue):
        address = f"https://github.com/{name}/issues/{issue.number}"
        assert main(["run", address, "--backend", "onnxruntime", "--out", str(tmp_path / "run")]) == 0
        return gist(json.loads((tmp_path / "run" / "result.json").read_text()))

    for issue, answer in expected.items():
        assert [gist(app[issue.number]), by_replay(issue), by_run(issue)] == [answer] * 3
        assert len(issue.bot_comments) == 1
    # The App starts on neither. `run` runs what it is given, and says that the App would be quiet.
    assert (wish.bodies, by_bot.bodies, len(app)) == ([], [], len(expected))
    assert (by_replay(wish), by_run(wish)) == (("not-run", True, []), ("reproduced", True, ["Atanh"]))
    assert by_replay(by_bot) == by_run(by_bot) == ("needs-info", True, [])
    assert {request.method for request in inline.github.requests[asked_before:]} == {"GET"}
