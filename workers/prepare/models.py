"""Choose among a report's models, and see that each has all its weights, inside the job's folder."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from google.protobuf.message import DecodeError

from workers.contracts.paths import Refused, inside
from workers.contracts.text import quoted
from workers.prepare.inventory import NOT_THE_FILE, Inventory, Item
from workers.prepare.kinds import kind_of
from workers.prepare.outline import Outline, outline

# What people call the model that shows the bug, and the one that they attach to compare with.
_FAILING = re.compile(r"bug|bad|fail|crash|broken|repro|wrong|error|(?<![a-z])min|reduc|issue", re.I)
_WORKING = re.compile(r"good|(?<![a-z])(ok|ref)(?![a-z])|work|fixed|control|expected|baseline|orig", re.I)


def likeliest_first(models: Sequence[Item], named: Sequence[str], scripts: str) -> list[Item]:
    """The report's words decide, then the files' names, then size: a small model is the reduced one."""
    spelled = [name.replace("\\", "/").lower() for name in named]

    def rank(item: Item) -> tuple[int, ...]:
        place = f"/{item.place.lower()}"
        exact = [at for at, name in enumerate(spelled) if place.endswith(f"/{name.lstrip('./')}")]
        loose = [at for at, name in enumerate(spelled) if name.rpartition("/")[2] == item.name.lower()]
        return (
            not (exact or loose or item.name in scripts),
            bool(_WORKING.search(item.place)) - bool(_FAILING.search(item.place)),
            min(exact or loose, default=len(spelled)),
            not exact,
            item.path.stat().st_size,
        )

    return sorted(models, key=rank)


def whole_model(model: Item, inventory: Inventory, spare: Path) -> tuple[Path, Outline]:
    """Where the model lies with its external data beside it. Raises Refused if that cannot be."""
    try:
        shape = outline(model.path)
    except DecodeError:
        raise Refused(f"{quoted(model.name)} is cut short or damaged") from None
    try:
        wanted = {location: inside(model.path.parent, location) for location in shape.locations}
    except Refused as refusal:
        raise Refused(f"{quoted(model.name)} keeps its weights in another file, and {refusal}") from None
    sources = {
        location: _weights(model, location, shape.locations[location], path, inventory)
        for location, path in wanted.items()
    }
    if sources == wanted and all(map(_loadable, wanted.values())):
        return model.path, shape

    # The weights are a link, or were attached apart from the model or under a name that GitHub accepts.
    together = Path(tempfile.mkdtemp(dir=spare, prefix="model-"))
    for location, source in {**sources, model.name: model.path}.items():
        target = inside(together, location)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return together / model.name, shape


def _weights(model: Item, location: str, size: int, beside: Path, inventory: Inventory) -> Path:
    """The file beside the model, or else another of that name, that can hold `size` bytes of weights."""
    if beside.is_file() and not _fault(beside, size):
        return beside
    name = PurePosixPath(location.replace("\\", "/")).name
    named = [item.path for one in (name, f"{name}.txt") for item in inventory.by_name.get(one, ())]
    # A file of that name beside another model holds that model's weights.
    free = [
        path
        for path in named
        if path.parent == model.path.parent or path.parent not in inventory.model_folders
    ]
    # A script's copy of a model lies beside nothing, and its weights beside the attached one.
    files = [beside, *free] if beside.is_file() or model in inventory.items else named
    faults = {path: _fault(path, size) for path in files if path.is_file()}
    for path, fault in faults.items():
        if not fault:
            return path
    fault = next(iter(faults.values()), "is not attached")
    raise Refused(f"{quoted(model.name)} keeps its weights in {quoted(location)}, which {fault}")


def _fault(weights: Path, size: int) -> str | None:
    kind, actual = kind_of(weights), weights.stat().st_size
    if actual and kind in NOT_THE_FILE:
        return NOT_THE_FILE[kind]
    return f"is cut short: it has {actual:,} bytes, and the model reads {size:,}" if actual < size else None


def _loadable(weights: Path) -> bool:
    """onnx refuses external data that is a link, hard or symbolic."""
    return weights.is_file() and not weights.is_symlink() and weights.stat().st_nlink == 1
