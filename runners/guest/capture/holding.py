"""Runs a script again as a guest starts, up to where it hands over a torch program. Trials fork that."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import sys
from pathlib import Path

from runners.guest.capture import hooks, script, torch_calls
from runners.guest.programs.program import held


def hold(orders: str) -> None:
    """`orders` is a JSON file with the arguments of `script.set_up`, the steps, and which program it is."""
    given = json.loads(Path(orders).read_text(encoding="utf-8"))
    *earlier, last = given["steps"]
    shutil.rmtree(given["set_up"]["scratch"], ignore_errors=True)  # On macOS, each call starts here.
    script.set_up(**given["set_up"])
    screen = os.dup(1)
    for end in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), end)
    for step in earlier:
        if not os.fork():
            try:
                script.execute(**step)
            finally:
                os._exit(0)
        os.wait()
    number = torch_calls.until = given["number"]
    script.execute(**last)
    for end in (1, 2):
        os.dup2(screen, end)
    hooks.stop_watching()
    # The server imports its calls by our own name, which the script had to itself.
    for name in [name for name in sys.modules if name.startswith("_whichop_runners")]:
        sys.modules[name[len("_whichop_") :]] = sys.modules[name]
    if number in held:
        # What the script did only later, as its first run has shown.
        held[number].route = dataclasses.replace(held[number].route, **given["options"])
