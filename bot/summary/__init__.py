"""From a result to what people read."""

from bot.summary.comment import comment

__all__ = ["comment"]
