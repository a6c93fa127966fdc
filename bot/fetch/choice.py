"""Which of a repository's files a report is about."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from bot.fetch.errors import FetchError
from workers.contracts.text import quoted, quoted_list

_MODEL = re.compile(r"\.(onnx|mlmodel)(\.(zip|gz|txt))?$")
_INPUTS = re.compile(r"\.(npy|npz|pb|pkl)$")
_REDUCED = re.compile(r"_(quantized|quant|fp16|q?u?int8|q4|q4f16|bnb4|O[1-4])(_\w+)?\.onnx$")
_SETTINGS = re.compile(r"\.(json|txt|model|jinja|tiktoken|ya?ml)$")
# An encoder and a decoder in two forms each. With more, the report has to say which.
_MOST_MODELS = 4
# Beyond this many, they are a data set or a project, and not a repro's.
_MOST_BESIDE = 8
# A pipeline of several parts has a few settings files for each.
_MOST_SETTINGS = 64

# Is told, in one clause, of files that a limit of ours leaves out.
LeftOut = Callable[[str], None]


class TooManyModels(FetchError):
    """The reporter can say which one fails."""


def first(paths: Sequence[str], most: int, what: str, left_out: LeftOut) -> list[str]:
    if len(paths) > most:
        left_out(f"at most {most} {what} are fetched, which leaves out {quoted_list(paths[most:])}")
    return list(paths[:most])


def _all_or_none(paths: list[str], what: str, left_out: LeftOut) -> list[str]:
    if len(paths) <= _MOST_BESIDE:
        return paths
    left_out(
        f"{what} are fetched only if there are at most {_MOST_BESIDE}, which leaves out {quoted_list(paths)}"
    )
    return []


def models_among(
    paths: Sequence[str], named: Sequence[str], suffix: str | None, what: str, left_out: LeftOut
) -> list[str]:
    """Raises FetchError if there are none, or too many to guess."""
    models = [path for path in paths if _MODEL.search(path)]
    for name in named:
        if found := [
            path for path in models if PurePosixPath(path).name in (name, f"{name}.zip", f"{name}.txt")
        ]:
            return first(found, _MOST_MODELS, "models of a repository", left_out)
    if suffix and suffix != ".onnx":
        models = [path for path in models if path.endswith(suffix)]
    else:
        models = [path for path in models if not _REDUCED.search(path)] or models
    # transformers.js loads the merged decoder, which stands for the other two.
    if any("_merged" in path for path in models):
        models = [
            path for path in models if "_merged" in path or not PurePosixPath(path).name.startswith("decoder")
        ]
    if len(models) > _MOST_MODELS:
        raise TooManyModels(
            f"{what} holds {len(models)} models, more than the {_MOST_MODELS} that are fetched, "
            "and the report does not say which one fails"
        )
    archives = [path for path in paths if path.endswith((".zip", ".tar.gz"))]
    found = (
        models
        or [path for path in paths if ".mlpackage/" in path]
        or (archives if len(archives) == 1 else [])
    )
    if not found:
        raise FetchError(f"{what} holds no {quoted(named[0] if named else '*' + (suffix or '.onnx'))}")
    return found


def inputs_beside(paths: Sequence[str], models: Collection[str], left_out: LeftOut) -> list[str]:
    folders = {PurePosixPath(model).parent for model in models}
    found = [
        path
        for path in paths
        if _INPUTS.search(path) and PurePosixPath(path.replace("test_data_set_0/", "")).parent in folders
    ]
    return _all_or_none(found, "the input files beside a model", left_out)


def scripts_among(paths: Sequence[str], beside_model: bool, left_out: LeftOut) -> list[str]:
    """With the model in hand, the scripts around it are more often an application than a repro."""
    found = [path for path in paths if path.endswith((".py", ".ipynb"))]
    if beside_model:
        found = [path for path in found if re.search(r"repro|bug|issue|compare", path)]
    return _all_or_none(found, "a repository's scripts", left_out)


def pretrained_among(paths: Sequence[str], with_weights: bool, left_out: LeftOut) -> list[str]:
    """What `from_pretrained` reads: the settings, and the weights in one format."""
    shallow = [
        path for path in paths if path.count("/") <= 1 and not re.match(r"(onnx|openvino|coreml|runs)/", path)
    ]
    weights = [path for path in shallow if path.endswith(".safetensors")] or [
        path for path in shallow if re.search(r"pytorch_model[\w-]*\.bin$", path)
    ]
    settings = [path for path in shallow if _SETTINGS.search(path)]
    return first(settings, _MOST_SETTINGS, "settings files", left_out) + (weights if with_weights else [])
