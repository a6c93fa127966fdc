"""Finds the cause of an error that an importer raises far from it, and confirms it in the whole model."""

from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.reduction import Reduced
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.graph.view import View, identity


def cause_and_raiser(sample: Sample, failure: Failure, reduced: Reduced) -> tuple[list[int], str] | None:
    """Of a chain that cannot be shortened, the nodes to name, and a note that says why.

    An importer knows only what it inferred for a node's inputs. The chain's first nodes get true types,
    and pass on something that the truth cures. Those between only carry it to the node that raises.
    """
    view, trace, raiser = sample.view, sample.trace, reduced.units[-1]
    if not trace.dynamics or failure.converting != identity(view.nodes[raiser]):
        return None
    earlier = [unit for unit in reduced.units[:-1] if unit not in trace.dynamics.sizing]
    chain = View(reduced.cut.model)  # Some nodes of the whole model are bypassed in it.
    fed = chain.downstream(
        child for unit in earlier for child in chain.children(chain.producer[identity(view.nodes[unit])])
    )
    roots = [unit for unit in earlier if identity(view.nodes[unit]) not in fed]
    if len(roots) == len(earlier):
        return None
    # The same op may do the same harm on several paths, so all of them are given their true outputs.
    ops = {view.nodes[unit].op_type for unit in roots}
    rest = [unit for unit in view.ancestors(raiser) if view.nodes[unit].op_type not in ops]
    cured = trace.cut([*rest, raiser], symbolic=True)
    if not cured or failure.shown_in_place(sample.engine, cured):
        return None
    causes = " and ".join(f"`{op}`" for op in sorted(ops))
    note = (
        f"The error is raised at `{view.nodes[raiser].op_type}`, but starts at {causes}: given the true "
        "types and shapes of its outputs, the whole model gets past that place. The nodes between only "
        "pass the fault on."
    )
    return [*{view.nodes[unit].op_type: unit for unit in roots}.values(), raiser], note
