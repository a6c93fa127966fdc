"""What an investigation runs on: a warm backend, the toolbox, a budget, and the trials run so far."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from runners.calls.outcome import Outcome
from runners.calls.runner import Runner
from runners.calls.toolbox import Evaluation, Toolbox
from runners.formats import wire
from runners.host import Host
from runners.spec import Backend, Options, Values
from runners.symptom import Symptom
from workers.contracts.observation import Observation
from workers.search.budget import OutOfTime

if TYPE_CHECKING:
    from onnx import ModelProto, TypeProto

# Remembered outputs, but for the latest, are dropped beyond this. Failures hold none, and always stay.
REMEMBERED_BYTES = 128 << 20
# How long a trial may take, beyond the engine's patience. TVM compiles a node in about 0.1 s.
SECONDS_PER_NODE = 0.5
SECONDS_PER_BYTE = 1e-7
# Granted once, to write up what was found when the budget ended.
OVERTIME = 60


def _size(value: Any) -> int:
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return int(getattr(value, "nbytes", 0))


def _digest(*parts: Any) -> bytes:
    stream = io.BytesIO()
    wire.write(stream, parts)
    return hashlib.blake2b(stream.getbuffer(), digest_size=16).digest()


@dataclass
class Engine:
    """Models are protobufs whose external data lies in `models`, or paths in the job's folder."""

    runner: Runner
    toolbox: Toolbox
    folder: Path
    models: Path  # where the subject's model lies
    options: Options = field(default_factory=dict)
    deadline: float = float("inf")  # on the monotonic clock
    patience: float = 120  # seconds on its own clock before even a tiny model is stopped
    dirty_runs: int = 0  # for a failure that fresh memory hides: see `Runner.trial`
    warnings: tuple[Symptom, ...] = ()  # a passing trial that logs one of these fails
    # Given all that is known so far, whenever that grows, since the work may be ended at any time.
    tell: Callable[[Observation], None] = lambda _: None
    trials: int = 0
    crashes: list[Outcome] = field(default_factory=list)  # of the model in hand and its cuts
    distrusted: set[str] = field(default_factory=set)  # ops that the toolbox's onnxruntime got wrong
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    _remembered: dict[bytes, tuple[Any, int]] = field(default_factory=dict, init=False)
    _held: int = field(default=0, init=False)
    _in_overtime: bool = field(default=False, init=False)
    _lock: threading.Lock = field(
        default_factory=threading.Lock, init=False
    )  # Trials run beside the toolbox.

    @property
    def backend(self) -> Backend:
        return self.runner.backend

    @property
    def version(self) -> str:
        return self.runner.version

    @property
    def out(self) -> Path:
        """Where its results go."""
        path = self.folder / "out" / self.name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def remaining(self) -> float:
        """Seconds left. Raises OutOfTime when there are none."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left

    @property
    def spent(self) -> bool:
        """Whether the budget has ended. Overtime is only for writing up."""
        return self._in_overtime or time.monotonic() >= self.deadline

    def overtime(self) -> None:
        if not self._in_overtime:
            self._in_overtime, self.deadline = True, time.monotonic() + OVERTIME

    def on(self, runner: Runner) -> Engine:
        """The same engine on another release, with no trials behind it."""
        return replace(self, runner=runner, trials=0, crashes=[])

    @contextlib.contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        """Other values of its fields, for the trials inside."""
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    @contextlib.contextmanager
    def saved(self, model: ModelProto | Path) -> Iterator[Path]:
        """The model as a file that guests can read."""
        if isinstance(model, Path):
            yield model
            return
        path = self.models / f"whichop-{uuid.uuid4().hex[:12]}.onnx"
        path.write_bytes(model.SerializeToString())
        try:
            yield path
        finally:
            path.unlink()

    def _key(self, model: ModelProto | Path, *more: Any) -> bytes:
        if isinstance(model, Path):
            return _digest(model, model.stat().st_mtime_ns, model.stat().st_size, *more)
        return _digest(model.SerializeToString(), *more)

    def _remember(self, key: bytes, answer: Any, size: int) -> None:
        with self._lock:
            self._held += size - self._remembered.pop(key, (None, 0))[1]
            self._remembered[key] = answer, size
            # The largest go first: one trace must not push out a trial that took minutes to compile.
            sizes = {k: held for k, (_, held) in self._remembered.items() if k != key}
            for old in sorted(sizes, key=sizes.__getitem__, reverse=True):
                if self._held - size > REMEMBERED_BYTES:
                    self._held -= self._remembered.pop(old)[1]

    def trial(
        self,
        model: ModelProto | Path,
        *feeds: Values,
        options: Options | None = None,
        until: str | None = None,
        again: bool = False,
    ) -> Outcome:
        """Run on the backend, unless the same trial has been run and `again` is not asked for."""
        options = self.options if options is None else options
        base = self._key(model, json.dumps(options, sort_keys=True), self.dirty_runs)
        key = _digest(base, feeds, until)
        for known in () if again else (key, _digest(base, feeds, None)):
            if known in self._remembered:
                remembered: Outcome = self._remembered[known][0]
                return remembered
        with self.saved(model) as path:
            # A file's nodes are not counted, but none takes fewer than 50 bytes.
            size = path.stat().st_size
            nodes = min(size / 50, 1e4) if isinstance(model, Path) else len(model.graph.node)
            allowed = self.patience + SECONDS_PER_NODE * nodes + SECONDS_PER_BYTE * (size + _size(feeds))
            left = self.remaining()
            outcome = self.runner.trial(
                path,
                *feeds,
                options=options,
                seconds=left,
                until=until,
                patience=allowed,
                dirty_runs=self.dirty_runs,
            )
        self.trials += 1
        if outcome.status == "crash":
            self.crashes.append(outcome)
        if outcome.status == "hang" and outcome.own_seconds < allowed:  # The wall-clock limit stopped it.
            self.remaining()
            if outcome.own_seconds < self.patience:
                outcome = Outcome("fault", message=f"{outcome.message}, on a machine that was too busy")
        self._remember(key, outcome, _size(outcome.outputs))
        if len(feeds) > 1 and (outcome.status == "pass" or outcome.stage != "run"):
            for index, each in reversed(list(enumerate(feeds))):  # Of equal feeds, the first run counts.
                alone = msgspec.structs.replace(outcome, outputs=outcome.outputs[index : index + 1])
                self._remember(_digest(base, (each,), until), alone, _size(alone.outputs))
        return outcome

    def evaluate(self, model: ModelProto | Path, feeds: Values, everything: bool = False) -> Evaluation:
        """What the references compute: the outputs, or every tensor. Raises NotRun if they die."""
        key = self._key(model, feeds, everything, sorted(self.distrusted))
        if key in self._remembered:
            remembered: Evaluation = self._remembered[key][0]
            return remembered
        with self.saved(model) as path:
            evaluation = self.toolbox.evaluate(path, feeds, everything, self.remaining(), self.distrusted)
        self._remember(key, evaluation, _size(evaluation.values))
        return evaluation

    def check(self, model: ModelProto | Path) -> str | None:
        with self.saved(model) as path:
            return self.toolbox.check(path)

    def infer(self, model: ModelProto) -> dict[str, TypeProto]:
        """The types that shape inference finds. Raises NotRun if it dies."""
        from onnx import GraphProto  # Late, so that the guests start first.

        with self.saved(model) as path:
            return {
                each.name: each.type for each in GraphProto.FromString(self.toolbox.infer(path)).value_info
            }


@contextlib.contextmanager
def start_engine(
    host: Host,
    backend: Backend,
    version: str,
    folder: Path,
    model: Path,
    options: Options,
    seconds: float,
    run: bool = True,
) -> Iterator[Engine]:
    """Raises NotRun where the backend cannot run here. Without `run`, only the toolbox is started."""
    with contextlib.ExitStack() as stack:
        runner = Runner(host, backend, version, folder)
        if run:
            stack.enter_context(runner)
        toolbox = stack.enter_context(Toolbox(host, folder))
        patience = min(Engine.patience, host.limits.seconds / 2)  # It must end before the wall-clock limit.
        try:
            yield Engine(runner, toolbox, folder, model.parent, options, time.monotonic() + seconds, patience)
        finally:
            # What `graph.files.load` set aside. Other processes may be working in the same folder.
            for path in model.parent.glob(f"whichop-{os.getpid()}-*.weights"):
                path.unlink()
