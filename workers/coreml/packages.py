"""Investigates a Core ML model or package: its limits anywhere, and compiling and predicting on a Mac."""

import logging
import math
import platform
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from runners import backends
from runners.calls.outcome import Outcome
from runners.calls.runner import Runner
from runners.devices import apple
from runners.errors import NotRun
from runners.formats import wire
from runners.host import Host
from runners.spec import Values
from runners.symptom import SymptomKind, observed
from workers.contracts.observation import Finding, Node, Observation, Run, Setting, Tensor, not_run
from workers.contracts.subject import Assignment
from workers.onnx.graph.inputs import MAX_ELEMENTS
from workers.onnx.limits.coreml_converters import MAX_RANK, RANK
from workers.releases import proof
from workers.search.comparison import Tolerance, differences

log = logging.getLogger(__name__)

GUEST = "runners.adapters.coreml"
CPU_ONLY = "CPU_ONLY"
ON_THE_CPU = Setting(description="load it with `compute_units=CPU_ONLY`", options={"compute_units": CPU_ONLY})
# Core ML computes in float16, through a depth that we do not count: this allows for 256 layers.
ROUNDING = Tolerance("float16", growth=4)
# Compiling a large model for the Neural Engine takes minutes. One that is stopped sooner may only be slow.
HANG_SECONDS = 300


class Description(msgspec.Struct, frozen=True):
    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]


def made_up(inputs: tuple[Tensor, ...], given: Values) -> Values:
    random, feeds = np.random.default_rng(0), {}
    for each in inputs:
        shape = [size if isinstance(size, int) else 1 for size in each.shape or ()]
        if each.name in given:
            feeds[each.name] = given[each.name]
        elif each.dtype is None or math.prod(shape) > MAX_ELEMENTS:
            raise NotRun(f"no values can be made up for the input `{each.name}`")
        elif each.dtype == "string":
            feeds[each.name] = "one"
        else:
            # Pixels take their whole range. Other integers may be indices, and 0 and 1 are the safest.
            high = 256 if each.dtype == "uint8" else 2
            feeds[each.name] = random.uniform(0, high, shape).astype(each.dtype)
    return feeds


def _apart(actual: Values, expected: Values) -> dict[str, str]:
    """Core ML chooses its own types, and adds axes of size 1."""
    pairs = {
        name: (np.squeeze(actual[name]).astype("float32"), np.squeeze(value).astype("float32"))
        for name, value in expected.items()
        if all(isinstance(v, np.ndarray) and v.dtype.kind in "fiub" for v in (value, actual.get(name)))
    }
    ours, theirs = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    found = differences(ours, theirs, ROUNDING)
    return {name: difference.text for name, difference in found.items()}


def wrong_values(actual: Values, on_cpu: Values | None, expected: Values) -> tuple[str | None, bool]:
    """What is wrong with the outputs, if two witnesses agree on it, and whether that could be settled.

    The witnesses are the framework that the model came from, and Core ML itself on the CPU.
    """
    if not expected.keys() & actual.keys():
        return None, False
    apart = _apart(actual, expected)
    if apart and on_cpu is not None and not _apart(on_cpu, expected):
        name = next(iter(apart))
        return f"`{name}` {apart[name]}", True
    return None, not apart


def _too_high(description: Description) -> tuple[Node, ...]:
    high = (n for n in description.nodes if any(len(output.shape or ()) > MAX_RANK for output in n.outputs))
    return tuple(high)[:1]


def _outputs(reply: Outcome) -> Values | None:
    valid = isinstance(reply.value, list) and reply.value and isinstance(reply.value[0], dict)
    return reply.value[0] if valid else None


def _on_a_mac(
    assignment: Assignment, runner: Runner, description: Description, base: Run, blank: Finding
) -> Observation:
    subject, folder = assignment.subject, runner.guest.folder
    given: Values = wire.load(folder / subject.inputs) if subject.inputs else {}
    expected: Values = wire.load(folder / subject.expected) if subject.expected else {}
    feeds = made_up(description.inputs, given)
    options = assignment.options_for("coremltools")
    units = str(options.get("compute_units", "ALL"))

    def predict(chosen: str) -> Outcome:
        log.info("Compiling and predicting with compute units %s", chosen)
        arguments: dict[str, Any] = {"path": folder / subject.path, "feeds": [feeds], "compute_units": chosen}
        return runner.guest.call(f"{GUEST}:predict", assignment.seconds / 2, **arguments)

    reply = predict(units)
    if reply.status == "fault":
        raise NotRun(reply.message)
    if reply.status == "hang" and reply.seconds < HANG_SECONDS:
        raise NotRun("time ran out before Core ML had compiled and run the model")
    made = feeds.keys() != given.keys()
    run = replace(base, device=reply.told.device, stage=reply.stage, reason=None, made_up_inputs=made)
    run = replace(run, processor=platform.machine())
    outputs, expected = _outputs(reply), {} if made else expected
    suspect = outputs is None or _apart(outputs, expected)
    on_cpu = _outputs(predict(CPU_ONLY)) if suspect and units != CPU_ONLY else None
    wrong, settled = (None, False) if outputs is None else wrong_values(outputs, on_cpu, expected)
    if outputs is not None and not wrong:
        return Observation(runs=(replace(run, outcome="passes", values_checked=settled),))
    # Core ML can fail in a sandbox whatever the model.
    if reason := proof.prove(runner.guest.host, runner.backend, runner.version):
        raise NotRun(reason)
    message = wrong or reply.message
    finding = replace(
        blank,
        evidence="executed",
        kind="mismatch" if wrong else {"crash": "crash", "hang": "hang"}.get(reply.status, "error"),
        message=message,
        stage=reply.stage,
        signature="" if wrong else observed(SymptomKind.ERROR, message).signature,
        culprit=blank.culprit if reply.stage == "compile" else (),
        settings=(ON_THE_CPU,) if on_cpu is not None and not _apart(on_cpu, expected) else (),
        says=(),
        notes=(),
    )
    return Observation(runs=(replace(run, outcome="fails"),), findings=(finding,), log=reply.log)


def investigate(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation:
    """Raises NotRun."""
    backend = backends.find(assignment.target.backend)
    reason = f"compiling it {apple.NO_MAC}"
    run = not_run(backend.name, version, assignment.pool, reason)
    with Runner(host, backend, version, folder) as runner:
        reply = runner.guest.call(f"{GUEST}:describe", path=folder / assignment.subject.path)
        try:
            description = msgspec.convert(reply.value, Description)
        except msgspec.ValidationError:
            raise NotRun(f"coremltools cannot read `{assignment.subject.name}`: {reply.message}") from None
        limit = Finding(
            backend=backend.name,
            version=version,
            evidence="static",
            kind=RANK.kind,
            message=f"Core ML takes tensors of rank {MAX_RANK} or less, and this op's rank is higher.",
            stage=RANK.stage,
            signature=RANK.name,
            culprit=_too_high(description),
            says=RANK.says,
            notes=(f"The limit is in `{RANK.source}`.",),
        )
        if assignment.pool == "macos-arm" and apple.is_mac():
            return _on_a_mac(assignment, runner, description, run, limit)
    return Observation(runs=(run,), findings=(limit,) if limit.culprit else ())
