"""The ISO week that names a digest."""

from datetime import UTC, datetime


def week_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%G-W%V")
