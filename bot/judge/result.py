"""The whole answer to a report, and its form as `result.json`."""

from __future__ import annotations

from typing import Literal

import msgspec
from msgspec import Struct

from workers.contracts.deviation import Deviation
from workers.contracts.observation import Finding, Rewrite, Run, Workaround

Verdict = Literal["invalid-model", "reproduced", "predicted", "not-reproduced", "needs-info", "not-run"]


class Result(Struct, frozen=True, kw_only=True):
    schema: int = 1
    verdict: Verdict
    reason: str | None = None  # needs-info: what to supply; not-run: why
    subject: str | None = None  # the model or script, as the reporter knows it
    runs: tuple[Run, ...] = ()  # the one that the verdict rests on first
    findings: tuple[Finding, ...] = ()
    rewrite: Rewrite | None = None
    workaround: Workaround | None = None  # for a torch program, in place of `rewrite`
    partial_rewrite: Rewrite | None = None  # in place of `rewrite`: it cures some faults, and one remains
    stopped: str | None = None  # why the work ended before it was done
    rewrites_tried: tuple[str, ...] = ()
    deviations: tuple[Deviation, ...] = ()  # of the run that the verdict rests on
    notes: tuple[str, ...] = ()
    unfetched: dict[str, str] = {}  # link -> why
    private: bool = False  # the reporter cannot share the model
    own_check_fails: bool = False  # the script finds the values wrong, and the references do not
    question: bool = False  # a model came with no report, and so asks only whether it works
    pending: bool = False  # some pool has yet to report
    quiet: bool = False  # it meets no row of the judge's table, so it is posted only when asked for
    silence: str | None = None  # why it is quiet
    # Neither is part of `result.json`. Both are keyed by the names that the findings and the rewrite use.
    files: dict[str, str] = {}  # -> path in the job's folder
    texts: dict[str, str] = {}  # -> content


def result_json(result: Result) -> bytes:
    fields = msgspec.to_builtins(result)
    del fields["files"], fields["texts"]
    return msgspec.json.format(msgspec.json.encode(fields), indent=2) + b"\n"
