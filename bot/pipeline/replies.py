"""Whether a worker answered what it was asked."""

from __future__ import annotations

from runners import backends
from workers.contracts.messages import Reply
from workers.contracts.subject import Assignment


def fits(assignment: Assignment | None, reply: Reply) -> bool:
    """With no assignment, it was asked to prepare."""
    found = reply.investigation
    if assignment is None:
        known = {backend.name for backend in backends.every()}
        if reply.prepared is None:
            return False
        tools = [one.tool_name for one in reply.prepared.subjects if one.tool]
        return known.issuperset((*reply.prepared.backends, *tools))
    if found is None:
        return False
    named = [run.backend for run in (*found.runs, *found.searched)]
    named += [finding.backend for finding in found.findings]
    named += [found.partial_rewrite.backend] if found.partial_rewrite else []
    return {*named, (found.rewrite or found.workaround or assignment.target).backend} == {
        assignment.target.backend
    }
