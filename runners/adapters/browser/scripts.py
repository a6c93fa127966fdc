"""Describes a JavaScript library, and reads the code under `pages/` that trials and repro pages share."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Library:
    package: str  # on npm
    file: str  # the entry, inside the package
    script: str  # the file under `pages/` that defines `start`, `load` and `run` for it
    options: dict[str, Any] = field(default_factory=dict)  # given to `load`
    webgpu: bool = True


def source(*names: str) -> str:
    folder = Path(__file__).with_name("pages")
    return "".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in names)
