"""Where fetching may connect, and how much it may take."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Callable
from dataclasses import dataclass

from bot.fetch.errors import FetchError
from runners.errors import BadSetting
from runners.settings import GIB, LocalSettings, local_settings
from workers.contracts.text import quoted

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Azure serves its machines' configuration from this address, which is otherwise a public one.
_AZURE_HOST = ipaddress.ip_address("168.63.129.16")


def _resolve(host: str, port: int) -> list[tuple[str, int]]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [(str(address[0]), port) for *_, address in found]


@dataclass(frozen=True)
class Policy:
    # Host names, addresses and networks that may be reached although they are not public.
    allow: tuple[str, ...] = ()
    # These two are for all of a report's links together.
    size: int = int(LocalSettings.fetch_max_gib * GIB)
    seconds: float = LocalSettings.fetch_seconds
    # Sites that build an archive or scan for viruses can be silent for half of this.
    silence: float = 60
    # Before the second and the third try.
    pauses: tuple[float, ...] = (1, 5)
    resolve: Callable[[str, int], list[tuple[str, int]]] = _resolve

    def addresses(self, host: str, port: int) -> list[tuple[str, int]]:
        """Where to connect. The name is resolved only here, so its answer cannot change after the check."""
        found = [pair for pair in dict.fromkeys(self.resolve(host, port)) if self.permits(host, pair[0])]
        if not found:
            raise FetchError(f"{quoted(host)} is not a public address")
        return found

    def permits(self, host: str, address: str) -> bool:
        if is_public(address) or host.lower().rstrip(".") in self.allow:
            return True
        networks = filter(None, map(_network, self.allow))
        return any(ipaddress.ip_address(address) in network for network in networks)


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        # These carry an IPv4 address, and a gateway would deliver to it.
        carried = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if inner := carried or address.ipv4_mapped or address.sixtofour:
            return is_public(str(inner))
        if address.teredo or address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved or address == _AZURE_HOST)


def operator_policy() -> Policy:
    """Raises BadSetting."""
    settings = local_settings()
    for entry in settings.fetch_allow:
        if not _network(entry) and not entry.replace("-", "").replace(".", "").replace("_", "").isalnum():
            raise BadSetting(f"WHICHOP_FETCH_ALLOW takes host names, addresses and networks, not {entry!r}")
    return Policy(settings.fetch_allow, int(settings.fetch_max_gib * GIB), settings.fetch_seconds)


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
