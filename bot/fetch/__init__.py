"""Links -> files."""

from bot.fetch.gathering import Gathered, LinkFailure, gather
from bot.fetch.policy import Policy
from bot.fetch.store import prune

__all__ = ["Gathered", "LinkFailure", "Policy", "gather", "prune"]
