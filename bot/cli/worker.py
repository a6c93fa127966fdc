"""`whichop worker`: join a fleet and take work from its pools."""

from __future__ import annotations

import argparse
import os
import signal

from bot.errors import BadInput
from bot.service.hosting import processes
from bot.service.hosting.children import exit_on_signals, running
from bot.service.hosting.start import join, open_bot, refusing
from runners.backends import POOLS
from runners.variables import for_runners
from workers.contracts.messages import BOT_QUEUE
from workers.fleet.logs import start_logging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pool",
        action="append",
        required=True,
        choices=(*POOLS, BOT_QUEUE),
        help="may be repeated; `bot` talks to GitHub and the database, and runs no reporter's code",
    )
    parser.add_argument("--concurrency", type=int, default=1, metavar="N", help="run N worker processes")


def _run_bot() -> int:
    settings = open_bot()
    start_logging(BOT_QUEUE, [settings.webhook_secret])
    fleet = join()
    from bot.service.hosting import bot_worker

    return bot_worker.work(fleet)


def _run_runner(pools: tuple[str, ...], concurrency: int) -> int:
    from runners.host import this_host
    from workers.fleet import runner
    from workers.fleet.proofs import Proofs

    start_logging("+".join(pools))
    kept = for_runners(os.environ)
    os.environ.clear()
    os.environ.update(kept)
    fleet = join()
    with refusing():
        host = this_host()
        proofs = Proofs(host, pools, fleet.settings)
        fleet.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if concurrency == 1:
        return runner.work(fleet, pools, host, proofs)
    with running([processes.worker(pools, os.environ)] * concurrency):
        while True:
            signal.pause()


def main(arguments: argparse.Namespace) -> int:
    pools = tuple(dict.fromkeys(arguments.pool))
    if arguments.concurrency < 1:
        raise BadInput("--concurrency must be 1 or more")
    if BOT_QUEUE in pools and (len(pools) > 1 or arguments.concurrency > 1):
        raise BadInput("`--pool bot` holds the GitHub key, so it takes no other pool and no --concurrency")
    exit_on_signals()
    return _run_bot() if BOT_QUEUE in pools else _run_runner(pools, arguments.concurrency)
