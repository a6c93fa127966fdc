"""The Redis that `whichop serve` starts for itself: on loopback, with a password, and persistent."""

from __future__ import annotations

import os
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import redis

from bot.errors import BadInput
from bot.service.hosting.children import Child, running
from workers.fleet.client import BROKER_FILE

# It loads a few megabytes at most.
_START_SECONDS = 20


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def _await_predecessor(folder: Path) -> None:
    """The Redis of a `serve` that was just killed may still be writing its last."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "pid").read_text()))
        deadline = time.monotonic() + _START_SECONDS
        while Path(process.cwd()) == folder and time.monotonic() < deadline:
            time.sleep(0.05)


def _answers(url: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(redis.RedisError), redis.Redis.from_url(url, socket_timeout=1, retry=None) as client:
            return bool(client.ping())
        time.sleep(0.02)
    return False


@contextmanager
def private_redis(data_dir: Path) -> Iterator[str]:
    """Its address, which is also left in the data folder for `whichop status`."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise BadInput(
            "redis-server is not installed: run `sudo apt install redis-server` or `brew install redis`, "
            "or set WHICHOP_BROKER_URL"
        )
    folder = data_dir / "redis"
    folder.mkdir(mode=0o700, exist_ok=True)
    _await_predecessor(folder)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    password = secrets.token_hex(24)
    url = f"redis://:{password}@127.0.0.1:{port}/0"
    # The password goes in a file, since a command line can be read by everyone.
    lines = [f"requirepass {password}", f"port {port}", "bind 127.0.0.1", "appendonly yes", 'save ""']
    # Its journal holds reports' scripts after they are erased, until heartbeats have filled this much.
    lines.append("auto-aof-rewrite-min-size 1mb")
    _write_private(folder / "redis.conf", "\n".join(lines) + "\n")
    command = [program, str(folder / "redis.conf"), "--dir", str(folder), "--pidfile", "pid"]
    command += ["--logfile", "log", "--loglevel", "warning"]
    with running([Child("redis", command, {"PATH": os.defpath})]):
        if not _answers(url):
            raise BadInput(f"Redis did not start: see {folder / 'log'}. That folder can safely be deleted")
        _write_private(data_dir / BROKER_FILE, url)
        try:
            yield url
        finally:
            (data_dir / BROKER_FILE).unlink(missing_ok=True)
