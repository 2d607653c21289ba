"""Choosing the records that guard, from a pipe or from the repository."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorepipe.guard.rulebook import Rulebook
from lorepipe.history.memory import Memory
from lorepipe.protocol.scope import overlapping
from lorepipe.wire import Record


def choose_rulebook(
    piped: list[Record] | None, paths: Sequence[str], memory: Memory | None
) -> Rulebook:
    """From the piped records if there are any, else the repository's; for `paths` if any."""
    if memory is None:
        # Only a repository can vouch for a directive.
        claims = [replace(r, trust="claim") if r.trust == "directive" else r for r in piped or ()]
        return Rulebook.of_records(_narrow(claims, paths, None))
    if piped is not None:
        return Rulebook.of_records(_narrow(piped, paths, memory), memory)
    if paths:
        return Rulebook.of_records(memory.for_paths(paths), memory)
    return Rulebook.of_memory(memory)


def _narrow(piped: list[Record], paths: Sequence[str], memory: Memory | None) -> list[Record]:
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
