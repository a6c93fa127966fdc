"""Make subjects of the models and inputs that a report holds as files or as text."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runners.errors import NotInstallable
from workers.contracts.subject import Materials, Subject
from workers.materials.inventory import Inventory, Item
from workers.materials.models import likeliest_first, whole_model
from workers.materials.outline import Outline
from workers.materials.sandboxed import Sandboxed
from workers.materials.unpack import Refused, quoted

# Each is investigated in turn. A report compares two models, rarely three.
MOST_SUBJECTS = 4
# A model has a few dozen inputs at most, a file each. The rest of a data set is left unread.
_MOST_DATA_FILES = 64
# Text is some five times the size of the model that it spells, and is pasted or written by hand.
_MOST_TEXT = 64 << 20


@dataclass
class Attached:
    materials: Materials
    inventory: Inventory
    folder: Path
    out: Path
    sandboxed: Sandboxed
    refusals: list[str] = field(default_factory=list)  # of models
    with_weights: dict[str, str] = field(
        default_factory=dict
    )  # place -> where it lies beside its external data
    _loaded: dict[Item, Any] = field(default_factory=dict)

    def subjects(self) -> Iterator[Subject]:
        """The likeliest first."""
        scripts = "\n".join(" ".join((s.source, *s.arguments)) for s in self.materials.scripts)
        models = self.inventory.of("onnx", "onnx-text", "coreml", "mlpackage")
        for item in [*likeliest_first(models, self.materials.named_files, scripts), *self._pasted()]:
            try:
                yield self._subject(item)
            except Refused as refusal:
                self.refusals.append(str(refusal))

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
        inputs, notes = self.inputs(item, shape)
        return Subject(kind="onnx", path=self.relative(path), name=item.name, inputs=inputs, notes=notes)

    def _parsed(self, item: Item) -> Item:
        pasted = item.path.parent == self.out
        name = item.name if pasted else quoted(item.name)
        if item.path.stat().st_size > _MOST_TEXT:
            raise Refused(f"{name} is over {_MOST_TEXT >> 20} MiB, the most that is read as text")
        raw = item.path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
        path = self._new_folder() / "model.onnx"
        path.write_bytes(self.sandboxed.parse_model(text.replace("\xa0", " "), name))
        return Item(path, "onnx", path.name if pasted else item.place)

    def inputs(self, model: Item, shape: Outline) -> tuple[str | None, tuple[str, ...]]:
        """The file of the reporter's feeds for a model, and what to say about data that went unused."""
        files = self.inventory.of("npz", "npy", "tensor", "json", "pickle", "torch")
        if self.materials.pasted_inputs:
            pasted = self.out / "pasted-inputs.json"
            pasted.write_text(self.materials.pasted_inputs)
            files = [*files, Item(pasted, "json", pasted.name)]
        if not files or not shape.inputs:
            return None, ()
        # Only now, so that a bare model is prepared without numpy.
        from runners.guest import wire
        from workers.materials import arrays, feeds

        files = feeds.likeliest_first(files, model, self.materials.named_files)[:_MOST_DATA_FILES]
        notes: list[str] = []
        values: dict[str, Any] = {}
        loaded: dict[str, Any] = {}
        for item in files:
            # Those that need the sandbox come last, and are not opened if the others sufficed.
            if item.kind in ("pickle", "torch") and all(port.name in values for port in shape.inputs):
                break
            try:
                if item not in self._loaded:
                    self._loaded[item] = arrays.load(item, self.sandboxed)
            except (Refused, NotInstallable) as refusal:
                notes.append(f"{refusal}, so its values were not used.")
                continue
            loaded.setdefault(item.place, self._loaded[item])
            values = feeds.match(loaded, shape)
        if not values:
            meant = [item for item in files if item.place in loaded and feeds.may_be_inputs(item)]
            notes += [f"Nothing in {quoted(item.name)} fits the model's inputs." for item in meant[:1]]
            return None, tuple(notes)
        path = self._new_folder() / "inputs.values"
        wire.save(path, values)
        return self.relative(path), tuple(notes if len(values) < len(shape.inputs) else ())

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.out))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()
