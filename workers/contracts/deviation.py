"""One way in which a run is not the reporter's. The code that makes the change records it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

DeviationKind = Literal[
    "backend",  # another one than the report is about
    "provider",  # the script or the report asks for an execution provider or target that was not used
    "device",  # another GPU, or a phone
    "processor",  # another architecture
    "system",  # another operating system
    "language",  # the reporter's program is in a language that was not run
    "release",  # of the backend
    "packages",  # other releases of the script's libraries, or a stand-in for their behaviour
    "inputs",  # made up
    "options",  # some of what the script does to the model was left out
    "paths",  # a file of the report was found, or written, in another folder
    "stand-in",  # one file was used where the script opens another
    "repaired",  # the script was changed so that it runs
    "continued",  # the script was led past the backend's refusal, to learn its inputs and options
    "stopped",  # the script did not reach its end, or not all that it gave to the backend was run
    "completed",  # lines were added that export, convert or run the reporter's model
    "rebuilt",  # the model was built from the report's words
]


class Deviation(Struct, frozen=True):
    kind: DeviationKind
    text: str  # one sentence, for the comment
