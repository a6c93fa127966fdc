"""A small Mermaid picture of a culprit among its neighbours."""

from __future__ import annotations

import re

from bot.render.phrases import typed
from bot.render.text import block, clipped
from workers.contracts.observation import Finding, Tensor

# GitHub shrinks a picture to the comment's width, and past this its labels cannot be read.
MOST_NODES = 10
MOST_EDGES = 24


def _label(text: str) -> str:
    """Mermaid has its own markup, entities and directives, so only harmless characters are kept."""
    return clipped(re.sub(r"[^A-Za-z0-9 _./,?\[\]-]", "_", text), 40) or "?"


def _edge(source: str, tensor: Tensor, reader: str) -> str:
    label = f'|"{_label(typed(tensor))}"|' if tensor.dtype else ""
    return f"  {source} -->{label} {reader}"


def picture(finding: Finding) -> str:
    nodes = [*finding.culprit, *finding.neighbours][:MOST_NODES]
    blamed = min(len(finding.culprit), len(nodes))
    writers = {
        tensor.name: (at, tensor) for at, node in enumerate(nodes) for tensor in node.outputs if tensor.name
    }
    boxes, edges = [], []
    for at, node in enumerate(nodes):
        name = f"<br>{_label(node.name)}" if node.name and node.name != node.op else ""
        boxes.append(f'  n{at}["{_label(node.op)}{name}"]' + (":::culprit" if at < blamed else ""))
        for place, tensor in enumerate(node.inputs):
            if tensor.name in writers:
                writer, written = writers[tensor.name]
                edges.append(_edge(f"n{writer}", tensor if tensor.dtype else written, f"n{at}"))
            elif at < blamed and (tensor.name or tensor.dtype):
                source = f'i{at}_{place}(["{_label(tensor.role or tensor.name or "input")}"])'
                edges.append(_edge(source, tensor, f"n{at}"))
    style = "  classDef culprit fill:#ffd7d5,stroke:#cf222e,stroke-width:2px,color:#1f2328"
    return block("\n".join(["flowchart TD", *boxes, *edges[:MOST_EDGES], style]), "mermaid")
