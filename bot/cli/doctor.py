"""`whichop doctor`: run a known-good model on each backend, and say how to fix those that fail."""

from __future__ import annotations

import argparse
import logging
import platform

from bot.errors import BadInput
from runners import backends
from runners.host import this_host
from workers.releases.proof import examine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pool",
        action="append",
        default=[],
        choices=backends.POOLS,
        help="check only this pool (repeatable)",
    )
    parser.add_argument(
        "--backend",
        action="append",
        default=[],
        metavar="NAME[@VERSION]",
        help="check only this backend (repeatable)",
    )
    parser.epilog = "Exit 1 if something that was named cannot run, or with no options, something on `cpu`."


def main(arguments: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    host = this_host()
    named = [text.strip().partition("@") for text in arguments.backend]
    chosen = [(backends.find(name.lower()), version) for name, _, version in named]
    chosen = chosen or [(backend, "") for backend in backends.every()]
    rows = [
        (pool, backend, version or backends.default_version(backend))
        for pool in dict.fromkeys(arguments.pool or backends.POOLS)
        for backend, version in chosen
        if pool in backend.pools
    ]
    if not rows:
        raise BadInput("none of those backends is on those pools")

    print(f"{platform.system()} {platform.machine()}, environments in {host.cache}")
    width = max(len(f"{backend.name} {version}") for _, backend, version in rows)
    failed, heading = set(), None
    for pool, backend, version in rows:
        if pool != heading:
            print(f"\n{(heading := pool)}", flush=True)
        proof = examine(host, backend, version, pool)
        label = f"{backend.name} {version}".ljust(width)
        print(
            f"  {'no' if proof.reason else 'ok'}  {label}  {proof.reason or proof.device or ''}".rstrip(),
            flush=True,
        )
        if proof.reason:
            failed.add(pool)
    if elsewhere := sorted(failed - {"cpu"}):
        print()
    for pool in elsewhere:
        print(f"To add a machine that has what `{pool}` needs, start `whichop worker --pool {pool}` on it.")
    return int(bool(failed) if arguments.pool or arguments.backend else "cpu" in failed)
