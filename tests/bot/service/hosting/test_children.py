"""Children are restarted, and nothing of them is left however their parent ends."""

import signal
import subprocess
import sys

import psutil
import pytest

from bot.service.hosting.processes import worker
from runners.variables import HIDDEN
from tests.support.waiting import alive, wait_for

PARENT = """
import os, signal
from bot.service.hosting.children import Child, exit_on_signals, running
exit_on_signals()
with running([Child("child", ["sh", "-c", "sleep 600 & echo $$ $!; wait"], os.environ)]):
    signal.pause()
"""


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_killed_child_is_replaced_and_none_outlives_the_parent(ending, status):
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        try:
            child, grandchild = (psutil.Process(int(word)) for word in parent.stdout.readline().split())
            child.kill()
            replacements = {int(word) for word in parent.stdout.readline().split()}
            wait_for(lambda: not alive(grandchild), "the dead child's own child to end")
            family = psutil.Process(parent.pid).children(recursive=True)
            assert replacements <= {process.pid for process in family}
        finally:
            parent.send_signal(ending)
    assert parent.returncode == status
    wait_for(lambda: not any(map(alive, family)), "the children to end")


def test_only_the_bot_is_told_the_secrets():
    shared = {"WHICHOP_BROKER_URL": "1", "UV_INDEX_URL": "2"}
    names = [
        "WHICHOP_GITHUB_PRIVATE_KEY_FILE",
        "WHICHOP_WEBHOOK_SECRET",
        "WHICHOP_DATABASE_URL",
        "PGPASSWORD",
    ]
    variables = shared | dict.fromkeys([*names, "GITHUB_TOKEN"], "secret")
    told = worker(["cpu"], variables).variables
    assert told == shared | {HIDDEN: told[HIDDEN]}
    assert worker(["bot"], variables).variables == variables
