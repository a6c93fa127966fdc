"""Words a digest as one GitHub issue that always fits and pings nobody."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from bot.digest.cases import StoredCase
from bot.digest.news import Change, News, TrackRecord
from bot.render.comment import LIMIT
from bot.render.phrases import failure, release, title
from bot.render.text import code, counted, listed, plain, sentence

VERDICTS = {
    "reproduced": "Reproduced",
    "predicted": "Predicted, not run",
    "invalid-model": "Invalid model or input",
    "not-reproduced": "Could not reproduce",
    "needs-info": "Waiting for the reporter",
    "not-run": "Not run",
}
# Each section's share of the issue. Regressions are what it is read for.
SHARES = (0.4, 0.15, 0.05, 0.1, 0.15, 0.1, 0.05)
# For a heading, and the line that says how many were left out.
MARGIN = 200
MOST_NUMBERS = 30


def heading(news: News, week: str) -> str:
    counts = [counted(len(news.regressions), "regression"), f"{len(news.fixes):,} now passing"]
    return f"whichop digest {week}: {', '.join(counts)}"


def body(news: News, issues_url: str) -> str:
    """`issues_url` is the repository's, as in https://github.com/o/r/issues."""
    # A plain #12 would add a line to that issue's timeline every week. GitHub does not track this host.
    quiet = issues_url.replace("https://github.com/", "https://redirect.github.com/", 1)

    def numbers(cases: Sequence[int]) -> str:
        return listed([f"[#{number}]({quiet}/{number})" for number in sorted(cases)], MOST_NUMBERS)

    def grouped(pairs: Iterable[tuple[str, int]], order: Sequence[str] = ()) -> list[str]:
        groups: dict[str, list[int]] = {label: [] for label in order}
        for label, number in pairs:
            groups.setdefault(label, []).append(number)
        labels = order or sorted(groups, key=lambda label: -len(groups[label]))
        return [
            f"{label} ({len(groups[label]):,}): {numbers(groups[label])}" for label in labels if groups[label]
        ]

    verdicts = ((VERDICTS[report.verdict], report.number) for report in news.reports)
    sections = {
        "Regressions": [_regression(change) for change in news.regressions],
        "Open issues that now pass": [_fix(change) for change in news.fixes],
        "Other failures that are gone, which their issues do not report": [
            _fix(change) for change in news.other_fixes
        ],
        "This week's reports": grouped(verdicts, list(VERDICTS.values())),
        "Still failing": grouped((_backend_and_op(case), case.number) for case in news.failing),
        "Not settled": grouped(
            (sentence(f"{title(case.backend)}: {why}", 200).rstrip("."), case.number)
            for case, why in news.not_run
        ),
        "whichop's record": _record(news.record, numbers),
    }
    parts = [
        _section(*section, int(LIMIT * share))
        for section, share in zip(sections.items(), SHARES, strict=True)
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _record(record: TrackRecord, numbers: Callable[[Sequence[int]], str]) -> list[str]:
    total = f"{counted(record.posted, 'comment')} posted, {record.withdrawn:,} withdrawn as wrong."
    recent = [
        f"Withdrawn from {numbers([one.number])}: {plain(one.why, 200) or 'no reason was given'}"
        for one in record.recent
    ]
    return [total, *recent] if record.posted else []


def _section(name: str, lines: list[str], room: int) -> str:
    kept: list[str] = []
    for line in lines:
        room -= len(line) + len("- \n")
        if room < MARGIN:
            kept.append(f"- … and {len(lines) - len(kept):,} more")
            break
        kept.append(f"- {line}")
    return "\n".join([f"### {name}\n", *kept]) if kept else ""


def _issue(case: StoredCase) -> str:
    """A change is worth its one line in the issue's own timeline."""
    return f"#{case.number:d}{'' if case.open else ' **(closed)**'} {plain(case.title, 70)}".rstrip()


def _regression(change: Change) -> str:
    finding = change.case.finding
    what = f" {_capital(failure(finding))}." if finding else ""
    return (
        f"{_issue(change.case)}: passes on {release(change.case.backend, change.before)}, "
        f"**fails on {plain(change.after, 60)}**.{what}"
    )


def _capital(clause: str) -> str:
    return clause[:1].upper() + clause[1:]


def _fix(change: Change) -> str:
    case = change.case
    both = "passes" in case.outcomes(change.after, "minimal")
    models = "the original model and the minimal one pass" if both else "the original passes"
    return (
        f"{_issue(case)}: {_ops(case)} failed on {release(case.backend, change.before)}; "
        f"{models} on **{plain(change.after, 60)}**."
    )


def _ops(case: StoredCase) -> str:
    ops = case.finding.ops if case.finding else ()
    return listed([code(op, 40) for op in ops], 3) or "the whole model"


def _backend_and_op(case: StoredCase) -> str:
    return f"{title(case.backend)}, {_ops(case)}"
