"""Creates an onnxruntime session that cannot fall back in silence, and tells where its nodes were placed."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import dataclass
from typing import Any, Callable

CPU = "CPUExecutionProvider"
# The verbose log's lines, after each one's prefix.
HEADING = re.compile(r"placed on \[(\w+)\]\. Number of nodes: (\d+)")
NODE = re.compile(r"VerifyEachNodeIsAssignedToAnEp\]\s+\S+ \((.*)\)")
TAKEN = re.compile(r"number of nodes supported by CoreML: (\d+)")
COMPLAINT = re.compile(r"\[[EW]:onnxruntime[^]]*\] *(.+)")


@dataclass(frozen=True)
class Placement:
    nodes: dict[str, int]  # by provider
    partitions: dict[str, int]  # of a provider that compiles; otherwise one for each node
    on_cpu: list[str]
    complaints: list[str]  # what it logged as warnings and errors


def strict_session() -> type:
    """The Python wrapper retries on the CPU when a provider raises. Most releases cannot be told not to."""
    import onnxruntime

    never = property(lambda self: False, lambda self, value: None)
    return type("InferenceSession", (onnxruntime.InferenceSession,), {"_enable_fallback": never})


def from_log(log: str) -> Placement:
    partitions: dict[str, int] = {}
    on_cpu, provider = [], None
    for line in log.splitlines():
        heading, node = HEADING.search(line), NODE.search(line)
        if heading:
            provider = heading[1]
            partitions[provider] = int(heading[2])
        elif node and provider == CPU:
            on_cpu.append(node[1])
    taken = sum(map(int, TAKEN.findall(log)))
    nodes = {name: taken if name.startswith("CoreML") else count for name, count in partitions.items()}
    return Placement(nodes, partitions, on_cpu, COMPLAINT.findall(log))


def _from_record(session: Any, log: str) -> Placement:
    placement = Placement({}, {}, [], COMPLAINT.findall(log))
    for subgraph in session.get_provider_graph_assignment_info():
        provider, names = subgraph.ep_name, [node.name for node in subgraph.get_nodes()]
        placement.nodes[provider] = placement.nodes.get(provider, 0) + len(names)
        placement.partitions[provider] = placement.partitions.get(provider, 0) + 1
        placement.on_cpu.extend(names if provider == CPU else ())
    return placement


def placed(options: Any, create: Callable[[], Any], recorded: bool) -> tuple[Any, Placement]:
    """`create` makes the session from `options`. Releases that do not record placements log them."""
    if recorded:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    else:
        options.log_severity_level = 0
    with tempfile.TemporaryFile() as captured:
        errors = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            session = create()
        finally:
            os.dup2(errors, 2)
            os.close(errors)
            captured.seek(0)
            log = re.sub(r"\x1b\[[\d;]*m", "", captured.read().decode(errors="replace"))
            print("\n".join(line for line in log.splitlines() if not re.search(r"\[[VI]:onnxruntime", line)))
    return session, _from_record(session, log) if recorded else from_log(log)
