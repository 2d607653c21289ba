"""Which records a reviewer is shown, in which order, and what of each."""

from collections.abc import Collection
from typing import NamedTuple

from lorepipe.delivery.entries import CORE_KEYS, by_priority, card_of
from lorepipe.protocol.lifecycle import in_force
from lorepipe.protocol.scope import with_folders
from lorepipe.report.findings import Findings
from lorepipe.wire import Record, Trailer

_BOOKKEEPING = ("Record-Id", "Provenance", "CommitLore-Version", "X-Scope")


class Shelves(NamedTuple):
    standing: list[Record]
    """In force, and not the range's own. The most pertinent come first."""
    declared: list[Record]
    retired: list[Record]


def shelve(findings: Findings) -> Shelves:
    declared = [record for record in findings.records if record.ref in findings.declared]
    others = [record for record in findings.records if record.ref not in findings.declared]
    matched = {match.record_id for match in findings.matches}
    cards = by_priority(map(card_of, filter(in_force, others)), findings.paths, matched)
    retired = [record for record in others if not in_force(record)]
    return Shelves([card.record for card in cards], declared, retired)


def statements(record: Record, *, whole: bool = False) -> list[Trailer]:
    """The record's constraints. With `whole`, or if it has none, all else that it says too."""
    core = [trailer for trailer in record.trailers if trailer.key in CORE_KEYS]
    if core and not whole:
        return core
    return core + [t for t in record.trailers if t.key not in (*CORE_KEYS, *_BOOKKEEPING)]


def standing_of(record: Record) -> list[str]:
    """How far to rely on it, in a few words."""
    fate = f"superseded by {record.superseded_by}" if record.superseded_by else record.lifecycle
    trust = "content withheld" if record.trust == "blocked" else record.trust
    return [*([] if fate == "active" else [fate]), trust, *record.flags]


class Places:
    """Finds the files to name beside a record: the changed ones that it covers, or its own."""

    def __init__(self, changed: Collection[str]) -> None:
        self._first_inside: dict[str, str] = {}
        for path in sorted(changed):
            for folder in with_folders([path]):
                self._first_inside.setdefault(folder, path)

    def of(self, record: Record) -> list[str]:
        touched = [path for path in record.paths if path in self._first_inside]
        return [path for path in touched or record.paths if path]

    def anchor(self, record: Record) -> str | None:
        """One file to pin the record to. A folder cannot take an annotation."""
        inside = (self._first_inside.get(path) for path in record.paths)
        return next(filter(None, inside), None) or next(filter(None, record.paths), None)
