"""A script of a few lines that shows a fault, with none of the reporter's weights."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator

from msgspec import Struct

from workers.torch.cut import Cut
from workers.torch.expressions import renamed
from workers.torch.program import TorchProgram, TorchTrial, is_like
from workers.torch.recording import Recording, Value
from workers.torch.reduction import Fault

_WRONG = "the outputs differ from torch's"
_CHECK = f"""for got, wanted in zip(outputs, expected if isinstance(expected, tuple) else (expected,)):
    got = torch.as_tensor(got).reshape(()) if wanted.dim() == 0 else torch.as_tensor(got)
    torch.testing.assert_close(
        got, wanted, rtol=1e-3, atol=1e-4, equal_nan=True, check_dtype={{typed}},
        msg=lambda text: f"{_WRONG}: {{{{text}}}}",
    )"""


class _Parts(Struct, frozen=True):
    imports: str
    prelude: str
    steps: list[tuple[str, list[str]]]


def _number(text: str | None) -> float:
    try:
        return float(ast.literal_eval(text or "0"))
    except (ValueError, SyntaxError, TypeError):  # It is NaN or infinite.
        return math.nan


def _typed(value: Value, usual: str) -> str:
    return "" if value.dtype == usual else f", dtype=torch.{value.dtype}"


def _spelled(value: Value) -> str:
    return f"torch.tensor({renamed(value.literal or '0', {})}{_typed(value, 'float32')})"


def _drawn(value: Value) -> str:
    """Within the signs, or the range of whole numbers, that the real one has."""
    shape, low, high = list(value.shape), _number(value.low), _number(value.high)
    if "float" in value.dtype or "complex" in value.dtype:
        return f"torch.{'rand' if low >= 0 else 'randn'}({shape}{_typed(value, 'float32')})"
    if value.literal:
        return _spelled(value)
    return f"torch.randint({int(low)}, {int(high) + 1}, {shape}{_typed(value, 'int64')})"


def _own(value: Value) -> str:
    """The reporter's inputs, where they are few. Never their weights."""
    is_weight = value.kind == "constant" and math.prod(value.shape) > 1
    return _spelled(value) if value.literal and not is_weight else _drawn(value)


def _ranged(value: Value) -> str:
    """Over the real one's range, in steps of a half, which include zeros and ties."""
    low, high = _number(value.low), _number(value.high)
    if "float" not in value.dtype or not abs(high - low) < math.inf:
        return _drawn(value)
    drawn = (
        f"torch.empty({list(value.shape)}{_typed(value, 'float32')}).uniform_({2 * low:.3g}, {2 * high:.3g})"
    )
    return f"{drawn}.round() / 2"


def _inputs(cut: Cut, recording: Recording, fill: Callable[[Value], str]) -> str:
    items = [fill(recording.values[name]) for name in cut.arguments]
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def _scripts(program: TorchProgram, fault: Fault, cut: Cut, wrong: bool) -> Iterator[str]:
    parts = program.ask("repro_parts", _Parts, number=program.number, dynamic=cut.dynamic, values=wrong)
    steps = [line for _, lines in parts.steps for line in lines]
    recording = fault.recording
    for fill in (_drawn, _own, _ranged):
        module = cut.source(lambda name, fill=fill: fill(recording.values[name]))  # type: ignore[misc]
        lines = ["torch.manual_seed(0)", "net = Repro().eval()"]
        example, inputs = (_inputs(cut, one, fill) for one in (recording, fault.rerun))
        if example == inputs or not wrong:
            runs = any(stage == "run" for stage, _ in parts.steps)
            lines += [f"example = {'inputs = ' if runs else ''}{example}"]
        else:
            lines += [f"example = {example}", f"inputs = {inputs}"]
        lines += ["expected = net(*inputs)", *steps, _CHECK.format(typed=program.typed)] if wrong else steps
        functional = "import torch.nn.functional as F\n" if "F." in module else ""
        head = f"import torch\n{functional}{parts.imports}"
        yield (
            "\n\n\n".join(filter(None, [head.strip(), module, parts.prelude.strip(), "\n".join(lines)]))
            + "\n"
        )


def repro(program: TorchProgram, fault: Fault, failure: TorchTrial, release: str) -> str | None:
    """None unless one was run and fails as the whole module does."""
    if fault.cut is None:
        return None
    for source in dict.fromkeys(_scripts(program, fault, fault.cut, failure.state == "mismatch")):
        reply = program.call("runners.guest.trial:script", source=source)
        if failure.state == "mismatch" and reply.message.startswith(_WRONG):
            return source
        if is_like(failure, reply, release):
            return source
    return None
