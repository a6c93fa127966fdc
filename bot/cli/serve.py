"""`whichop serve`: the listener and the bot's worker, and on a single machine Redis and runners too."""

from __future__ import annotations

import argparse
import gc
import logging
import os
import socket
from contextlib import ExitStack

import uvicorn

from bot.errors import BadInput
from bot.service.context import open_service
from bot.service.hosting import processes
from bot.service.hosting.children import exit_on_signals, running
from bot.service.hosting.health import watched
from bot.service.hosting.private_redis import private_redis
from bot.service.hosting.start import join, open_bot, refusing
from bot.service.listener import serving
from bot.service.store.database import connect
from bot.settings import Settings, load
from runners import backends
from runners.locks import locked
from runners.variables import for_runners
from workers.contracts.messages import BOT_QUEUE
from workers.fleet.logs import start_logging

log = logging.getLogger(__name__)

# A request that is still open by then is a download, which can be asked for again.
_DRAIN_SECONDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; default: loopback")
    parser.add_argument(
        "--pool",
        action="append",
        choices=backends.POOLS,
        help="start one runner worker for this pool; may be repeated. "
        "Default: those that suit this machine, or none when WHICHOP_BROKER_URL is set",
    )


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise BadInput(f"cannot listen on {host}:{port}: {error}. Choose another --port or --host") from None
    # Connections inherit this. Without it an answer's body waits 40 ms behind its headers.
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def _start_redis(stack: ExitStack, settings: Settings) -> None:
    try:
        stack.enter_context(locked(settings.data_dir / "serve.lock", wait=False))
    except BlockingIOError:
        raise BadInput(f"another `whichop serve` is using {settings.data_dir}") from None
    with refusing():
        os.environ["WHICHOP_BROKER_URL"] = stack.enter_context(private_redis(settings.data_dir))


def _runner_variables(settings: Settings) -> dict[str, str]:
    # A data folder of their own, without the settings file and the database.
    files = settings.files_url or str(settings.data_dir / "files")
    own = {"WHICHOP_DATA_DIR": str(settings.data_dir / "runners"), "WHICHOP_FILES_URL": files}
    return for_runners(os.environ) | own


def main(arguments: argparse.Namespace) -> int:
    exit_on_signals()
    settings = open_bot()
    start_logging("serve", [settings.webhook_secret])
    pools = arguments.pool or ([] if settings.broker_url else processes.local_pools())
    # Said once here, and not by each runner each time that it is started again.
    for name in settings.backends or ():
        backends.find(name)
    with ExitStack() as stack:
        server = stack.enter_context(_listen(arguments.host, arguments.port))
        if not settings.broker_url:
            _start_redis(stack, settings)
        fleet = join()
        runners = [processes.worker([pool], _runner_variables(settings)) for pool in pools]
        stack.enter_context(running([*runners, processes.worker([BOT_QUEUE], dict(os.environ))]))
        listener = watched(serving(open_service(load())), fleet, connect(settings.database))
        log.info("listening on http://%s:%d/webhook", *server.getsockname()[:2])
        # No access log: a page's address is its password.
        options = uvicorn.Config(
            listener,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        gc.freeze()  # A full collection of what was imported would delay answers by a tenth of a second.
        uvicorn.Server(options).run([server])
    return 0
