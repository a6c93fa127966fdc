"""What one more run of a stored case, on a release or build under test, says of that version. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from enum import Enum

from msgspec import Struct

from bot.digest.cases import PastRun
from bot.digest.history import CaseRun, history
from workers.contracts.observation import Finding


class Effect(Enum):
    """In the order in which they are printed."""

    REGRESSION = "REGRESSION"
    FIXED = "fixed"
    FAILS = "still fails"
    PASSES = "still passes"
    UNSETTLED = "not settled"
    NOT_RUN = "not run"


class Retested(Struct, frozen=True, kw_only=True):
    name: str
    effect: Effect
    ops: tuple[str, ...] = ()
    detail: str = ""


def _ops(finding: Finding | None) -> tuple[str, ...]:
    return finding.ops if finding else ()


def compare(name: str, finding: Finding | None, past: Sequence[PastRun], ran: CaseRun) -> Retested:
    """`finding` is the failure that the case is followed for. `past` are its stored runs, oldest first."""

    def last(outcome: str) -> str | None:
        # The minimal model's pass says nothing of the original.
        models = ("original", ran.model) if outcome == "passes" else ("original", "minimal")
        return next(
            (one.version for one in past[::-1] if one.outcome == outcome and one.model in models), None
        )

    [now] = history(finding, [ran])
    passed, failed, ops = last("passes"), last("fails"), _ops(ran.finding) or _ops(finding)
    if now.outcome == "not-run":
        effect, detail = Effect.NOT_RUN, now.reason or "no reason was given"
    elif ran.run.outcome == "fails" and passed:
        # Any failure counts, since a pass had none.
        said = (ran.finding.message if ran.finding else "").strip().partition("\n")[0][:200]
        effect, ops = Effect.REGRESSION, _ops(ran.finding)
        detail = f"it passed on {passed}" + (f", and now: {said}" if said else "")
    elif now.outcome == "unsettled":
        effect, detail = Effect.UNSETTLED, now.reason or ""
    elif now.outcome == "fails":
        effect, detail = Effect.FAILS, ""
    elif ran.model == "minimal":
        effect, detail = Effect.UNSETTLED, "the minimal model passes, but the original is no longer stored"
    else:
        effect, detail = (Effect.FIXED, f"it failed on {failed}") if failed else (Effect.PASSES, "")
    return Retested(name=name, effect=effect, ops=ops, detail=detail)


def totals(found: Sequence[Retested]) -> str:
    counts = Counter(one.effect for one in found)
    return ", ".join(f"{effect.value.lower()}: {counts[effect]}" for effect in Effect if counts[effect])
