"""What is read from an issue."""

from __future__ import annotations

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct

from workers.contracts.sketch import Operand, Sketch, ToldValues
from workers.contracts.subject import Claim, Script, Target

Topic = Literal["bug", "feature", "question", "build"]
LinkKind = Literal["file", "repository", "gist", "hub", "drive", "share"]
_CLAIMED = ("error", "complaint", "platform", "processor", "device", "compared_with", "worked_on")


class Comment(Struct, frozen=True, kw_only=True):
    body: str
    author: str | None = None
    by_reporter: bool = False


class Link(Struct, frozen=True, kw_only=True):
    """An address that may hold a model, its inputs or a script."""

    url: str  # as written
    kind: LinkKind = "file"  # repository, gist and hub hold many files; share is a page that hides one
    name: str | None = None  # of the file, where the address or its label tells
    saved_as: str | None = None  # by `curl -o` or `wget -O`


class HubModel(Struct, frozen=True, kw_only=True):
    """A Hugging Face repository that code names by its id."""

    id: str  # `datasets/OWNER/NAME` for a data set's repository, as in its address
    revision: str = "main"
    files: tuple[str, ...] = ()  # that the code asks for by name
    # Set for a transformers.js call: the end of the names of the files that it loads, as "_q4.onnx".
    suffix: str | None = None


class Report(Struct, frozen=True, kw_only=True):
    title: str = ""
    topic: Topic = "bug"
    date: str | None = None  # ISO
    links: tuple[Link, ...] = ()
    hub_models: tuple[HubModel, ...] = ()
    scripts: tuple[Script, ...] = ()  # the likeliest first
    model_texts: tuple[str, ...] = ()
    pasted_inputs: str | None = None  # JSON, of the tensors that JavaScript spells out
    named_files: tuple[str, ...] = ()  # models that the text names, the likeliest first
    packages: tuple[str, ...] = ()
    versions: dict[str, str] = {}
    targets: tuple[Target, ...] = ()  # the failing backends, not those used for comparison
    claim: Claim = Claim()
    private: bool = False  # the reporter says that the model cannot be shared
    needs_no_file: bool = False  # it says where its model is, or is about something that a model cannot show
    tells_of_failure: bool = True  # as opposed to wrong values, speed or a surprise
    # Why code that was pasted cannot be run, as one clause for the reporter.
    unusable: str | None = None
    lacking: str | None = None  # likewise, of code that is valid but not whole
    fragment: Script | None = None  # these three as in `Materials`
    told_inputs: tuple[Operand, ...] = ()
    told_values: tuple[ToldValues, ...] = ()
    sketch: Sketch | None = None  # only where the report points at no model

    @property
    def backends(self) -> tuple[str, ...]:
        return tuple(target.backend for target in self.targets)

    @property
    def has_material(self) -> bool:
        return bool(self.links or self.hub_models or self.scripts or self.model_texts)

    @property
    def actionable(self) -> bool:
        """A model bug with something to run. A script that loads a private model is not that."""
        return self.topic == "bug" and self.has_material and not self.private

    @property
    def fingerprint(self) -> str:
        """Changes when an edit or a comment changes what would be run, and not for mere talk."""
        material = (
            self.topic,
            [(link.url, link.saved_as) for link in self.links],
            self.hub_models,
            [_fields(script, "source", "name", "arguments") for script in self.scripts],
            self.model_texts,
            self.pasted_inputs,
            self.named_files[:1],
            self.packages,
            self.versions,
            self.targets,
            _fields(self.claim, *_CLAIMED),
            self.private,
            # Only where there are any, so that other reports keep the fingerprints that are stored.
            *filter(None, (self.fragment and self.fragment.source, self.told_values)),
        )
        return hashlib.sha256(msgspec.json.encode(material, order="deterministic")).hexdigest()

    def summary(self) -> dict[str, Any]:
        """What `whichop read --json` prints."""
        return {
            "actionable": self.actionable,
            "links": [link.url for link in self.links],
            "scripts": [script.source for script in self.scripts],
            "backends": list(self.backends),
            "versions": self.versions,
            "error": self.claim.error,
            "topic": self.topic,
            "private": self.private,
            "hub_models": [model.id for model in self.hub_models],
            "model_texts": list(self.model_texts),
            "named_files": list(self.named_files),
            "packages": list(self.packages),
            "targets": msgspec.to_builtins(self.targets),
            "claim": msgspec.to_builtins(self.claim),
        }


def _fields(data: Struct, *names: str) -> msgspec.Raw:
    """Only these, so that a field which a release adds changes no fingerprint and starts no run."""
    return msgspec.Raw(msgspec.json.encode({name: getattr(data, name) for name in names}))
