"""What every member of the fleet is told by its environment. None of it opens GitHub or the database."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from runners.host import GIB, number_setting

DAY = 24 * 3600
# Where `whichop serve` leaves its private Redis's address, for the other commands on the machine.
BROKER_FILE = "broker-url"


@dataclass(frozen=True)
class FleetSettings:
    data_dir: Path
    broker_url: str | None = field(default=None, repr=False)  # None: `whichop serve` starts its own
    files_url: str | None = field(default=None, repr=False)  # None: a folder under `data_dir`
    backends: tuple[str, ...] | None = None  # that a worker proves at start; None: all of its pools'
    # Silence for this long means death. It outlasts a Redis restart or a machine that swaps.
    lease_seconds: float = 30
    # A sweep reads only open work, so it can be frequent.
    sweep_seconds: float = 10
    # Some thousands of ordinary reports, or twenty of the largest.
    quota: int = 100 * GIB
    # Most issues are answered or abandoned within a quarter.
    expiry_seconds: float = 90 * DAY
    # Left free for the database and Redis, which must be able to write for anything to recover.
    floor: int = GIB

    @property
    def beat_seconds(self) -> float:
        """Between heartbeats. It is also how long a stop takes to be noticed."""
        return min(2, self.lease_seconds / 5)

    def broker(self) -> str:
        """The broker to connect to: the one that was set, or else that of `whichop serve` on this machine."""
        if self.broker_url:
            return self.broker_url
        try:
            return (self.data_dir / BROKER_FILE).read_text().strip()
        except FileNotFoundError:
            raise ValueError(
                f"WHICHOP_BROKER_URL is not set, and no `whichop serve` is running with {self.data_dir}"
            ) from None


def _address(variables: Mapping[str, str], name: str, schemes: tuple[str, ...], example: str) -> str | None:
    text = variables.get(name, "").strip()
    if not text:
        return None
    try:
        parts = urlsplit(text)
        fits = parts.scheme in schemes and parts.port != 0 and bool(parts.hostname or parts.path)
    except ValueError:
        fits = False
    if not fits:
        # The value is not repeated, since it may hold a password.
        raise ValueError(f"{name} must look like {example}, with signs in a password percent-encoded")
    return text


def fleet_settings(variables: Mapping[str, str] = os.environ) -> FleetSettings:
    """Raises ValueError for a bad setting."""
    data = Path(variables.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "whichop"
    backends = variables.get("WHICHOP_BACKENDS", "").replace(",", " ").split()
    amount = partial(number_setting, variables=variables)
    return FleetSettings(
        data_dir=Path(variables.get("WHICHOP_DATA_DIR", "").strip() or data).expanduser().resolve(),
        broker_url=_address(
            variables, "WHICHOP_BROKER_URL", ("redis", "rediss"), "rediss://:PASSWORD@HOST:6379/0"
        ),
        files_url=_address(
            variables, "WHICHOP_FILES_URL", ("s3", "file", ""), "s3://BUCKET/PREFIX or file:///FOLDER"
        ),
        backends=tuple(name for name in backends if name != "none") if backends else None,
        lease_seconds=amount("WHICHOP_LEASE_SECONDS", FleetSettings.lease_seconds),
        sweep_seconds=amount("WHICHOP_SWEEP_SECONDS", FleetSettings.sweep_seconds),
        quota=int(amount("WHICHOP_FILES_QUOTA_GIB", FleetSettings.quota, GIB)),
        expiry_seconds=amount("WHICHOP_FILES_EXPIRY_DAYS", FleetSettings.expiry_seconds, DAY),
        floor=int(amount("WHICHOP_DISK_FLOOR_GIB", FleetSettings.floor, GIB)),
    )
