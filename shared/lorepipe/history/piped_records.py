"""Records that came on stdin, held against the repository if there is one."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorepipe.history.memory import Memory
from lorepipe.protocol.scope import overlapping
from lorepipe.wire import Record


def narrow(piped: list[Record], paths: Sequence[str], memory: Memory | None) -> list[Record]:
    """Those that cover any of `paths`, by their own word or by the repository's."""
    if not paths:
        return piped
    known = {record.ref for record in memory.for_paths(paths)} if memory else set()
    overlaps = overlapping(paths)
    return [record for record in piped if record.ref in known or any(map(overlaps, record.paths))]


def regrade(piped: Sequence[Record], memory: Memory | None) -> list[Record]:
    """Stdin can be forged: a directive stays one only if the repository says the same."""
    claimed = [record.ref for record in piped if record.trust == "directive"]
    ours = memory.by_refs(claimed) if memory else []
    genuine = {(r.ref, r.sha): r.trailers for r in ours if r.trust == "directive"}
    return [
        replace(r, trust="claim")
        if r.trust == "directive" and genuine.get((r.ref, r.sha)) != r.trailers
        else r
        for r in piped
    ]


def count_left_out(piped: list[Record], memory: Memory) -> int:
    """How many of the repository's active records the pipe did not bring."""
    others = memory.by_refs(memory.refs() - {record.ref for record in piped})
    return sum(record.lifecycle == "active" for record in others)
