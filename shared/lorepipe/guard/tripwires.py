"""Added lines that a record forbids outright."""

from collections.abc import Iterator, Sequence

from lorepipe.git.patch import FilePatch
from lorepipe.protocol.screening import shown
from lorepipe.protocol.tripwires import Tripwire
from lorepipe.protocol.vocabulary import split_ruling
from lorepipe.wire import Match, Record


def tripped(files: Sequence[FilePatch], record: Record, value: str) -> Iterator[Match]:
    """A match for each added line that `record`'s `X-Forbid: value` names."""
    if not (tripwire := Tripwire.parse(value)):
        return
    for file in files:
        lines = [line for line in file.added if tripwire.text in line.text]
        if lines and tripwire.watches(file.path):
            for line in lines:
                yield Match(
                    record_id=record.ref,
                    sha=record.sha,
                    alternative=tripwire.text,
                    reason=_reason(record),
                    score=1.0,
                    signals=[f"X-Forbid: {tripwire.glob} | {tripwire.text}"],
                    trust=record.trust,
                    basis="tripwire",
                    path=shown(file.path),
                    line=line.number,
                    commit=file.commit,
                )


def _reason(record: Record) -> str:
    """A tripwire states no reason of its own, so its record's serves."""
    reasons = [split_ruling(value)[1] for value in record.values("Ruled-out")]
    return next(
        filter(None, [*reasons, *record.values("Warn"), *record.values("Limit")]), record.subject
    )
