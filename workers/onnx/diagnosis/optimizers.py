"""Which optimizer is at fault, and which settings let the whole model pass."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from runners.errors import NotRun
from runners.spec import Options
from workers.contracts.observation import Setting
from workers.onnx.diagnosis.examine import Examination, examine_sample
from workers.onnx.diagnosis.failure import Failure, passes
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut
from workers.search.reduction import each_enough

# A rule, the pass that enables it, and perhaps one more.
MOST_NAMED = 3


def guilty_optimizers(engine: Engine, failure: Failure, cut: Cut) -> tuple[str, ...] | None:
    """Those that cure it when switched off alone. None if it fails without optimizations too."""
    backend = engine.backend
    if not (backend.optimizers and backend.unoptimized and backend.without) or failure.stage == "import":
        return None
    names, without = backend.optimizers(engine.options), backend.without
    if not names or not passes(engine, cut, backend.unoptimized(engine.options)):
        return None

    def cure(some: Sequence[str]) -> bool:
        return passes(engine, cut, without(engine.options, list(some)))

    return tuple(itertools.islice(each_enough(names, cure), MOST_NAMED))


def examine_with(sample: Sample, options: Options) -> Examination:
    """Raises NotRun."""
    with sample.engine.using(options=options):
        return examine_sample(sample, thorough=False)


def cures(sample: Sample, optimizers: Sequence[str]) -> Iterator[Setting]:
    """Settings with which the whole model was run and passed, the narrowest first."""
    backend, own = sample.engine.backend, sample.engine.options
    candidates: dict[str, Options] = {}
    if backend.without:
        for name in optimizers:
            words = f"build without {name}" if " " in name else f"disable the optimizer `{name}`"
            candidates[words] = backend.without(own, [name])
    if backend.unoptimized:
        candidates["turn graph optimizations off"] = backend.unoptimized(own)
    for words, options in candidates.items():
        with contextlib.suppress(NotRun):
            there = examine_with(sample, options)
            if not there.failure and (there.checked or not sample.wrong(there.outcome.outputs[0])):
                yield Setting(description=words, options=options)
