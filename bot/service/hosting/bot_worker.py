"""The bot's worker, with Celery beat inside it. Several may run: the tasks do not mind being repeated."""

from __future__ import annotations

import gc

from celery.beat import EmbeddedService, Scheduler

from bot.service.tasks import SCHEDULE
from workers.contracts.messages import BOT_QUEUE
from workers.fleet import Fleet
from workers.fleet.member import Member

# Its tasks wait on GitHub and on downloads, so there are more threads than cores.
THREADS = 8
# With threads, Celery's acknowledgements can lag by a second. This keeps the threads fed meanwhile.
_PREFETCH = 16


def work(fleet: Fleet) -> int:
    # A periodic task that is still queued when the next is due is dropped, so that they never pile up.
    fleet.app.conf.beat_schedule = {
        task: {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 5)}}
        for task, seconds in SCHEDULE.items()
    }
    member = Member(fleet, (BOT_QUEUE,))
    with member.joined():
        for task in SCHEDULE:
            fleet.tell(task)
        # The schedule is not kept on disk: what is due after a restart is known from the database.
        EmbeddedService(fleet.app, thread=True, scheduler_cls=Scheduler).start()
        gc.freeze()  # A full collection would hold SQLite's write lock for a tenth of a second.
        return member.consume("threads", concurrency=THREADS, prefetch=_PREFETCH)
