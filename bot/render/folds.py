"""The folded parts of a comment: repro, rewrite, place in the graph and the source, error, tests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from bot.judge import Result
from bot.render.phrases import is_long, node_name, release, run_title, typed
from bot.render.picture import picture
from bot.render.text import block, clipped, code, counted, fold, listed, plain, prose, sentence
from bot.render.workarounds import USE
from workers.contracts.observation import Finding, Node, Rewrite, Run, Source, Tensor, Workaround

# A file's name as Markdown: a link, where it can be downloaded.
FileLinker = Callable[[str], str]

# Two scripts of this size leave a third of GitHub's limit for the rest.
LONGEST_SCRIPT = 20_000
# An error's start names it and its end says where. What lies between is a stack.
ERROR_LINES = 8
ERROR_WIDTH = 400
# Nodes, tensors, attributes or runs in one list.
MOST_LISTED = 12
# A longer test is only a file, since the repro has shown the same model.
LONGEST_TEST = 4000
TEST_FORMS = {
    "op-tester": "an `OpTester` case. **Not compiled:** its node and values fail through the Python package",
    "pytest": "a pytest function, which was run and fails",
    "onnx": "the model and its `test_data_set_0` folder, which were run and fail",
}


def folds(result: Result, link: FileLinker, deviations: Sequence[str]) -> Iterator[str]:
    """In the order in which they are shown, which is also the order in which they deserve the room.

    `deviations` are those that do not stand above the folds.
    """
    if result.findings:
        first = result.findings[0]
        yield _repro(first, "Minimal repro", result, link)
        if rewrite := result.rewrite or result.partial_rewrite:
            yield _rewrite(rewrite, result, link)
        if result.workaround:
            use = USE.format(name=link(result.workaround.script))
            yield _change("Workaround script", result.workaround, use, result, link)
        if first.culprit:
            yield fold("Where it is in the graph", picture(first), *map(_node, first.culprit[:MOST_LISTED]))
        yield _where_to_look(first)
    yield _environment(result, deviations)
    if result.findings:
        yield _tests(result.findings[0], result, link)
    for number, finding in enumerate(result.findings[1:], 2):
        yield _repro(finding, f"Minimal repro of problem {number}", result, link)


def _script(name: str, result: Result, link: FileLinker) -> str:
    source = result.texts.get(name)
    if source is None or len(source) > LONGEST_SCRIPT:
        return f"{link(name)} is too long to show here."
    return block(source, "html" if name.endswith(".html") else "python")


def _is_withheld(finding: Finding, result: Result) -> bool:
    """A comment also stands on the run's page, which needs no login."""
    return bool(result.private and finding.minimal and finding.minimal.reporters_weights)


def _repro(finding: Finding, title: str, result: Result, link: FileLinker) -> str:
    minimal = finding.minimal
    if minimal is None:
        return ""
    reduced = minimal.of_nodes and minimal.nodes < minimal.of_nodes
    size = f" ({minimal.nodes:,} of {counted(minimal.of_nodes, 'node')})" if reduced else ""
    use = "Open it in a browser with WebGPU." if minimal.script.endswith(".html") else ""
    if not use and finding.evidence == "executed":
        use = f"It exits with an error on {release(finding.backend, finding.version)}."
    files = listed([link(name) for name in (minimal.script, minimal.model, minimal.inputs) if name])
    weights = " They hold some of the model's own values." if minimal.reporters_weights else ""
    script = "" if _is_withheld(finding, result) else _script(minimal.script, result, link)
    return fold(title + size, use, script, f"Files: {files}.{weights}")


def _place(place: Source) -> str:
    name = code(f"{place.file}:{place.line}" if place.line else place.file, 200)
    name = f"[{name}]({place.url})" if place.url else name  # The judge made the address.
    if place.optimizer:
        return f"- {code(place.optimizer)} is in {name}"
    return f"- {'Called from' if place.caller else 'Raised at'} {name}"


def _where_to_look(finding: Finding) -> str:
    places = "\n".join(map(_place, finding.source))
    return places and fold("Where to look", f"In {release(finding.backend, finding.version)}:", places)


def _tests(finding: Finding, result: Result, link: FileLinker) -> str:
    tests = finding.minimal.tests if finding.minimal else ()
    if not tests:
        return ""
    text = "" if _is_withheld(finding, result) else result.texts.get(tests[0].file, "")
    return fold(
        "Regression test",
        f"For {release(finding.backend, finding.version)}, with expected values from the references:",
        "\n".join(f"- {link(test.file)}: {TEST_FORMS[test.form]}." for test in tests),
        block(text, "python" if tests[0].form == "pytest" else "cpp")
        if 0 < len(text) <= LONGEST_TEST
        else "",
    )


def _rewrite(rewrite: Rewrite, result: Result, link: FileLinker) -> str:
    use = f"Save it as {link(rewrite.script)} and run `python {rewrite.script} model.onnx {rewrite.model}`."
    if any(one.kind == "rebuilt" for one in result.deviations):
        use = f"{link(rewrite.script)} fits only the rebuilt model: make the same change in yours."
    if rewrite.remaining:
        use += " That was checked with the references only, since the backend still fails on the result."
    return _change(
        "Partial rewrite script" if rewrite.remaining else "Rewrite script", rewrite, use, result, link
    )


def _change(title: str, rewrite: Workaround, use: str, result: Result, link: FileLinker) -> str:
    lines = [
        f"{sign} {clipped(line, 200)}"
        for sign, text in (("-", rewrite.before), ("+", rewrite.after))
        for line in _ends(text.splitlines())
    ]
    changes = rewrite.changes[: 2 * MOST_LISTED] if is_long(rewrite) else ()
    return fold(
        title,
        "\n".join(f"{number}. {sentence(text)}" for number, text in enumerate(changes, 1)),
        block("\n".join(lines), "diff") if lines else "",
        _checks(rewrite),
        use,
        _script(rewrite.script, result, link),
    )


def _checks(rewrite: Workaround) -> str:
    if not rewrite.inputs:
        return ""
    inputs = f"Checked on {'; '.join(prose(words, 100) for words in rewrite.inputs[:MOST_LISTED])}."
    if rewrite.tolerance == "no tolerance":
        return f"{inputs} The outputs are equal."
    return f"{inputs} The tolerance is {prose(rewrite.tolerance, 100)}." if rewrite.tolerance else inputs


def _tensor(tensor: Tensor) -> str:
    if not tensor.name and not tensor.dtype:
        return "(left out)"
    name = tensor.role or tensor.name
    return code(f"{name}: {typed(tensor)}" if name else typed(tensor)) + (
        " (constant)" if tensor.constant else ""
    )


def _node(node: Node) -> str:
    rows = {
        "inputs": [_tensor(tensor) for tensor in node.inputs[:MOST_LISTED]],
        "outputs": [_tensor(tensor) for tensor in node.outputs[:MOST_LISTED]],
        "attributes": [code(f"{key}={value}") for key, value in list(node.attributes.items())[:MOST_LISTED]],
    }
    return "\n".join([node_name(node), *(f"- {name}: {', '.join(row)}" for name, row in rows.items() if row)])


def _ends(lines: list[str]) -> list[str]:
    if len(lines) <= 2 * ERROR_LINES + 1:
        return lines
    return [*lines[:ERROR_LINES], f"… {len(lines) - 2 * ERROR_LINES} more lines …", *lines[-ERROR_LINES:]]


def _error(finding: Finding) -> str:
    lines = (finding.error or finding.message).strip().splitlines()
    return block("\n".join(clipped(line, ERROR_WIDTH) for line in _ends(lines)))


def _ran(run: Run) -> str:
    machine = ", ".join(plain(part, 100) for part in dict.fromkeys((run.device, run.processor)) if part)
    details = [
        ("fails" if run.outcome == "fails" else "runs") + (f" on {machine}" if machine else ""),
        "generated inputs" if run.made_up_inputs else "",
        *(
            prose(f"`{gap.output}` holds {gap.got} where {gap.witness} has {gap.wanted}")
            for gap in run.gaps[:2]
        ),
        f"left on the CPU: {listed([code(name, 60) for name in run.on_cpu])}" if run.on_cpu else "",
        prose(run.reason or "", 200).rstrip("."),
    ]
    notes = [sentence(note, 200) for note in run.notes[:3]]
    return " ".join([f"- {run_title(run)}: {'; '.join(filter(None, details))}.", *notes])


def _environment(result: Result, deviations: Sequence[str]) -> str:
    errors = [
        _error(one) for one in result.findings[:3] if one.message.strip() and one.evidence == "executed"
    ]
    ran = "\n".join(_ran(run) for run in result.runs[: 2 * MOST_LISTED] if run.outcome != "not-run")
    tried = ""
    if result.rewrites_tried and not (result.rewrite or result.workaround):
        tried = "\n".join(
            [
                "Rewrites that were rejected:",
                *(f"- {prose(one, 200)}" for one in result.rewrites_tried[:MOST_LISTED]),
            ]
        )
    changes = [f"- {sentence(text)}" for text in deviations[: 3 * MOST_LISTED]]
    how = "How else" if len(deviations) < len(result.deviations) else "How"
    changed = "\n".join([f"{how} this run differs from the report:", *changes]) if changes else ""
    if not (errors or ran or tried or changed):
        return ""
    return fold("Error and environment" if errors else "Environment", *errors, ran, changed, tried)
