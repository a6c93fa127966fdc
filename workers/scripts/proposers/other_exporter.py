"""Try torch's other ONNX exporter, for a script that chooses none."""

from collections.abc import Iterator

from workers.contracts.deviation import Deviation
from workers.scripts import model_formats
from workers.scripts.candidate import Candidate, CandidateRun

HOW = "with torch's other exporter"


def _refused(trial: CandidateRun) -> bool:
    return any(not export.done for export in trial.record.exports)


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    recipe = trial.recipe
    export = next((one for one in trial.record.exports if not one.chosen), None)
    if (
        export is None
        or recipe.dynamo is not None
        or not model_formats.may_export_with(recipe, not export.dynamo)
    ):
        return
    if _refused(trial) and trial.obstacle and trial.obstacle.cause is None:
        why = "The default exporter refuses the model"
    elif trial.conclusive and trial.lacks_symptom and "torch" not in recipe.versions:
        why = "The report states no torch"
    else:
        return
    text = f"{why}, so `torch.onnx.export` was given `dynamo={not export.dynamo}`."
    yield trial.candidate.changed(Deviation("repaired", text), dynamo=not export.dynamo)


def keeps(before: CandidateRun, after: CandidateRun) -> bool:
    return after.shows_symptom or (_refused(before) and not _refused(after))
