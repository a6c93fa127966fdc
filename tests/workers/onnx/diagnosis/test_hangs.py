"""A hang is told from slowness, and from waiting for a processor."""

import os
import subprocess
import sys
import time

import pytest

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.guest.clock import LOOK_SECONDS, Clock
from tests.support.engines import floats, ops

NEW, TVM = "onnxruntime@1.32.0", "tvm@0.26.0"
SPIN, SLEEP = "while True: pass", "import time; time.sleep(600)"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")


def test_what_finishes_at_a_smaller_size_is_only_slow(warm):
    # TVM's unscheduled product takes a minute, where the references take a moment.
    text = "g (float[2048,2048] x) => (float[2048,2048] y) { a = MatMul(x, x) y = Neg(a) }"
    with pytest.raises(NotRun, match="a smaller version finishes"):
        warm.investigate(TVM, text, patience=1.5)


def test_what_never_finishes_on_small_tensors_is_a_hang(warm, monkeypatch):
    """No release at hand hangs, so models with a Tanh get a process that really spins."""
    engine = warm.engine(NEW, patience=0.1)
    trial = engine.runner.trial

    def stuck_in_tanh(model, *feeds, **keywords):
        if b"Tanh" not in model.read_bytes():
            return trial(model, *feeds, **{**keywords, "patience": None})
        call = engine.runner.guest.call
        return call("runners.guest.trial:script", patience=keywords["patience"], source=SPIN)

    monkeypatch.setattr(engine.runner, "trial", stuck_in_tanh)
    text = "g (float[300,300] x) => (float[300,300] y) { a = Tanh(x) y = Neg(a) }"
    finding = warm.finding(NEW, text, {"x": floats(300, 300)}, engine=engine)
    assert (finding.kind, ops(finding), finding.culprit[0].inputs[0].shape) == ("hang", ["Tanh"], (300, 300))


@linux_only
@pytest.mark.parametrize(("source", "words"), [(SPIN, "it worked for"), (SLEEP, "it was blocked")])
def test_a_call_is_stopped_by_its_own_clock_whether_busy_or_blocked(warm, source, words):
    reply = warm.engine(NEW).runner.guest.call("runners.guest.trial:script", patience=0.5, source=source)
    assert (reply.status, words in reply.message) == ("hang", True)


@linux_only
def test_waiting_for_a_processor_does_not_count():
    starved, rival = processes = [subprocess.Popen([sys.executable, "-S", "-c", SPIN]) for _ in range(2)]
    try:
        for process in processes:
            os.sched_setaffinity(process.pid, [min(os.sched_getaffinity(0))])
        os.setpriority(os.PRIO_PROCESS, starved.pid, 19)
        clocks = Clock(starved.pid), Clock(rival.pid)
        while clocks[1].seconds < 4 * LOOK_SECONDS:
            time.sleep(LOOK_SECONDS)
            for clock in clocks:
                clock.look()
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert clocks[0].blocked == 0
    assert clocks[0].seconds < clocks[1].seconds / 2


def test_a_trial_that_the_walls_clock_stops_first_is_no_hang(warm, monkeypatch):
    engine = warm.engine(NEW)
    starved = Outcome("hang", "run", "it did not finish in 600 s", own_seconds=30)
    monkeypatch.setattr(engine.runner, "trial", lambda *_, **__: starved)
    with pytest.raises(NotRun, match="too busy"):
        warm.investigate(NEW, "g (float[3] x) => (float[3] y) { y = Neg(x) }", engine=engine)
