"""Choosing the records that guard, from a pipe or from the repository."""

from collections.abc import Sequence

from lorepipe.history.memory import Memory
from lorepipe.protocol.scope import overlapping
from lorepipe.wire import Record


def narrow(piped: list[Record], paths: Sequence[str], memory: Memory | None) -> list[Record]:
    """The piped records that cover any of `paths`, by their own word or by the repository's."""
    if not paths:
        return piped
    known = {record.ref for record in memory.for_paths(paths)} if memory else set()
    overlaps = overlapping(paths)
    return [record for record in piped if record.ref in known or any(map(overlaps, record.paths))]


def count_left_out(piped: list[Record], memory: Memory) -> int:
    """How many of the repository's active records the pipe did not bring."""
    others = memory.by_refs(memory.refs() - {record.ref for record in piped})
    return sum(record.lifecycle == "active" for record in others)
