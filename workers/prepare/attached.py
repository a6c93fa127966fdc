"""Make subjects of the models and inputs that a report holds as files or as text."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from runners.errors import NotInstallable
from runners.formats import wire
from workers.contracts.deviation import Deviation
from workers.contracts.paths import Refused
from workers.contracts.subject import Materials, Subject
from workers.contracts.text import decode, quoted, quoted_list
from workers.prepare import arrays, feeds
from workers.prepare.inventory import MODELS, Inventory, Item
from workers.prepare.kinds import FileKind
from workers.prepare.models import likeliest_first, whole_model
from workers.prepare.outline import Outline
from workers.prepare.proposers.told_values import told_feeds
from workers.prepare.sandboxed import Sandboxed

# Each is investigated in turn. A report compares two models, rarely three.
MOST_SUBJECTS = 4
# A model has a few dozen inputs at most, a file each. The rest of a data set is left unread.
_MOST_DATA_FILES = 64
# Text is some five times the size of the model that it spells, and is pasted or written by hand.
_MOST_TEXT = 64 << 20
# Of files that were refused, each in a sentence of its own. The rest are counted.
_MOST_REFUSALS = 4
_DATA: tuple[FileKind, ...] = ("npz", "npy", "tensor", "json", "pickle", "torch")


@dataclass
class Attached:
    materials: Materials
    inventory: Inventory
    folder: Path
    out: Path
    sandboxed: Sandboxed
    refusals: list[str] = field(default_factory=list)  # of models
    # place -> where it lies beside its external data
    with_weights: dict[str, str] = field(default_factory=dict)
    _loaded: dict[Item, Any] = field(default_factory=dict)

    def subjects(self) -> tuple[Subject, ...]:
        """The likeliest first. Each names the models that are not run."""
        scripts = "\n".join(" ".join((s.source, *s.arguments)) for s in self.materials.scripts)
        models = likeliest_first(self.inventory.of(*MODELS), self.materials.named_files, scripts)
        subjects: list[Subject] = []
        beyond = []
        for item in [*models, *self._pasted()]:
            if len(subjects) == MOST_SUBJECTS:
                beyond.append(item.place)
                continue
            try:
                subjects.append(self._subject(item))
            except Refused as refusal:
                self.refusals.append(str(refusal))
        refused = _sentences([*self.refusals, *self.inventory.passed_over()], "so it was not run")
        stopped = (*(Deviation("stopped", text) for text in refused), *past_the_limit(beyond))
        return tuple(replace(one, deviations=(*one.deviations, *stopped)) for one in subjects)

    def _pasted(self) -> Iterator[Item]:
        for number, text in enumerate(self.materials.model_texts):
            path = self.out / f"pasted-{number}.onnxtxt"
            path.write_text(text, errors="replace")
            yield Item(path, "onnx-text", "the model in the report")

    def _subject(self, item: Item) -> Subject:
        if item.kind in ("coreml", "mlpackage"):
            return Subject(kind="coreml", path=self.relative(item.path), name=item.name)
        if item.kind == "onnx-text":
            item = self._parsed(item)
        path, shape = whole_model(item, self.inventory, self.out)
        if shape.locations:
            self.with_weights[item.place] = self.relative(path)
        inputs, deviations = self.inputs(item, shape)
        return Subject(
            kind="onnx", path=self.relative(path), name=item.name, inputs=inputs, deviations=deviations
        )

    def _parsed(self, item: Item) -> Item:
        pasted = item.path.parent == self.out
        name = item.name if pasted else quoted(item.name)
        if item.path.stat().st_size > _MOST_TEXT:
            raise Refused(f"{name} is over {_MOST_TEXT >> 20} MiB, the most that is read as text")
        try:
            text = decode(item.path.read_bytes())
        except ValueError:
            raise Refused(f"{name} is not a text file") from None
        path = self._new_folder() / "model.onnx"
        path.write_bytes(self.sandboxed.parse_model(text.replace("\xa0", " "), name))
        return Item(path, "onnx", path.name if pasted else item.place)

    def inputs(self, model: Item, shape: Outline) -> tuple[str | None, tuple[Deviation, ...]]:
        """The file of the reporter's feeds for a model, and how it falls short of the data that they gave."""
        path, deviations = self._from_files(model, shape)
        told, read = ({}, ()) if path else told_feeds(self.materials.told_values, shape)
        return (self._saved(told), (*deviations, *read)) if told else (path, deviations)

    def _from_files(self, model: Item, shape: Outline) -> tuple[str | None, tuple[Deviation, ...]]:
        weights = {PurePosixPath(location).name for location in shape.locations}
        items = [
            item for item in self.inventory.items if item.kind not in MODELS and item.name not in weights
        ]
        if self.materials.pasted_inputs:
            pasted = self.out / "pasted-inputs.json"
            pasted.write_text(self.materials.pasted_inputs)
            items.append(Item(pasted, "json", pasted.name))
        if not items or not shape.inputs:
            return None, ()
        files = feeds.likeliest_first([i for i in items if i.kind in _DATA], model)
        meant = {item.place for item in files if feeds.may_be_inputs(item)}
        refused = {item: reason for item in items if (reason := feeds.unreadable(item))}
        loaded: dict[str, Any] = {}
        matched = feeds.match(loaded, shape, meant)
        for item in files[:_MOST_DATA_FILES]:
            # Those that need the sandbox come last, and are not opened if the others sufficed.
            if item.kind in ("pickle", "torch") and all(port.name in matched.feeds for port in shape.inputs):
                break
            try:
                if item not in self._loaded:
                    self._loaded[item] = arrays.load(item, self.sandboxed)
            except (Refused, NotInstallable) as refusal:
                refused[item] = str(refusal)
                continue
            loaded.setdefault(item.place, self._loaded[item])
            matched = feeds.match(loaded, shape, meant)

        lacking = [port.name for port in shape.inputs if port.name not in matched.feeds]
        # The model that the script loads is a copy of one that is attached.
        models = self.inventory.of(*MODELS)
        itself = model if model in models else next((one for one in models if one.name == model.name), model)
        own = feeds.not_for_another(items, itself, models)
        given = [i for i in files if i.place in matched.files or (i in own and i.place in meant)]
        spare = set() if lacking else set(files) - set(given)
        reasons = [why for i, why in refused.items() if i in own and i not in spare]
        opened = [item for item in given if item not in refused]
        texts = [
            *_sentences(reasons, "so its values were not used"),
            *_unused(matched, opened, [item for item in opened if item.place not in loaded]),
            *(_made_up(matched, lacking, opened) if lacking and (given or reasons) else ()),
        ]
        deviations = tuple(Deviation("inputs", text) for text in texts)
        return self._saved(matched.feeds) if matched.feeds else None, deviations

    def _saved(self, values: dict[str, Any]) -> str:
        path = self._new_folder() / "inputs.values"
        wire.save(path, values)
        return self.relative(path)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.out))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


def past_the_limit(names: Sequence[str]) -> tuple[Deviation, ...]:
    if not names:
        return ()
    text = f"At most {MOST_SUBJECTS} models are run for a report, which leaves out {quoted_list(names)}."
    return (Deviation("stopped", text),)


def _sentences(refusals: Sequence[str], effect: str) -> list[str]:
    distinct = list(dict.fromkeys(refusals))
    texts = [f"{clause[0].upper()}{clause[1:]}, {effect}." for clause in distinct[:_MOST_REFUSALS]]
    more = len(distinct) - len(texts)
    return [*texts, f"Of the other files, {more:,} could not be used either."] if more else texts


def _unused(matched: feeds.Matched, files: Sequence[Item], unopened: Sequence[Item]) -> Iterator[str]:
    with_spare = [item for item in files if item.place in matched.unused]
    for item in [item for item in with_spare if item.place in matched.files][:_MOST_REFUSALS]:
        yield f"From {quoted(item.place)}, {quoted_list(matched.unused[item.place])} went unused."
    if whole := [item.place for item in with_spare if item.place not in matched.files]:
        yield f"The values in {quoted_list(whole)} were not used."
    if unopened:
        yield (
            f"Data files are opened until each input has a value, and at most {_MOST_DATA_FILES} of them, "
            f"which leaves out {quoted_list([item.place for item in unopened])}."
        )


def _made_up(matched: feeds.Matched, lacking: Sequence[str], files: Sequence[Item]) -> Iterator[str]:
    for name, file in list(matched.unusable.items())[:_MOST_REFUSALS]:
        yield f"The value for the input {quoted(name)} in {quoted(file)} is no array, so one was made up."
    if rest := [name for name in lacking if name not in matched.unusable]:
        where = quoted_list([item.place for item in files]) or "the report"
        inputs = "inputs" if len(rest) > 1 else "input"
        yield f"Nothing in {where} fits the {inputs} {quoted_list(rest)}, so values were made up."
