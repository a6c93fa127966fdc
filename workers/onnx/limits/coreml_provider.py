"""What onnxruntime's Core ML provider would do with a graph: which nodes it takes, and where it fails.

The graph is taken after the basic optimizations of the reporter's release. Bodies of If and Loop are taken to
stay on the CPU.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from workers.onnx.limits import coreml_ops
from workers.onnx.limits.coreml_converters import MAX_RANK
from workers.onnx.limits.coreml_ops import NETWORK, PROGRAM
from workers.onnx.limits.limit import Breach, Limit, Survey
from workers.onnx.limits.partitions import partitions
from workers.onnx.limits.typed import Typed, TypedNode, is_static

SOURCE = "onnxruntime/core/providers/coreml/"
MAX_DIMENSION = 16384
# From 1.23 only Conv has a largest dimension, and weights may be external.
RELAXED = 23
# A longer table no longer says where to start.
LISTED = 6

UNKNOWN_OUTPUT = Limit(
    "unknown rank at a partition's output",
    True,
    f"{SOURCE}builders/model_builder.cc",
    ("Unable to get shape for output",),
    stage="load",
)
EMPTY_INPUT = Limit(
    "no elements at a partition's input",
    True,
    f"{SOURCE}coreml_execution_provider.cc",
    ("has zero elements",),
    stage="run",
)
HELPER, BUILDERS = f"{SOURCE}builders/helper.cc", f"{SOURCE}builders/impl/"
OP = Limit("op", False, f"{SOURCE}builders/op_builder_factory.cc")
UNKNOWN_RANK = Limit("unknown rank", False, HELPER, ("has no shape",))
DYNAMIC = Limit("dynamic shape", False, HELPER, ("only allow static input shapes", "Dynamic shape is not"))
LARGE = Limit("large dimension", False, HELPER, ("dim > 16384", "memory limit of 16384"))
ZERO = Limit("zero dimension", False, HELPER, ("dimension values of 0",))
RANK = Limit("rank", False, HELPER, ("rank greater than 5",))
TYPE = Limit("type", False, f"{BUILDERS}base_op_builder.cc", ("Input type: [",))
EXTERNAL = Limit("external weights", False, f"{BUILDERS}base_op_builder.cc", ("with external data location",))
CONDITION = Limit("condition", False, BUILDERS)
SPLIT = Limit(
    "partitions", False, f"{SOURCE}coreml_execution_provider.cc", ("number of partitions supported",)
)


@dataclass(frozen=True)
class Setup:
    release: int  # the minor number
    model_format: str = NETWORK
    static_only: bool = False
    external: Collection[str] = ()  # weights that the reporter's model keeps in another file
    empty: Collection[str] = ()  # values that are known to have no elements at run time


def _shape_refusal(place: TypedNode, name: str, setup: Setup) -> tuple[Limit, str] | None:
    op, shape = place.node.op_type, place.view.shape(name)
    if shape is None:
        return UNKNOWN_RANK, "an input has unknown rank"
    sizes = [size for size in shape if isinstance(size, int)]
    if (setup.static_only or setup.release < 16) and not is_static(shape):
        return DYNAMIC, "an input has a dynamic shape, and only fixed ones are allowed"
    if max(sizes, default=0) > MAX_DIMENSION and (setup.release < RELAXED or op in ("Conv", "FusedConv")):
        return LARGE, f"an input has a dimension over {MAX_DIMENSION}"
    if 0 in sizes and setup.release >= 18 and op != "Resize":  # Resize ignores an empty roi.
        return ZERO, "an input has a dimension of 0"
    if len(shape) > MAX_RANK:
        return RANK, f"an input has rank over {MAX_RANK}"
    if name in setup.external and setup.release < RELAXED:
        return EXTERNAL, "its weights are external data"
    return None


def _refusal(place: TypedNode, setup: Setup) -> tuple[Limit, str, str] | None:
    """The limit that leaves a node on the CPU, the value that breaks it, and the reason in words."""
    node, form = place.node, setup.model_format
    first = coreml_ops.first_release(node.op_type, form)
    if first is None or first > setup.release:
        other = coreml_ops.first_release(node.op_type, PROGRAM)
        hint = f" before 1.{first}" if first else f", but has it as MLProgram from 1.{other}" if other else ""
        return OP, "", f"the provider lacks this op as {form}{hint}"
    for name in filter(None, node.input):
        if refused := _shape_refusal(place, name, setup):
            return refused[0], name, refused[1]
    if place.dtype() not in coreml_ops.input_types(node.op_type, form, setup.release):
        return TYPE, node.input[0], f"its input is {place.dtype()}"
    if needs := coreml_ops.unmet(place, form, setup.release):
        return CONDITION, "", f"the provider takes it only with {needs}"
    return None


def _fatal(view: Typed, group: set[int], setup: Setup) -> Iterator[Breach]:
    for at in sorted(group):
        node = view.nodes[at]
        for name in filter(None, node.output):
            leaves = name in view.outputs or not group.issuperset(view.readers.get(name, []))
            if leaves and view.shape(name) is None:
                bare = node.op_type == "Squeeze" and not TypedNode(view, node).has(1)
                cause = (
                    ", since a Squeeze without axes may or may not drop a dynamic dimension" if bare else ""
                )
                message = (
                    f"Its output `{name}` has unknown rank{cause}. That output ends a Core ML partition, "
                    'so the session fails with "Unable to get shape for output".'
                )
                yield Breach(UNKNOWN_OUTPUT, name, (at,), message)
        for name in node.input:
            if (
                name in setup.empty
                and view.producer.get(name) not in group
                and not is_static(view.shape(name))
            ):
                message = (
                    f"Its input `{name}`, {view.spell(name)}, begins a Core ML partition and has no elements "
                    "at run time, which the provider refuses."
                )
                yield Breach(EMPTY_INPUT, name, (at,), message)


def _splitters(view: Typed, reasons: dict[int, str], groups: list[list[int]]) -> list[tuple[str, list[int]]]:
    """CPU nodes by op and reason: first those that read from a partition, and so end one."""
    taken = {at for group in groups for at in group}
    cuts: dict[str, list[int]] = defaultdict(list)
    for at, reason in reasons.items():
        node = view.nodes[at]
        if not taken or any(view.producer.get(name) in taken for name in node.input):
            cuts[f"`{node.op_type}`: {reason}"].append(at)
    return sorted(cuts.items(), key=lambda item: -len(item[1]))


def survey(view: Typed, setup: Setup) -> Survey:
    """`view` must be the graph after onnxruntime's basic optimizations, which is what a provider sees."""
    moved, reasons = [], {}
    for at, node in enumerate(view.nodes):
        if refused := _refusal(TypedNode(view, node), setup):
            limit, name, reasons[at] = refused
            value = f" (`{name}`, {view.spell(name)})" if name else ""
            message = (
                f"It runs on the CPU rather than on Core ML, which is not an error: {reasons[at]}{value}."
            )
            moved.append(Breach(limit, name, (at,), message))
    followers = [view.children(at) for at in range(len(view.nodes))]
    groups = partitions(followers, set(range(len(view.nodes))) - reasons.keys())
    fatal = [breach for group in groups for breach in _fatal(view, set(group), setup)]

    count = (
        f"As {setup.model_format}, Core ML would take {len(view.nodes) - len(reasons)} of {len(view.nodes)} "
        f"nodes, in {len(groups)} partition{'' if len(groups) == 1 else 's'}."
    )
    slowest, notes = None, [count]
    if (cuts := _splitters(view, reasons, groups)) and len(groups) != 1:
        lines = [f"{len(nodes)} × {what}" for what, nodes in cuts[:LISTED]]
        if len(cuts) > LISTED:
            lines.append(f"and {len(cuts) - LISTED} more kinds")
        lead = (
            "These nodes split the graph, and each split copies data" if groups else "These stay on the CPU"
        )
        slowest = Breach(SPLIT, "", (cuts[0][1][0],), "\n".join([count, f"{lead}:", *lines]))
    if setup.release > coreml_ops.NEWEST_READ:
        notes.append(f"The provider's rules are known up to 1.{coreml_ops.NEWEST_READ}.")
    return Survey((*fatal, *moved), slowest, tuple(reasons), tuple(notes))
