"""How backends, nodes, failures and releases are worded, in comments and digests alike."""

from __future__ import annotations

import re
from collections import Counter

from bot.render.text import code, counted, listed, plain, prose
from runners import backends
from workers.contracts.observation import LOSSY, Finding, Node, Run, Tensor, Workaround
from workers.releases.versions import ordinal

FAILS = {
    "error": ("fails", "fail"),
    "warning": ("causes the warning", "cause the warning"),
    "crash": ("crashes", "crash"),
    "hang": ("hangs", "hang"),
    "mismatch": ("gives wrong values", "give wrong values"),
    "unsupported": ("is not supported", "are not supported"),
    "invalid-model": ("is not valid", "are not valid"),
}
TOOL_FAILS = {
    "mismatch": ("is converted wrongly", "are converted wrongly"),
    "invalid-model": ("becomes an invalid graph", "become an invalid graph"),
}
STAGES = {
    "export": "during export",
    "check": "in the checker",
    "infer": "in shape inference",
    "convert-version": "in the version converter",
    "inline": "in the inliner",
    "import": "at import",
    "convert": "during conversion",
    "quantize": "in the quantizer",
    "compile": "at compile time",
    "load": "at load time",
    "run": "at run time",
}
# More shapes than this make a first line that nobody reads. The fold has them all.
MOST_INPUTS = 4
MOST_NAMED, MOST_OPS = 3, 5
LONGEST_CHANGE = 160  # characters: about a line of a comment
COMMIT = re.compile(r"[0-9a-f]{7,40}")
POOL_WORDS = {"cpu": "CPU", "browser": "browser", "linux-gpu": "GPU", "macos-arm": "macOS"}
COMPARISON = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/compare/[\w.+-]+", re.ASCII)


def title(name: str) -> str:
    return next((backend.title for backend in backends.every() if backend.name == name), plain(name, 40))


def tracker(name: str) -> str | None:
    """Where its bugs are filed, as OWNER/NAME. None for all but tools."""
    return next((one.tool.tracker for one in backends.every() if one.name == name and one.tool), None)


def release(name: str, version: str | None) -> str:
    if version and COMMIT.fullmatch(version):
        return f"{title(name)} at commit {code(version[:12])}"
    return f"{title(name)} {plain(version, 40)}" if version else title(name)


def run_title(run: Run) -> str:
    return release(run.backend, run.version) + (f" ({plain(run.variant, 40)})" if run.variant else "")


def device(run: Run) -> str:
    """What it ran on, as the end of a clause; nothing for the CPU. A fold has the full name."""
    if not run.device or run.pool == "cpu":
        return ""
    return " on a software adapter" if "software adapter" in run.device else f" on {plain(run.device, 80)}"


def typed(tensor: Tensor) -> str:
    """`float32[1,6,8,8]`. Not yet escaped."""
    dimensions = ",".join("?" if size is None else str(size) for size in tensor.shape or ())
    return (tensor.dtype or "?") + ("" if tensor.shape is None else f"[{dimensions}]")


def shapes(node: Node) -> str:
    spans = []
    for at, one in enumerate(node.inputs):
        if one.dtype or one.shape is not None:
            spans.append(code(f"{one.role}: {typed(one)}" if one.role else typed(one), 80))
        elif one.role and not one.name and any(later.name for later in node.inputs[at:]):
            spans.append(f"no {code(one.role, 80)}")  # A hole among the inputs is often the trigger.
    more = len(spans) - MOST_INPUTS
    return ", ".join(spans[:MOST_INPUTS]) + (f" and {counted(more, 'more input')}" if more > 0 else "")


def node_name(node: Node) -> str:
    details = [code(node.name, 80)] if node.name and node.name != node.op else []
    if node.inside:
        details.append(f"inside {code(node.inside, 80)}")
    return code(node.op, 60) + (f" ({', '.join(details)})" if details else "")


def nodes(culprit: tuple[Node, ...]) -> str:
    """Of many nodes, their ops say more than the first few names. The fold has those."""
    if len(culprit) <= MOST_NAMED:
        return listed([node_name(node) for node in culprit])
    ops = Counter(node.op for node in culprit)
    return listed([f"{n} × {code(op, 60)}" if n > 1 else code(op, 60) for op, n in ops.items()], MOST_OPS)


def failure(finding: Finding) -> str:
    """What goes wrong, as a clause: "`PRelu` (`PRelu_3`) fails at import with `x: float32[1,6,8,8]`"."""
    several = len(finding.culprit) > 1
    verb = FAILS[finding.kind][several]
    expected = "are expected to" if several else "is expected to"
    if not finding.fatal:
        verb = f"{expected} fall back to the CPU"
    elif finding.evidence == "static" and finding.kind != "invalid-model":
        verb = f"{expected} " + FAILS[finding.kind][1].replace("are not supported", "be rejected")
    elif finding.kind == "mismatch" and finding.stage in LOSSY:
        verb = f"loses far more than rounding {LOSSY[finding.stage]}"
    elif finding.kind in TOOL_FAILS and tracker(finding.backend):
        verb = TOOL_FAILS[finding.kind][several]
    elif finding.kind in ("error", "crash", "hang") and finding.stage in STAGES:
        verb += " " + STAGES[finding.stage]
    if finding.flaky:
        verb += " on some runs"
    if not finding.culprit:
        verb = verb.replace("is not supported", "needs something that is not supported")
        return f"it {verb}" + (f", because {prose(finding.whole_graph)}" if finding.whole_graph else "")
    who = nodes(finding.culprit)
    if finding.unfinished:
        who = f"a part of the graph with {who}"
        verb = verb.replace(FAILS[finding.kind][several], FAILS[finding.kind][0])
    elif several:
        who += " together"
    given = next(filter(None, map(shapes, finding.culprit)), "")
    pause = "," if finding.kind == "mismatch" and finding.stage in LOSSY else ""
    return f"{who} {verb}" + (f"{pause} with {given}" if given else "")


def is_long(cure: Workaround) -> bool:
    """Its changes are then listed in the fold, and only counted in the first lines."""
    return len(cure.changes) > 2 or (len(cure.changes) > 1 and len(cure.summary) > LONGEST_CHANGE)


def change(cure: Workaround) -> str:
    """What to do, as a command."""
    if is_long(cure):
        return f"use the script below, which makes {len(cure.changes)} changes"
    return prose(cure.summary.rstrip("."), 600) or "use the script below"


def _changes(url: str | None) -> str:
    return f" ([changes]({url}))" if url and COMPARISON.fullmatch(url) else ""


def _edge(before: str | None, after: str, untested: tuple[str, ...]) -> str:
    """ "in X", or a range when a release between the two could not be tested."""
    if before and any(_between(before, one, after) for one in untested):
        return f"after {plain(before, 40)}, by {plain(after, 40)}"
    return f"in {plain(after, 40)}"


def _between(low: str, middle: str, high: str) -> bool:
    first, second, third = map(ordinal, (low, middle, high))
    return bool(first and second and third and first < second < third)


def history(finding: Finding) -> str:
    """What the search of releases found, in a sentence or two. Empty when there was none."""
    found = finding.releases
    if found is None:
        return ""
    parts = []
    newest = plain(found.newest or finding.version, 40)
    last_bad = plain(found.last_bad, 40) if found.last_bad else newest
    if isinstance(finding.fixed_in, str):
        when = _edge(found.last_bad, finding.fixed_in, found.untested)
        parts.append(f"**Fixed {when}**{_changes(found.fixed_url)}.")
    elif finding.fixed_in is None and last_bad == newest:
        parts.append(f"**Not fixed:** it fails on the newest release, {newest}.")
    else:
        there = "fails in another way" if finding.fixed_in is None else "could not be tested"
        parts.append(f"It fails like this up to {last_bad}, and {there} on the newest release, {newest}.")
    if isinstance(finding.first_bad, str):
        when = _edge(found.last_good, finding.first_bad, found.untested)
        worked = f": {plain(found.last_good, 40)} passes" if found.last_good else ""
        parts.append(f"**It broke {when}**{_changes(found.broke_url)}{worked}.")
    elif finding.first_bad is None and found.oldest:
        parts.append(
            f"It already fails on {plain(found.oldest, 40)}, the oldest release that could be tested."
        )
    return " ".join(parts)


def run_counter(serial: int) -> str:
    """Without it, a rerun with the same result would change nothing that its asker can see."""
    return f"<sub>Run {serial} of this issue.</sub>" if serial > 1 else ""
