"""From a result to what people read."""

from bot.render.comment import comment

__all__ = ["comment"]
