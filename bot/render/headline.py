"""The first three lines of a comment, which are the whole answer: what, in which releases, what to do."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from bot.judge import Result, Verdict
from bot.render import question, unfinished
from bot.render.phrases import (
    COMMIT,
    STAGES,
    change,
    device,
    failure,
    history,
    nodes,
    release,
    shapes,
    title,
    tracker,
)
from bot.render.text import code, counted, listed, plain, prose, sentence
from bot.render.workarounds import checked
from workers.contracts.observation import Finding, Rewrite, Run
from workers.contracts.subject import UNNAMED_SCRIPT
from workers.contracts.symptom import shown, state

# Of the other exporters, opsets and options that a tool's finding offers.
MOST_ALTERNATIVES = 3


def headline(result: Result) -> str:
    return "\n".join(filter(None, headline_lines(result)))


def headline_lines(result: Result) -> list[str]:
    """The second is about releases. Any but the first may be empty."""
    rebuilt = result.findings and any(one.kind == "rebuilt" for one in result.deviations)
    lines = (_rebuilt if rebuilt else LINES[result.verdict])(result)
    return question.reworded(result, lines) if result.question else lines


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _other_releases(result: Result) -> list[Run]:
    first = result.runs[0]
    return [
        run
        for run in result.runs[1:]
        if run.asked
        and (run.backend, run.variant) == (first.backend, first.variant)
        and run.version != first.version
    ]


def _newest(result: Result) -> Run | None:
    return next((run for run in _other_releases(result) if run.newest and run.outcome != "not-run"), None)


def _cured(result: Result, run: Run) -> bool:
    return state(shown(result.findings[0]), run, None) == "good"


def _passes(run: Run) -> str:
    return "converts" if run.stage == "convert" else "passes"


def _stand_in(run: Run) -> str:
    if not run.stated_version:
        return ""
    if COMMIT.fullmatch(run.stated_version):
        return f"The reported commit, {code(run.stated_version[:12])}, has no package, so a release was run."
    return f"The reported version, {code(run.stated_version, 40)}, has no package, so the nearest was run."


def _gist(message: str) -> str:
    return next((line for line in message.splitlines() if line.strip()), "")


def _on_newest(result: Result) -> str:
    if searched := history(result.findings[0]):
        return searched
    if result.runs[0].newest:
        return "That is the newest release."
    newest = _newest(result)
    if newest is None:
        return ""
    version = plain(newest.version or "", 40)
    if _cured(result, newest) and newest.explanation:
        return f"**That is fixed in the newest release, {version}:** {prose(newest.explanation)}."
    if _cured(result, newest):
        return f"**It {_passes(newest)} on the newest release, {version}.**"
    if newest.outcome == "passes":
        return f"It runs on the newest release, {version}, where its outputs could not be checked."
    return (
        f"It {'fails in another way' if newest.reason else 'still fails'} on the newest release, {version}."
    )


def _checked(rewrite: Rewrite) -> str:
    sets = f" on {counted(len(rewrite.inputs), 'set')} of inputs" if rewrite.inputs else ""
    size = f"{rewrite.largest_difference:.0e}".replace("e-0", "e-")
    difference = f" (largest relative difference {size})" if rewrite.largest_difference else ""
    if rewrite.verified_on == "backend":
        return f"the rewritten model runs there and gives the right outputs{sets}{difference}"
    caveat = f"but was not run on {title(rewrite.backend)}"
    return f"the rewritten model matches the original{sets}{difference}, {caveat}"


def _is_script(result: Result) -> bool:
    return (result.subject or "").endswith(".py")


def _is_fixed(result: Result) -> bool:
    """A fix is worth the upgrade unless the bug came back, or another stops the model there."""
    newest = _newest(result)
    return _cured(result, newest) if newest else isinstance(result.findings[0].fixed_in, str)


def _advice(result: Result) -> str:
    finding, rewrite, fixed = result.findings[0], result.rewrite, _is_fixed(result)
    opening = f"Upgrade, or to stay on {plain(finding.version, 40)}," if fixed else "To work around it,"
    setting = prose(finding.settings[0].description, 200) if finding.settings else ""
    if result.workaround:
        return _joined(
            f"{opening} {change(result.workaround)}: {checked(result.workaround)}.",
            setting and f"It also passes if you {setting}.",
        )
    if rewrite:
        return _joined(
            f"{opening} {change(rewrite)}: {_checked(rewrite)}.",
            setting and f"It also passes if you {setting}.",
        )
    if setting:
        return f"{opening} {setting}: the whole model then passes."
    if fixed:
        return _joined("Upgrade to get the fix.", unfinished.advice(result) if result.partial_rewrite else "")
    if so_far := unfinished.advice(result):
        return so_far
    if _is_script(result) and not (finding.minimal or result.rewrites_tried):
        return "The report's script shows it."
    repro = "A minimal repro is below." if finding.minimal else ""
    return _joined("No rewrite was found." if result.rewrites_tried else "", repro)


def _explanation(finding: Finding) -> str:
    """An op's name explains an error. Without one, the error has to."""
    if finding.culprit or finding.whole_graph or not finding.message.strip():
        return ""
    return f"No single op could be blamed. It says {code(_gist(finding.message).rstrip('.'), 200)}."


def _reproduced(result: Result) -> list[str]:
    finding = result.findings[0]
    where = release(finding.backend, finding.version)
    differs = finding.same_as_reported is False
    if repository := tracker(finding.backend):
        return _in_a_tool(result, finding, repository)
    verdict = f"Fails on {where}, but not as reported" if differs else f"Reproduced on {where}"
    optimizer = f"The optimizer {code(finding.optimizers[0])} causes it." if finding.optimizers else ""
    return [
        _joined(f"**{verdict}:** {failure(finding)}.", _origin(finding), optimizer, _explanation(finding)),
        _joined(_stand_in(result.runs[0]), _on_newest(result)),
        _advice(result),
    ]


def _whose(finding: Finding) -> str:
    """A runtime is cleared only as far as a run has shown."""
    if finding.cleared:
        name, _, version = finding.cleared.partition("@")
        return f"{release(name, version)} is not at fault: it runs the graph as a reference does."
    if finding.kind == "invalid-model":
        return "The graph breaks the standard, so a runtime that refuses it is not at fault."
    return "" if finding.kind == "mismatch" or finding.stage in ("load", "run") else "No runtime is involved."


def _origin(finding: Finding) -> str:
    ops = listed([code(op, 60) for op in dict.fromkeys(node.op for node in finding.became)], 6)
    if finding.origin:
        return f"It is {prose(finding.origin, 300)}{ops and f', and became {ops}'}."
    return ops and f"It became {ops}."


def _in_a_tool(result: Result, finding: Finding, repository: str) -> list[str]:
    where = release(finding.backend, finding.version)
    differs = finding.same_as_reported is False
    verdict = f"Fails in {where}, but not as reported" if differs else f"Reproduced, in {where}"
    advice = (
        _advice(result)
        if finding.settings or result.rewrite or result.workaround or _is_fixed(result)
        else ""
    )
    others = [prose(one.description, 200) for one in finding.settings[1:MOST_ALTERNATIVES]]
    return [
        _joined(f"**{verdict}:** {failure(finding)}.", _origin(finding), _explanation(finding)),
        _joined(_whose(finding), _stand_in(result.runs[0]), _on_newest(result)),
        _joined(
            advice,
            f"It also passes if you {', or '.join(others)}." if others else "",
            f"Such bugs are filed at [{repository}](https://github.com/{repository}/issues).",
        ),
    ]


def _rebuilt(result: Result) -> list[str]:
    """All of it is about our model. Whether the reporter's is like it, only they can tell."""
    finding = result.findings[0]
    where = release(finding.backend, finding.version)
    gives = "gives the same error" if finding.same_as_reported else "fails in another way"
    optimizer = f"The optimizer {code(finding.optimizers[0])} causes it." if finding.optimizers else ""
    invalid = finding.kind == "invalid-model"
    if finding.trigger:  # Beside what is at fault, guessed shapes would be taken for a part of it.
        finding = replace(finding, culprit=tuple(replace(node, inputs=()) for node in finding.culprit))
    advice = (
        _advice(result) if result.rewrite or not invalid else "Correct it in the tool that wrote the model."
    )
    what = failure(finding)
    if invalid:
        ops = listed([code(node.op, 60) for node in finding.culprit]) or "graph"
        what = f"its {ops} breaks the ONNX standard, so the runtime is right to refuse it"
    return [
        _joined(f"**A model rebuilt from this report, not yours, {gives} on {where}:** {what}.", optimizer),
        _joined(
            sentence(finding.trigger, 900) if finding.trigger else "",
            _stand_in(result.runs[0]),
            _on_newest(result),
        ),
        _joined(advice, "Details that the report leaves out were guessed, so yours may differ."),
    ]


def _predicted(result: Result) -> list[str]:
    finding = result.findings[0]
    return [
        f"**Predicted for {release(finding.backend, finding.version)}, not run there:** {failure(finding)}.",
        sentence(_gist(finding.message)),
        _advice(result),
    ]


def _invalid(result: Result) -> list[str]:
    finding = result.findings[0]
    where = release(finding.backend, finding.version)
    what = f"{failure(finding)}." if finding.whole_graph and not finding.culprit else ""
    if finding.culprit:
        given = next(filter(None, map(shapes, finding.culprit)), "")
        what = f"the fault is at {nodes(finding.culprit)}{given and f', which gets {given}'}."
    violation = f"The violation is {code(_gist(finding.message), 300)}." if finding.message.strip() else ""
    said = code(_gist(finding.error or "").rstrip("."), 400)
    return [
        _joined(
            f"**The model or its input is invalid, so this is not a bug in {where}{':' if what else '.'}**",
            what,
        ),
        _joined(
            violation,
            f"{title(finding.backend)} reports it as {said}." if finding.error else "",
        ),
        _advice(result)
        if result.rewrite
        else "Correct it in the model, or in the code that exports or feeds it.",
    ]


def _what_passed(result: Result) -> str:
    run = result.runs[0]
    subject = "your script" if result.subject == UNNAMED_SCRIPT else code(result.subject or "the model", 80)
    if tracker(run.backend):
        tool = STAGES.get(run.stage or "")
        return f"{subject} passes {tool}" if run.stage != "run" and tool else f"{subject} gives a right graph"
    if run.stage == "convert":
        return f"{subject} converts without an error"
    if _is_script(result) and run.stage != "run":
        return f"{subject} runs to its end without an error"
    inputs = " with generated inputs" if run.made_up_inputs else ""
    values = "and its outputs match the references, up to rounding"
    if not run.values_checked:
        values = "though its outputs could not be checked"
    elif run.gaps:
        values = "and its outputs differ from the references, but no more than rounding can explain"
    elif _is_script(result):
        values = "and its values pass the checks that were made"
    return f"{subject} runs{device(run)}{inputs}, {values}"


def _not_reproduced(result: Result) -> list[str]:
    run, newest = result.runs[0], _newest(result)
    version = plain(run.version or "", 40)
    releases = ""
    if run.every_release:
        releases = f"It passes on every release that can be installed, the oldest being {version}."
    elif run.newest:
        releases = "That is the newest release."
    elif newest:
        outcome = f"also {_passes(newest)}" if newest.outcome == "passes" else "**fails**"
        releases = f"It {outcome} on the newest release, {plain(newest.version or '', 40)}."
    stand_in = _stand_in(run)
    if run.stated_version and run.oldest:
        instead = "" if run.every_release else ", so the oldest release was run"
        stand_in = f"The reported version, {code(run.stated_version, 40)}, has no package{instead}."
        advice = f"It may have been fixed since: please try {version} or later."
    elif COMMIT.fullmatch(run.stated_version or "") and not run.made_up_inputs:
        advice = f"That commit may differ from {version}: please try the release."
    elif run.made_up_inputs:
        advice = "If it fails only on certain inputs, please attach them (`.npz`, in a zip)."
    elif any(one.kind == "release" for one in result.deviations) and not run.stated_version:
        advice = "If it still fails for you, please say which release you use."
    elif any(one.kind == "packages" for one in result.deviations):
        advice = "Some packages differ from yours, which may hide the bug: please attach the model."
    else:
        advice = "If it still fails for you, please say how your options or machine differ."
    return [
        f"**Could not reproduce on {release(run.backend, run.version)}:** {_what_passed(result)}.",
        _joined(stand_in, releases),
        advice,
    ]


def _needs_info(result: Result) -> list[str]:
    targets = listed(list(dict.fromkeys(title(run.backend) for run in result.runs)))
    opening = f"**More is needed to reproduce this{f' on {targets}' if targets else ''}:**"
    if result.private:
        return [
            f"{opening} the report says that the model cannot be shared.",
            "`whichop run model.onnx --out result` finds the failing op on your machine and uploads nothing.",
            "The `repro.py` that it writes holds only the failing nodes: read it, and post it if you can.",
        ]
    return [
        f"{opening} {prose((result.reason or '').rstrip('.'))}.",
        "Please attach the model and its inputs in a `.zip`, link to it, or paste a whole Python script "
        "that builds it. whichop will then run it and look for the op at fault.",
    ]


def _not_run(result: Result) -> list[str]:
    run = result.runs[0] if result.runs and result.runs[0].asked else None
    reason = prose((result.reason or "").rstrip("."))
    if run is None:
        return [f"**Not run:** {reason}."]
    where = release(run.backend, run.version)
    if run.explanation:
        return [f"**Not a bug in {where}:** {reason}.", *(sentence(note) for note in run.notes[:1])]
    if run.outcome == "passes":
        return [f"**Not settled:** {reason}.", f"On {where} here, {_what_passed(result)}.", _stand_in(run)]
    verdict = "Not settled" if run.outcome == "fails" else "Not run"
    return [f"**{verdict} on {where}:** {reason}.", "This says nothing about whether the bug is real."]


LINES: dict[Verdict, Callable[[Result], list[str]]] = {
    "invalid-model": _invalid,
    "reproduced": _reproduced,
    "predicted": _predicted,
    "not-reproduced": _not_reproduced,
    "needs-info": _needs_info,
    "not-run": _not_run,
}
