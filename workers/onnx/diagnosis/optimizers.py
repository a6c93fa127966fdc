"""Which optimizer is at fault, and which settings let the whole model pass."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from runners.errors import NotRun
from runners.spec import Options
from workers.contracts.observation import Setting
from workers.onnx.diagnosis.case import Sample
from workers.onnx.diagnosis.examine import Examination, examine_sample
from workers.onnx.diagnosis.failure import Failure, passes
from workers.onnx.graph.cut import Cut
from workers.onnx.job import Engine
from workers.search.reduction import each_enough

# A rule, the pass that sets the scene for it, and perhaps one more.
MOST_NAMED = 3


def guilty_optimizers(job: Engine, failure: Failure, cut: Cut) -> tuple[str, ...] | None:
    """Those that cure it when switched off alone. None if it fails without optimizations too."""
    backend = job.backend
    if not (backend.optimizers and backend.unoptimized and backend.without) or failure.stage == "import":
        return None
    names, without = backend.optimizers(job.options), backend.without
    if not names or not passes(job, cut, backend.unoptimized(job.options)):
        return None

    def cure(some: Sequence[str]) -> bool:
        return passes(job, cut, without(job.options, list(some)))

    return tuple(itertools.islice(each_enough(names, cure), MOST_NAMED))


def examine_with(case: Sample, options: Options) -> Examination:
    """Raises NotRun."""
    job, own = case.job, case.job.options
    job.options = options
    try:
        return examine_sample(case, thorough=False)
    finally:
        job.options = own


def cures(case: Sample, optimizers: Sequence[str]) -> Iterator[Setting]:
    """Settings with which the whole model was run and passed, the narrowest first."""
    backend, own = case.job.backend, case.job.options
    candidates: dict[str, Options] = {}
    if backend.without:
        for name in optimizers:
            words = f"build without {name}" if " " in name else f"disable the optimizer `{name}`"
            candidates[words] = backend.without(own, [name])
    if backend.unoptimized:
        candidates["turn graph optimizations off"] = backend.unoptimized(own)
    for words, options in candidates.items():
        with contextlib.suppress(NotRun):
            if not examine_with(case, options).failure:
                yield Setting(description=words, options=options)
