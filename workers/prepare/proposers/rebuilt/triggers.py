"""Finds the type, attribute or opset that a draft fails for: a neighbour without it must pass."""

from workers.contracts.text import quoted
from workers.prepare.proposers.rebuilt import operands
from workers.prepare.proposers.rebuilt.model import ModelDraft, opsets, parameter, schema_of
from workers.prepare.proposers.rebuilt.trials import Trials


def of_types(draft: ModelDraft, trials: Trials) -> str | None:
    """Names every type that gives the error, since the reporter's may be any of them."""
    groups: dict[str, tuple[list[str], list[str]]] = {}
    for node in draft.nodes:
        schema = schema_of(node.op, draft.opset)
        for index, operand in enumerate(node.inputs):
            kind = parameter(schema, index).type_str
            if operand.name in draft.leaves:
                groups.setdefault(kind, ([], operands.allowed(schema, kind)))[0].append(operand.name)
    found = []
    for names, allowed in groups.values():
        dtypes = dict.fromkeys([draft.leaves[names[0]].dtype or "float", *allowed])
        endings = {one: trials.ending(draft.with_type(names, one)) for one in dtypes}
        failing, passing = (
            [dtype for dtype, ending in endings.items() if ending == wanted]
            for wanted in ("as reported", "passes")
        )
        if failing and passing:
            found.append(
                f"when {quoted(names[0])} is {_any_of(failing)}, and runs when it is {_any_of(passing)}"
            )
            # Another operand's type may give the same error by itself.
            draft = draft.with_type(names, passing[0])
    return f"it gives this error {'. It also gives it '.join(found[:2])}" if found else None


def _any_of(dtypes: list[str]) -> str:
    """All of them, since the reader looks for their own."""
    *first, last = (quoted(operands.spelled(one)) for one in dtypes)
    return f"{', '.join(first)} or {last}" if first else last


def of_attributes(draft: ModelDraft, trials: Trials) -> str | None:
    """One that the error names is no news."""
    for node in draft.nodes:
        for name, value in node.attributes.items():
            if name not in trials.reported.text and trials.ending(draft.without(name)) == "passes":
                shown = quoted(f"{name}={list(value) if isinstance(value, tuple) else value}")
                return f"it gives this error with {shown}, and runs without that attribute"
    return None


def of_opsets(draft: ModelDraft, trials: Trials) -> str | None:
    """The nearest opset at which the same nodes are sound and pass, a later one if there is any."""
    versions = {one for node in draft.nodes for one in opsets(node.op)}
    for opset in sorted(versions, key=lambda one: (one < draft.opset, abs(one - draft.opset))):
        other = draft.at(opset)
        if trials.ending(other) == "passes" and trials.is_sound(other):
            return f"it gives this error at opset {draft.opset}, and runs at opset {opset}"
    return None
