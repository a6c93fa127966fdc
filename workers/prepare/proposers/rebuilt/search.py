"""Tries drafts until one gives the pasted error for a reason that is worth telling."""

import contextlib
import itertools
from pathlib import Path

from msgspec.structs import replace

from runners import backends
from runners.environments.releases import released_on
from runners.errors import NotRun
from runners.formats import wire
from runners.host import Host
from runners.spec import Backend
from runners.symptom import SymptomKind
from workers.contracts.deviation import Deviation
from workers.contracts.subject import Materials, Prepared, Subject
from workers.contracts.symptom import reported
from workers.onnx.engine import start_engine
from workers.prepare.proposers.rebuilt import operands, triggers
from workers.prepare.proposers.rebuilt.drafts import drafts
from workers.prepare.proposers.rebuilt.model import ModelDraft, feeds_of
from workers.prepare.proposers.rebuilt.trials import Trials
from workers.releases.versions import Resolved, dated_releases, ordinal, resolve
from workers.search.budget import OutOfTime

# A trial takes some 20 ms, and what is found at all is mostly found in the first fifty.
MOST_DRAFTS = 300
SECONDS = 90
# Of drafts that give the error and are unsound. So many mean that the error is about the reporter's shapes.
MOST_UNSOUND = 12


def rebuilt(materials: Materials, folder: Path, out: Path, host: Host) -> Prepared | None:
    """None if no model gives the error, or if the backend cannot be run: the model is then asked for."""
    errors = [one for one in reported(materials.claim) if one.kind == SymptomKind.ERROR]
    if not (materials.sketch and errors and materials.targets):
        return None
    target, sketch = materials.targets[0], materials.sketch
    backend = backends.find(backends.on_the_cpu(target.backend) or target.backend)
    if not (backend.run and backend.real_pool == "cpu" and next(drafts(sketch, errors[0].text), None)):
        return None
    path, inputs = out / "rebuilt.onnx", out / "rebuilt.values"
    with contextlib.suppress(NotRun, OutOfTime):
        dated = dated_releases(materials, host)
        release = resolve(host, backend, target.version or dated.get(target.backend))
        day = None if target.version else materials.date
        if not sketch.dtypes and not _is_the_reporters(release, backend, day, host):
            # Each release lacks other types, so the one that fails on this one says nothing of theirs.
            sketch = replace(sketch, dtypes=("float",))
        with start_engine(host, backend, release.version, folder, path, target.options, SECONDS) as engine:
            trials = Trials(engine, errors[0])
            guessed = drafts(sketch, errors[0].text, lambda one: trials.ending(one) == "passes")
            failing = (
                one for one in itertools.islice(guessed, MOST_DRAFTS) if trials.ending(one) == "as reported"
            )
            for draft in itertools.islice(failing, MOST_UNSOUND):
                keep, trigger = _explained(draft, trials)
                if keep and trials.ending(draft, typed=True) == "as reported":
                    path.write_bytes(trials.typed(draft).SerializeToString())
                    wire.save(inputs, feeds_of(draft))
                    subject = Subject(
                        kind="onnx",
                        path=path.relative_to(folder).as_posix(),
                        name=path.name,
                        inputs=inputs.relative_to(folder).as_posix(),
                        deviations=(_deviation(draft),),
                        trigger=trigger,
                    )
                    return Prepared(subjects=(subject,), releases=dated)
    return None


def _is_the_reporters(release: Resolved, backend: Backend, day: str | None, host: Host) -> bool:
    """`day` is that of a report which states no version. Patches of one release have the same kernels."""
    if day:
        out = released_on(host, backend.package, release.version)
        return out is not None and out <= day
    theirs, ours = ordinal(release.stated or release.version), ordinal(release.version)
    return bool(theirs and ours and theirs.release[:2] == ours.release[:2])


def _explained(draft: ModelDraft, trials: Trials) -> tuple[bool, str | None]:
    """Any op fails on operands that do not fit, so an unsound draft is kept only for its opset or type."""
    if not trials.is_sound(draft):
        trigger = triggers.of_opsets(draft, trials)
        if not trigger and trials.reported.lacks_op:
            trigger = triggers.of_types(draft, trials)
        return trigger is not None, trigger
    finders = (triggers.of_types, triggers.of_attributes, triggers.of_opsets)
    return True, next(filter(None, (find(draft, trials) for find in finders)), None)


def _deviation(draft: ModelDraft) -> Deviation:
    ops = " and ".join(f"`{node.op}`" for node in draft.nodes)
    dtype = operands.spelled(next(iter(draft.leaves.values())).dtype or "float")
    return Deviation(
        "rebuilt",
        f"The model is only {ops}, at opset {draft.opset} and on `{dtype}`.",
    )
