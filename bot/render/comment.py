"""Lays a result out as one GitHub comment that always fits."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from bot.judge import GENERATED_INPUTS, Result
from bot.render import question
from bot.render.folds import folds
from bot.render.history import Tried, headline_with
from bot.render.phrases import device, failure, release, run_title
from bot.render.text import code, counted, prose, sentence, table
from workers.contracts.observation import Finding, Run

# GitHub refuses a body over 65,536 characters. The rest is room for the marker and a reply above it.
LIMIT = 60_000
# Of later findings, of notes and of links: more would push the table off the screen.
MOST_POINTS = 5
MOST_ROWS = 24  # every backend, and a second release of each that was asked for
# Deviations that stand in a fold: the first lines tell of the release, and the others change no result.
FOLDED = ("release", "paths", "continued")
FOLDED_BESIDE_A_FINDING = (*FOLDED, "system", "processor", "language", "packages", "rebuilt")


def comment(
    result: Result,
    page_url: str | None = None,
    duplicate_of: int | None = None,
    commands: bool = False,
    downloads: Collection[str] | None = None,
    history: Sequence[Tried] = (),
) -> str:
    """`downloads` are the names served under `page_url`; `commands` tells the reader about `/whichop`."""

    def link(name: str) -> str:
        served = page_url and name in (downloads or ())
        return f"[{code(name)}]({page_url}/{name})" if served else code(name)

    points = _points(result, duplicate_of)
    untold = [one.text for one in result.deviations if f"- {sentence(one.text)}" not in points.split("\n")]
    parts = [headline_with(result, history), points, _table(result), *folds(result, link, untold)]
    return fitted(parts, _footer(result, page_url, commands))


def fitted(parts: Iterable[str], footer: str) -> str:
    """Whole parts are left out, never cut, so that no fence or fold stays open."""
    apology = "Some details were left out to fit GitHub's limit."
    room = LIMIT - len(footer) - len(apology) - len("\n\n\n")
    kept, dropped = [], False
    for part in filter(None, parts):
        if len(part) + 2 <= room:
            kept.append(part)
            room -= len(part) + 2
        else:
            dropped = True
    return "\n\n".join(filter(None, [*kept, apology if dropped else "", footer])) + "\n"


def _later(finding: Finding, first: Finding) -> str:
    if (finding.backend, finding.version) != (first.backend, first.version):
        opening = f"On {release(finding.backend, finding.version)}"
    else:
        opening = "Once that is cured" if finding.evidence == "executed" else "Also"
    if finding.evidence == "executed":
        return f"{opening}, {failure(finding)}."
    return f"{opening} (predicted, not run), {failure(finding)}. {sentence(finding.message, 200)}"


def _points(result: Result, duplicate_of: int | None) -> str:
    """What a reader should know besides the answer."""
    points = (
        [f"Likely a duplicate of #{duplicate_of:d}: the same op fails in the same way."]
        if duplicate_of
        else []
    )
    folded = FOLDED_BESIDE_A_FINDING if result.findings else FOLDED
    changes = [one.text for one in result.deviations if one.kind not in folded and one != GENERATED_INPUTS]
    notes = [*changes, *result.notes]
    if result.runs and result.runs[0].outcome == "not-run":  # What was learnt without running it.
        notes += result.runs[0].notes
    if result.findings:
        first, *later = result.findings
        if first.evidence == "static":  # Its first line is in the headline.
            points += [
                sentence(line.lstrip("-* ")) for line in first.message.strip().splitlines()[1:][:MOST_POINTS]
            ]
        points += [_later(finding, first) for finding in later[:MOST_POINTS]]
        if len(later) > MOST_POINTS:
            points.append(
                f"{counted(len(later) - MOST_POINTS, 'more problem')} can be read in `result.json`."
            )
        if first.unfinished:
            points.append("Time ran out before the graph was fully reduced, so fewer nodes may be enough.")
        notes = [*first.notes, *notes]
    cure = result.rewrite or result.workaround or result.partial_rewrite
    if cure and (costs := [prose(cost).rstrip(".") for cost in cure.costs[:MOST_POINTS]]):
        points.append(f"The rewrite has {'a caveat' if len(costs) == 1 else 'caveats'}: {'; '.join(costs)}.")
    points += question.points(result) if result.question else ()
    # One that is the reason for `not-run` stands in the first line.
    notes = [
        note for note in dict.fromkeys(notes) if note.rstrip(".").lower() != (result.reason or "").lower()
    ]
    points += [sentence(note) for note in notes[:MOST_POINTS]]
    # A link that failed matters only when it may have held what was missing.
    if not result.findings:
        unfetched = list(result.unfetched.items())[:MOST_POINTS]
        points += [f"{code(url, 200)} was not fetched: {prose(why).rstrip('.')}." for url, why in unfetched]
    return "\n".join(f"- {point}" for point in points)


def _outcome(run: Run) -> str:
    if run.outcome == "not-run":
        return prose((run.reason or "no reason was given").rstrip("."), 140)
    where = device(run)
    if run.outcome == "fails":
        return f"**fails**{where}"
    if run.stage == "convert":
        return "converts"
    return f"passes{where}" if run.values_checked else f"runs{where}; values not checked"


def _left_for_a_mac(run: Run) -> bool:
    return run.pool == "macos-arm" and run.outcome == "not-run"


def _table(result: Result) -> str:
    # What does not convert leaves a Mac nothing to run.
    stopped = {run.backend for run in result.runs[:1] if (run.outcome, run.stage) == ("fails", "convert")}
    runs = [run for run in result.runs if not (run.backend in stopped and _left_for_a_mac(run))]
    if len(runs) < 2 or result.subject is None:
        return ""
    converted = {run.backend for run in runs if run.pool == "cpu" and run.outcome != "not-run"}

    def on_a_mac(run: Run) -> bool:
        """Beside the row for its conversion, which would have the same name."""
        return run.backend in converted and run.pool == "macos-arm"

    rows = []
    absent: dict[str, list[str]] = {}  # by reason
    for run in runs[:MOST_ROWS]:
        name = run_title(run) + (" on macOS" if on_a_mac(run) else "")
        if run.outcome == "not-run" and not run.pending:
            absent.setdefault(_outcome(run), []).append(name)
        else:
            rows.append([name, _outcome(run)])
    if absent:
        rows.append(
            ["; ".join(map(", ".join, absent.values())), "; ".join(f"not run: {why}" for why in absent)]
        )
    return table(["Backend", "Result"], rows)


def _footer(result: Result, page_url: str | None, commands: bool) -> str:
    parts = [f"[Logs and files]({page_url})"] if page_url else []
    if result.pending:
        parts.append("This comment is edited as more results come in")
    if commands:
        parts.append("`/whichop rerun` runs it again, `/whichop help` lists the commands")
    return f"<sub>{' · '.join(parts)}</sub>" if parts else ""
