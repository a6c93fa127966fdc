"""Text -> Report. Pure: no network, no disk."""

from typing import TYPE_CHECKING

from bot.intake.report import Comment, HubModel, Link, Report
from workers.contracts.text import decode

if TYPE_CHECKING:
    from bot.intake.reading import read

__all__ = ["Comment", "HubModel", "Link", "Report", "decode", "read"]


def __getattr__(name: str) -> object:
    """The parsers take as long to import as the rest of `whichop run`, and a bare model needs none."""
    if name != "read":
        raise AttributeError(name)
    from bot.intake.reading import read

    return read
