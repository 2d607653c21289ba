"""Walks over dependencies, in linear time and without recursion: a chain may be very long."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

Edges = Mapping[int, Sequence[int]]


def cycles(edges: Edges) -> Iterator[list[int]]:
    """Each group of nodes that all lead to one another, in order (Tarjan's algorithm)."""
    # Every cycle has an edge that does not point back in time, and most journals have none.
    starts = [node for node, targets in edges.items() if max(targets) >= node]
    rank: dict[int, int] = {}
    lowest: dict[int, int] = {}  # Of the nodes that are in no group yet.
    for start in starts:
        if start in rank:
            continue
        rank[start] = lowest[start] = len(rank)
        path = [(start, iter(edges[start]))]
        while path:
            node, targets = path[-1]
            for target in targets:
                if target not in rank:
                    rank[target] = lowest[target] = len(rank)
                    path.append((target, iter(edges.get(target, ()))))
                    break
                if target in lowest:
                    lowest[node] = min(lowest[node], rank[target])
            else:
                path.pop()
                if lowest[node] < rank[node]:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
                    continue
                group = [lowest.popitem()[0]]
                while group[-1] != node:
                    group.append(lowest.popitem()[0])
                if len(group) > 1 or node in edges.get(node, ()):
                    yield sorted(group)


def dependents(links: Iterable[tuple[int, int]], roots: Iterable[int]) -> dict[int, int]:
    """Each node that leads to a root, and the nearest such root. A root is its own."""
    nearest = {root: root for root in roots}
    if not nearest:
        return nearest
    sources: dict[int, list[int]] = {}
    for node, target in links:
        sources.setdefault(target, []).append(node)
    queue = list(nearest)
    for node in queue:
        for source in sources.get(node, ()):
            if source not in nearest:
                nearest[source] = nearest[node]
                queue.append(source)
    return nearest
