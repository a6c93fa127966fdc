"""What a script did, written to the scratch folder as it happens, so that a crash loses none of it."""

from __future__ import annotations

import itertools
import json
import os
from pathlib import Path
from typing import Any

from runners.formats import wire

# Fuzzers loop over thousands of cases. The first few and the last are the ones that a report is about.
_KEPT = 12
_numbers = itertools.count()


def root() -> Path:
    """Given by a variable, since processes that the script starts write here too."""
    return Path(os.environ["WHICHOP_CAPTURE"])


def place(name: str) -> Path:
    return root() / "journal" / name


def new_id() -> str:
    return f"{os.getpid()}-{next(_numbers)}"


def write(section: str, key: str | None = None, **fields: Any) -> str:
    """Add an entry, or more fields to the entry with that key."""
    key = key or new_id()
    with place("entries").open("a") as entries:
        entries.write(json.dumps([section, key, fields]) + "\n")
    return key


def note(sentence: str) -> None:
    write("notes", sentence, text=sentence)


def deviate(kind: str, sentence: str) -> None:
    """The run has just stopped being the reporter's own. The kinds are in `workers.contracts.deviation`."""
    write("deviations", sentence, kind=kind, text=sentence)


def save(stem: str, values: dict[str, Any]) -> str:
    name = f"{stem}.values"
    wire.save(place(name), values)
    return name


def entries() -> dict[str, list[dict[str, Any]]]:
    sections: dict[str, dict[str, dict[str, Any]]] = {}
    with place("entries").open() as lines:
        for line in lines:
            if line.endswith("\n"):
                section, key, fields = json.loads(line)
                sections.setdefault(section, {}).setdefault(key, {"key": key}).update(fields)
    return {section: list(found.values()) for section, found in sections.items()}


def collect(scratch: str) -> dict[str, Any]:
    """The journal and the files that it names, for the host."""
    os.environ["WHICHOP_CAPTURE"] = str(Path(scratch).absolute())
    record = entries()
    handoffs = record.get("handoffs", [])
    failed = [handoff for handoff in handoffs if handoff.get("error")][:_KEPT]
    failed += sorted((one for one in handoffs if "disputed" in one), key=lambda one: -one["disputed"])[:_KEPT]
    kept = {handoff["key"] for handoff in handoffs[:_KEPT] + failed + handoffs[-_KEPT:]}
    record["handoffs"] = [handoff for handoff in handoffs if handoff["key"] in kept]
    calls = record.get("tool_calls", [])
    broke = [call for call in calls[:-_KEPT] if call.get("busy") or call.get("error")]
    record["tool_calls"] = broke[:_KEPT] + calls[-_KEPT:]
    parts = ("model", "inputs", "expected", "seen")
    names = {entry.get(part) for entry in record["handoffs"] + record["tool_calls"] for part in parts}
    names |= {program.get("inputs") for program in record.get("programs", [])}
    # A model with parts has a folder to itself. An absolute name is an attached file.
    tops = {place(name.partition("/")[0]) for name in names if name and not name.startswith("/")}
    paths = [path for top in tops for path in (top.rglob("*") if top.is_dir() else [top]) if path.is_file()]
    inner = [path.relative_to(place("")).as_posix() for path in paths]
    return {"record": record, "files": {name: wire.File(path, name) for name, path in zip(inner, paths)}}
