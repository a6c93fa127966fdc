"""A runner worker: one process that carries out one order at a time."""

from __future__ import annotations

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from runners.host import Host
from runners.locks import locked
from workers.contracts.messages import ORDER_TASK
from workers.fleet.client import Fleet
from workers.fleet.member import Member
from workers.fleet.proofs import Proofs
from workers.fleet.tasks import RunnerContext, carry_out


@contextmanager
def _own_folder(root: Path) -> Iterator[Path]:
    """A folder for this process's jobs. Those that dead workers left are removed first."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        with locked(root / "lock"):
            for left in root.glob("worker-*"):
                with suppress(OSError), locked(left / ".alive", wait=False):
                    shutil.rmtree(left, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(dir=root, prefix="worker-"))
            stack.enter_context(locked(folder / ".alive"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def work(fleet: Fleet, pools: tuple[str, ...], host: Host, proofs: Proofs) -> int:
    """Serves the pools until SIGTERM or SIGINT, which give the order in hand back to its queue."""
    member = Member(fleet, pools, proofs)
    with _own_folder(fleet.settings.data_dir / "work") as folder, member.joined():
        context = RunnerContext(member, host, proofs, folder)

        def task(self: Any, text: str) -> None:
            carry_out(context, self.request.id, text)

        fleet.app.task(name=ORDER_TASK, bind=True, shared=False)(task)
        arguments = (member.leaving, lambda: member.busy)
        threading.Thread(target=proofs.keep_proving, args=arguments, name="proofs", daemon=True).start()
        # Celery's solo pool never forks, which macOS requires, and reserves no second order.
        return member.consume("solo", concurrency=1, prefetch=1)
