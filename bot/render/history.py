"""The headline of a case that has since been run on other releases or builds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import UNSET, Struct
from msgspec.structs import replace
from packaging.version import Version

from bot.judge import Result
from bot.render.headline import headline, headline_lines
from bot.render.text import code, plain, prose
from workers.contracts.observation import Run
from workers.releases.versions import ordinal

# The line must stay one that is read at a glance. The page has them all.
MOST_TOLD = 6


class Tried(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a case does on one release or build."""

    version: str
    outcome: Literal["fails", "passes", "unsettled", "not-run", "running"]
    reason: str | None = None
    build: str | None = None  # its name
    added: bool = False  # by a command or a digest, so the first answer does not tell of it

    @property
    def settled(self) -> bool:
        return self.outcome in ("fails", "passes")

    @property
    def place(self) -> Version:
        return ordinal(self.version) or Version("0")


def headline_with(result: Result, history: Sequence[Tried]) -> str:
    """`history` has the releases in order, and then the builds."""
    if not any(one.added for one in history):
        return headline(result)
    releases = [one for one in history if not one.build and one.outcome not in ("not-run", "running")]
    # What was said of the newest release, and the advice that rests on it, may be out of date.
    overtaken = bool(releases) and releases[-1].added and result.verdict in ("reproduced", "not-reproduced")
    first, second, *rest = [*headline_lines(result), ""]
    if overtaken:
        # With no newest release to tell of, the second line keeps what else it says.
        second = headline_lines(_up_to(result, None))[1]
        regressed = result.verdict == "not-reproduced" and releases[-1].outcome == "fails"
        rest = [] if regressed else headline_lines(_up_to(result, releases[-1]))[2:]
    told = _told(result, history, every_change=overtaken)
    return "\n".join(filter(None, [first, f"{second} {told}".strip(), *rest]))


def _up_to(result: Result, last: Tried | None) -> Result:
    """As if that were the newest release, and there had been no search."""
    first = replace(result.runs[0], newest=False, every_release=False)
    runs = [first]
    if last:
        outcome: Literal["passes", "fails"] = "passes" if last.outcome == "passes" else "fails"
        runs.append(
            Run(backend=first.backend, version=last.version, pool=first.pool, outcome=outcome, newest=True)
        )
    findings = tuple(replace(one, releases=None, fixed_in=UNSET) for one in result.findings)
    return replace(result, runs=tuple(runs), findings=findings)


def _name(one: Tried) -> str:
    return f"{plain(one.build, 40)} ({code(one.version, 60)})" if one.build else plain(one.version, 60)


def _told(result: Result, history: Sequence[Tried], every_change: bool) -> str:
    own = next((one for one in history if one.version == result.runs[0].version and one.settled), None)
    clauses = [f"{own.outcome} on {_name(own)}"] if own else []
    start = own.place if own else Version("0")
    # Of a build that was made again, only the last counts.
    others = {one.build or one.version: one for one in history if one is not own}.values()
    is_bug = bool(result.findings) and result.findings[0].same_as_reported is not False
    released = said = own.outcome if own else None
    earlier, later, open_ends = [], [], []
    for one in sorted(
        others, key=lambda one: (max(one.place, start), True) if one.build else (one.place, False)
    ):
        if not one.settled:
            open_ends += [_open_end(one)] if one.added else []
        elif one.place < start and not one.build:
            earlier += [f"{one.outcome} on {_name(one)}"] if one.added else []
        elif one.added or (every_change and not one.build and one.outcome != released):
            later.append(_clause(one, released, said, is_bug))
            said = one.outcome
        if one.settled and not one.build and one.place >= start:
            released = one.outcome
    text = ", ".join([*earlier[-MOST_TOLD:], *clauses, *later[-MOST_TOLD:]])
    return " ".join([*([f"{text[:1].upper()}{text[1:]}."] if text else []), *open_ends[-MOST_TOLD:]])


def _clause(one: Tried, released: str | None, said: str | None, is_bug: bool) -> str:
    """`released` is the outcome on the release before it, and `said` the last one in the sentence."""
    if one.outcome == "passes":
        return f"**fixed by {_name(one)}**" if is_bug and released == "fails" else f"passes on {_name(one)}"
    if "passes" in (released, said):
        return f"**fails {'again ' if is_bug else ''}on {_name(one)}**"
    return f"{'still ' if said else ''}fails on {_name(one)}"


def _open_end(one: Tried) -> str:
    if one.outcome == "running":
        return f"It is being run on {_name(one)}."
    verdict = "Not run" if one.outcome == "not-run" else "Not settled"
    return f"**{verdict} on {_name(one)}:** {prose((one.reason or 'no reason was given').rstrip('.'), 300)}."
