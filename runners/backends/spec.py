"""What a backend module declares, at the address that the manual gives. It is defined in `runners.spec`."""

from runners.spec import (
    Access,
    Backend,
    Mentions,
    Options,
    Phrase,
    Requirements,
    Scripting,
    SourceRepository,
    Trial,
    Values,
    Watch,
)

__all__ = [
    "Access",
    "Backend",
    "Mentions",
    "Options",
    "Phrase",
    "Requirements",
    "Scripting",
    "SourceRepository",
    "Trial",
    "Values",
    "Watch",
]
