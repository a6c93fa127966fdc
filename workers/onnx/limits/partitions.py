"""Groups the nodes that a provider takes into partitions, as onnxruntime's `partitioning_utils.cc` does."""

from collections import deque
from collections.abc import Container, Sequence


def partitions(followers: Sequence[Sequence[int]], taken: Container[int]) -> list[list[int]]:
    """`followers[n]` are the nodes that read node n.

    Nodes are visited in waves. A wave takes every node that is ready, except those that are left to the
    CPU and read from the wave's own partition: they wait for the next.
    """
    waiting = [0] * len(followers)
    for readers in followers:
        for reader in readers:
            waiting[reader] += 1
    ready = deque(node for node, count in enumerate(waiting) if not count)
    groups = []
    while ready:
        group: list[int] = []
        border: set[int] = set()
        later: deque[int] = deque()
        while ready:
            node = ready.popleft()
            if node in taken:
                group.append(node)
                border.update(followers[node])
            elif node in border:
                later.append(node)
                continue
            for reader in followers[node]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    ready.append(reader)
        if group:
            groups.append(group)
        ready = later
    return groups
