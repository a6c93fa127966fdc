"""Run a reporter's script and note what it hands to a backend. Works on Python 3.7 and numpy 1."""

from __future__ import annotations

from typing import Callable

# Off in a script's first run, which only watches. On, the script is helped past what would stop it.
repairing = False
# Those of `workers.scripts.recipe.Repair` that this run makes.
repairs: list[str] = []

# Comparisons that are made once it has ended.
after_the_script: list[Callable[[], None]] = []

# A pasted script that lacks its end raises a SyntaxError with these words in its place.
CUT_OFF = "the report's text ends at "
# Variables that an excerpt takes from the rest of its program, and whose values hardly matter.
USUAL_VALUES = {"device": "cpu", "batch_size": 1, "verbose": False}
