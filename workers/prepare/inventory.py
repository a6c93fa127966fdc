"""List what a report's files hold, with archives opened, and why any of them is of no use."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runners.settings import GIB, local_settings
from workers.contracts.paths import Refused
from workers.contracts.text import quoted
from workers.prepare.kinds import FileKind, kind_of, proper_name
from workers.prepare.unpack import Unpacker, UnpackLimits

# What a failed download leaves.
NOT_THE_FILE: dict[FileKind, str] = {
    "empty": "is empty",
    "html": "is a web page, not the file itself",
    "lfs-pointer": "is a Git LFS pointer, not the file that it stands for",
}
_USELESS: dict[FileKind, str] = {
    **NOT_THE_FILE,
    "ort": "is in the ORT format, and only the `.onnx` file that it was made from can be examined",
    "torch": "is a PyTorch file, and nothing says how to export it to ONNX",
    "safetensors": "holds only weights, with no graph",
}
_MODEL_NAME = re.compile(r"\.(onnx|ort|mlmodel|pt|pth|zip)$", re.I)
# A model, its weights, or an archive that is named for one.
_GIVEN_AS_MODEL = re.compile(
    r"\.(onnx|ort|mlmodel|mlpackage|pth?)([._]data(_\d+)?)?(\.(zip|tar|t?gz|7z|rar))*$"
    r"|model.*\.(zip|tar|t?gz|bz2|xz|7z|rar|zst)$",
    re.I,
)
_ONNX_NAME = re.compile(r"\.(onnx|ort|mlmodel)$", re.I)
# No run opens these, so one that is damaged changes nothing.
_ONLY_TO_READ = re.compile(
    r"((^|[\W_])(logs?|readme)(\.\d+|\.txt)?|\.(out|err|md|pdf))(\.(gz|bz2|xz|zip))?$", re.I
)
MODELS: tuple[FileKind, ...] = ("onnx", "onnx-text", "coreml", "mlpackage")


@dataclass(frozen=True)
class Item:
    path: Path
    kind: FileKind
    place: str  # where the reporter has it: its path in the archive, under its proper name

    @property
    def name(self) -> str:
        return self.place.rpartition("/")[2]


@dataclass(frozen=True)
class Inventory:
    items: tuple[Item, ...]
    refused: tuple[tuple[str, str], ...]  # files that could not be opened: the name, and a clause

    @property
    def refusals(self) -> tuple[str, ...]:
        return tuple(reason for _, reason in self.refused)

    def of(self, *kinds: FileKind) -> list[Item]:
        return [item for item in self.items if item.kind in kinds]

    @cached_property
    def by_name(self) -> dict[str, list[Item]]:
        found: dict[str, list[Item]] = {}
        for item in self.items:
            found.setdefault(item.name, []).append(item)
        return found

    @cached_property
    def model_folders(self) -> set[Path]:
        return {item.path.parent for item in self.of("onnx")}

    def _unusable(self) -> list[Item]:
        named = [item for item in self.items if _MODEL_NAME.search(item.name) and item.kind not in MODELS]
        return named or self.of(*_USELESS)

    def refused_models(self) -> list[str]:
        """What is wrong with each file that was given as a model or as its weights."""
        faults = [*self.refused, *((item.name, _fault(item)) for item in self._unusable())]
        return [reason for name, reason in faults if _GIVEN_AS_MODEL.search(name)]

    def passed_over(self) -> list[str]:
        """Why files that may hold another model were not run. A torch file is only a model's source."""
        posing = [item for item in self._unusable() if _ONNX_NAME.search(item.name)]
        return [*self.refusals, *map(_fault, posing)]

    def why_no_model(self) -> str | None:
        """What is wrong with the file that was most likely meant as the model."""
        if reasons := [*self.refused_models(), *self.refusals, *map(_fault, self._unusable())]:
            return reasons[0]
        if len(self.items) == 1:
            return f"{quoted(self.items[0].name)} is not an ONNX or Core ML model"
        return "none of the attached files is an ONNX or Core ML model" if self.items else None


def _fault(item: Item) -> str:
    return f"{quoted(item.name)} {_USELESS.get(item.kind, 'is not an ONNX or Core ML model')}"


def take_inventory(files: tuple[str, ...], folder: Path, into: Path) -> Inventory:
    items: list[Item] = []
    refused = []
    seen: set[Path] = set()
    unpacker = Unpacker(UnpackLimits(size=int(local_settings().unpack_max_gib * GIB)))
    for number, relative in enumerate(files):
        path = folder / relative
        if not path.exists():
            refused.append((path.name, f"{quoted(path.name)} is missing"))
            continue
        for file in [leaf for leaf in _leaves(path) if leaf not in seen]:
            seen.add(file)
            opened = into / f"{number}-{len(items)}"
            try:
                members = unpacker.unpack(file, opened)
            except Refused as refusal:
                refused.append((file.name, str(refusal)))
                continue
            needed = [(name, why) for name, why in unpacker.unreadable if not _ONLY_TO_READ.search(name)]
            refused += [(name, f"{quoted(name)} in {quoted(file.name)} {why}") for name, why in needed]
            if not members:
                refused.append((file.name, f"{quoted(file.name)} holds no files"))
            root = opened if members != [file] else folder / Path(relative).parts[0]
            items += [_item(member, root) for member in members]
    return Inventory(tuple(_with_packages(items)), tuple(refused))


def _leaves(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def _item(path: Path, root: Path) -> Item:
    above = path.parent.relative_to(root) if path.parent.is_relative_to(root) else Path()
    return Item(path, kind_of(path), (above / proper_name(path)).as_posix())


def _with_packages(items: list[Item]) -> list[Item]:
    """A Core ML package is a folder, and counts as one item."""
    packages = [
        Item(item.path.parent, "mlpackage", item.place.rpartition("/")[0] or "model.mlpackage")
        for item in items
        if item.name == "Manifest.json" and (item.path.parent / "Data").is_dir()
    ]
    parts = {package.path / name for package in packages for name in ("Manifest.json", "Data")}
    return packages + [item for item in items if parts.isdisjoint((item.path, *item.path.parents))]
