"""`Follows` chains: the earlier decisions that a record builds on."""

from collections.abc import Sequence

from lorepipe.history.memory import Memory
from lorepipe.wire import Link, Record

MAX_LINKS = 20
"""Without a limit, one long chain would make the answer grow with the square of its length."""


def attach_chains(memory: Memory, records: Sequence[Record]) -> None:
    """Fill in each record's `chain`, nearest first."""
    known = {record.ref: record for record in records}
    followers = frontier = [record for record in records if record.values("Follows")]
    for _ in range(MAX_LINKS):
        if not (wanted := {ref for r in frontier for ref in r.values("Follows")} - known.keys()):
            break
        frontier = memory.by_refs(wanted)
        known |= {record.ref: record for record in frontier}
    for record in followers:
        record.chain = [link_to(ref, known.get(ref)) for ref in _followed(record, known)]


def _followed(record: Record, known: dict[str, Record]) -> list[str]:
    refs = [record.ref]
    for ref in refs:
        if len(refs) > MAX_LINKS:
            break
        if current := record if ref == record.ref else known.get(ref):
            refs += [new for new in dict.fromkeys(current.values("Follows")) if new not in refs]
    return refs[1 : MAX_LINKS + 1]


def link_to(ref: str, record: Record | None) -> Link:
    if record is None:
        return Link(ref)
    return Link(ref, record.sha, record.subject, record.trailers, record.lifecycle, record.trust)
