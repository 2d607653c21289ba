"""The ruled-out alternatives that a memory holds."""

from collections.abc import Iterable

from msgspec import Struct

from lorepipe.protocol.lifecycle import in_force
from lorepipe.protocol.vocabulary import split_ruling
from lorepipe.wire import Record


class Ruling(Struct, eq=False):
    record: Record
    alternative: str
    reason: str


def is_withheld(record: Record) -> bool:
    return record.trust == "blocked" or "collision" in record.flags


def rulings_of(records: Iterable[Record]) -> list[Ruling]:
    """Those in force that may be quoted. Copies of one record give each of its rulings once."""
    records = list(records)
    withheld = {record.ref for record in records if is_withheld(record)}
    rulings: dict[tuple[str, str], Ruling] = {}
    for record in records:
        if in_force(record) and record.ref not in withheld:
            for alternative, reason in map(split_ruling, record.values("Ruled-out")):
                rulings.setdefault((record.ref, alternative), Ruling(record, alternative, reason))
    return [ruling for ruling in rulings.values() if ruling.alternative]
