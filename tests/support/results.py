"""Results as workers would report them, for tests of what is made of them."""

from msgspec.structs import replace

from bot.intake import Report
from bot.judge import Attempt, judge
from runners import backends
from workers.contracts.observation import Finding, Minimal, Node, Observation, Rewrite, Run, Tensor
from workers.contracts.subject import Assignment, Claim, Prepared, Subject, Target

MODEL = Subject(kind="onnx", path="files/net.onnx", name="net.onnx")
SCRIPT = Subject(kind="script", path="prepared/r.py", name="r.py")
PRELU = Node(
    name="stem/PRelu",
    op="PRelu",
    inputs=(
        Tensor(name="stem", dtype="float32", shape=(1, 6, 8, 8), role="x"),
        Tensor(name="slope", dtype="float32", shape=(6, 1, 1), role="slope", constant=True),
    ),
    outputs=(Tensor(name="act", dtype="float32", shape=(1, 6, 8, 8)),),
)
MINIMAL = Minimal(model="out/a/m.onnx", inputs="out/a/m.npz", script="out/a/r.py", nodes=1, of_nodes=7)
REWRITE = Rewrite(
    backend="tvm",
    version="0.26.0",
    rules=("align_ranks",),
    model="out/a/w.onnx",
    script="out/a/w.py",
    verified_on="backend",
    summary="reshape the slope to `[1,6,1,1]`",
    inputs=("the reporter's inputs", "random values"),
)


def finding(backend="tvm", version="0.26.0", **changes):
    found = Finding(
        backend=backend,
        version=version,
        evidence="executed",
        kind="error",
        message="bad slope",
        stage="import",
    )
    return replace(found, **{"culprit": (PRELU,), **changes})


def attempt(backend, outcome, *findings, pool=None, claim=None, subject=MODEL, asked=True, more=(), **run):
    """`outcome` None is still under way. `more` are further runs, and `run` fields of the first."""
    pool = pool or backends.find(backend).real_pool
    target = Target(backend=backend, version="0.26.0")
    assignment = Assignment(subject=subject, target=target, pool=pool, claim=claim or Claim(), asked=asked)
    if outcome is None:
        return Attempt(assignment, reason=run.get("reason"))
    rewrite = run.pop("rewrite", None)
    first = Run(backend=backend, version="0.26.0", pool=pool, outcome=outcome, **run)
    texts = {"out/a/r.py": "print('repro')", "out/a/w.py": "print('rewrite')"}
    found = Observation(runs=(first, *more), findings=findings, rewrite=rewrite, texts=texts)
    return Attempt(assignment, found)


def judged(*attempts, named=True, script=None):
    """For a report that names the first attempt's backend, and makes its claim."""
    first = attempts[0].assignment
    report = Report(claim=first.claim, targets=(first.target,) * named)
    return judge(report, Prepared(subjects=(MODEL,), script=script), attempts)
