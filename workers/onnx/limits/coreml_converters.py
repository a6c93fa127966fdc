"""What Core ML cannot take from a converter: a rank over five, and what onnx-coreml translates wrongly."""

import itertools
from collections.abc import Callable, Iterator

from runners.symptom import pasted
from workers.onnx.limits.limit import Breach, Limit, Survey
from workers.onnx.limits.typed import Typed, TypedNode, is_static

MAX_RANK = 5
RANK = Limit(
    "rank",
    True,
    "coremltools/converters/mil/mil/program.py",
    (
        "rank <= 5",
        "rank <= 4",
        "rank greater than 5",
        "rank more than 5",
        "more than rank 4",
        "rank 6 tensor",
    ),
    stage="compile",
)
# Converters rewrite this pattern in rank 4, and most such models work. Only a fitting error names it.
LOWERED = Limit("rank, in a pattern that converters lower", True, RANK.source, stage="compile")
IGNORED_MODE = Limit(
    "DepthToSpace's mode", True, "onnx_coreml/_operators.py", kind="mismatch", stage="convert"
)


def _around_a_transpose(view: Typed, names: list[str]) -> list[int] | None:
    """The Transpose's order, if the values are those inside a lone Reshape, Transpose, Reshape."""
    readers = [at for name in names for at in view.readers.get(name, ())]
    chain = [view.nodes[at] for at in (view.producer.get(names[0]), *readers) if at is not None]
    if [node.op_type for node in chain] != ["Reshape", "Transpose", "Reshape"] or len(names) != 2:
        return None
    lone = is_static(view.shape(names[0])) and not view.outputs.keys() & names
    return TypedNode(view, chain[1]).get("perm", []) if lone else None


def _lowered_by_coremltools(view: Typed, names: list[str]) -> bool:
    """Its pass `expand_high_rank_reshape_and_transpose`."""
    return _around_a_transpose(view, names) is not None


def _lowered_by_onnx_coreml(view: Typed, names: list[str]) -> bool:
    """Its `PixelShuffleFuser` and `ReshapeTransposeReshape_pattern1`."""
    order = _around_a_transpose(view, names) or []
    if len(order) != 6 or order[0] or (view.shape(names[0]) or ())[0] != 1:
        return False
    return order == [0, 1, 4, 2, 5, 3] or any(b - a == 1 for a, b in itertools.pairwise(order[1:]))


def _high_rank(
    view: Typed, error: str | None, lowered: Callable[[Typed, list[str]], bool]
) -> Iterator[Breach]:
    """One breach for each run of nodes that keeps the rank too high."""
    high = [name for name in (*view.fed, *view.producer) if len(view.shape(name) or ()) > MAX_RANK]
    runs: dict[str, list[str]] = {}
    for name in high:
        sources = view.nodes[view.producer[name]].input if name in view.producer else ()
        runs[name] = next((runs[source] for source in sources if source in runs), [])
        runs[name].append(name)
    for first, names in runs.items():
        if names[0] == first:
            nodes = [view.producer[name] for name in names if name in view.producer] or view.readers.get(
                first, []
            )[:1]
            message = (
                f"Core ML takes tensors of rank {MAX_RANK} or less, and `{first}` is {view.spell(first)}, "
                f"of rank {len(view.shape(first) or ())}."
            )
            if not lowered(view, names) or RANK.explains(error):
                yield Breach(RANK, first, tuple(dict.fromkeys(nodes)), message)
            elif pasted(error or "").stage == LOWERED.stage:
                doubt = (
                    " The converter works around that with other reshapes: the likely cause, but unconfirmed."
                )
                yield Breach(LOWERED, first, tuple(dict.fromkeys(nodes)), message + doubt)


def _ignored_mode(view: Typed) -> Iterator[Breach]:
    for at, node in enumerate(view.nodes):
        by_columns = node.op_type == "DepthToSpace" and TypedNode(view, node).get("mode") == "CRD"
        # With one channel left, the two modes are the same.
        if by_columns and (view.shape(node.output[0]) or ())[1:2] != (1,):
            message = (
                "onnx-coreml ignores DepthToSpace's mode and computes DCR, which gives other values "
                "than CRD when the result has more than one channel."
            )
            yield Breach(IGNORED_MODE, node.output[0], (at,), message)


def survey_coremltools(view: Typed, error: str | None = None) -> Survey:
    return Survey(tuple(_high_rank(view, error, _lowered_by_coremltools)))


def survey_onnx_coreml(view: Typed, error: str | None = None) -> Survey:
    return Survey((*_high_rank(view, error, _lowered_by_onnx_coreml), *_ignored_mode(view)))
