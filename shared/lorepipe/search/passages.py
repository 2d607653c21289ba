"""The parts of a record that a search reads, and how much each counts."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from lorepipe.protocol.vocabulary import ENUMS, split_ruling
from lorepipe.wire import Record

WEIGHTS = {"alternative": 4.0, "subject": 2.0, "caution": 1.5, "reason": 1.0, "other": 0.5}
"""By field. A `label`, such as `Blast: local`, is on most records: it is read only if asked for."""
FIELDS = (*WEIGHTS, "label")

_FIELDS_OF_KEY = {
    "ruled-out": ("alternative", "reason"),
    "limit": ("caution",),
    "warn": ("caution",),
    **{key.lower(): ("label",) for key in (*ENUMS, "Provenance", "CommitLore-Version")},
}
_NOT_PROSE = frozenset({"record-id", "follows", "supersedes", "expires", "evidence", "x-scope"})


class Passage(NamedTuple):
    key: str
    """In lower case. The subject has none."""
    field: str
    text: str

    def is_read(self, keys: Collection[str]) -> bool:
        return self.key in keys if keys else self.field != "label"

    @property
    def is_prose(self) -> bool:
        return self.field != "label" and self.key not in _NOT_PROSE


def passages(record: Record) -> list[Passage]:
    """The record must be screened, or a guess at a secret could be confirmed by searching."""
    return [passage for passage in _passages(record) if passage.text]


def identity(record: Record) -> str:
    """Only an id joins commits: equal words on two commits are two records with one ref."""
    return record.ref if record.id else f"{record.ref} {record.sha}"


def fields_of(keys: Collection[str]) -> list[str]:
    return sorted({field for key in keys for field in _fields(key)} or WEIGHTS)


def _fields(key: str) -> tuple[str, ...]:
    return _FIELDS_OF_KEY.get(key, ("other",))


def _passages(record: Record) -> Iterator[Passage]:
    yield Passage("", "subject", record.subject)
    if not record.id:
        yield Passage("record-id", "other", record.ref)
    for trailer in record.trailers:
        key = trailer.key.lower()
        texts = split_ruling(trailer.value) if key == "ruled-out" else (trailer.value,)
        for field, text in zip(_fields(key), texts, strict=True):
            yield Passage(key, field, text)
