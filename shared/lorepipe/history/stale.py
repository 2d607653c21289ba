"""What no longer holds, and references that lead nowhere."""

from collections.abc import Iterator, Sequence

from lorepipe.history.memory import Memory
from lorepipe.protocol.lifecycle import referred_to
from lorepipe.protocol.vocabulary import ENUMS, REFERENCE_KEYS
from lorepipe.wire import Record, Violation

_HIDING_GAPS = ("shallow-clone", "notes-unfetched", "index-unfinished")
_LEAST_CERTAIN_FIRST = {value: rank for rank, value in enumerate(reversed(ENUMS["Certainty"]))}


def stale_records(records: Sequence[Record]) -> list[Record]:
    """Retired and flagged records, guesses first. `recovered` says nothing of whether one holds."""
    stale = (r for r in records if r.lifecycle != "active" or r.flags not in ([], ["recovered"]))
    return sorted(stale, key=_certainty)


def sure_dangling_references(records: Sequence[Record], memory: Memory) -> Iterator[Violation]:
    """None, if a reference may lead to what this clone cannot see, which a gap has said."""
    if not any(gap.reason in _HIDING_GAPS for gap in memory.gaps):
        wanted = (ref for record in records for ref in referred_to(record))
        yield from dangling_references(records, memory.refs_among(wanted))


def dangling_references(records: Sequence[Record], refs: set[str]) -> Iterator[Violation]:
    for record in records:
        for trailer in record.trailers:
            if trailer.key in REFERENCE_KEYS and trailer.value not in refs:
                yield Violation(
                    key=trailer.key,
                    value=trailer.value,
                    rule="dangling-ref",
                    got=trailer.value,
                    want="the id of a record in this history",
                    fix=f"{record.ref} refers to it; restore that record as a note on its commit",
                    sha=record.sha,
                )


def _certainty(record: Record) -> int:
    stated = record.values("Certainty")
    return _LEAST_CERTAIN_FIRST.get(stated[-1] if stated else "", len(_LEAST_CERTAIN_FIRST))
