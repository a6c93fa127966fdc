"""The cells of a Jupyter notebook."""

from __future__ import annotations

import json
from typing import NamedTuple


class Cell(NamedTuple):
    source: str
    is_code: bool
    errors: tuple[str, ...]  # that running it raised


def cells_of(text: str) -> list[Cell]:
    """Empty if the text is not a notebook."""
    try:
        return [
            Cell(
                "".join(cell["source"]),
                cell["cell_type"] == "code",
                tuple(
                    f"{out['ename']}: {out['evalue']}" for out in cell.get("outputs", ()) if "ename" in out
                ),
            )
            for cell in json.loads(text)["cells"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
