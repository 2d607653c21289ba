"""Which rulings hold which terms, so that the guard reads only those that a proposal may revive.

A set of rulings is an integer with a bit for each one's id. Counting a term among the rulings that
some tips reach is then one `&`, however many there are.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import or_

from lorepipe.cache import Row, Store
from lorepipe.history.graph import Reach
from lorepipe.protocol.records import RuledOut

COLUMNS = "id, ref, alternative, reason, terms, reason_terms"

_PAGE = 2048  # Sets are stored in pages of this many bits, so a new ruling rewrites little.
_ALTERNATIVE, _REASON, _TRAIT = range(3)
_ANY, _QUOTING = "any", "quoting"
_MAY_QUOTE = re.compile(r"[`_(]|--|[a-z]{2}[A-Z.][a-z]")
# Ordered by nothing that differs between builds of the index.
_RESTATED = """SELECT rulings.id, rulings.ref, alternative
    FROM rulings CROSS JOIN declarations ON declarations.id = declaration
    WHERE (rulings.ref, alternative) IN (SELECT ref, alternative FROM rulings WHERE restates)
    ORDER BY source = 'note', rulings.time, sha, declaration"""


class Concordance:
    """Looks up by term the rulings that `reach` declared by `at`. Restated ones count once."""

    def __init__(self, store: Store, reach: Reach, at: float | None) -> None:
        self._store = store
        traits = self._read(_TRAIT, [_ANY, _QUOTING])
        self._quoting = traits[_QUOTING]
        unseen = set(self._unseen(reach, at))
        restated = [row for row in store.run(_RESTATED) if row[0] not in unseen]
        latest = {(ref, alternative): row_id for row_id, ref, alternative in restated}
        earlier = {row[0] for row in restated}.difference(latest.values())
        self._seen = traits[_ANY] & ~_as_bits(unseen | earlier)

    def count(self) -> int:
        return self._seen.bit_count()

    def frequencies(self, terms: Collection[str]) -> dict[str, tuple[int, int]]:
        """Count the alternatives, and the reasons, that hold each term."""
        alternatives, reasons = self._read(_ALTERNATIVE, terms), self._read(_REASON, terms)
        return {
            term: ((bits & self._seen).bit_count(), (reasons[term] & self._seen).bit_count())
            for term, bits in alternatives.items()
        }

    def rulings(self) -> list[RuledOut]:
        return self._fetch(self._seen)

    def of_refs(self, refs: Collection[str]) -> list[RuledOut]:
        rows = self._store.among("SELECT id FROM rulings WHERE ref IN ({})", refs)
        return self._fetch(_as_bits([row_id for (row_id,) in rows]) & self._seen)

    def holding(self, terms: Collection[str], at_least: int) -> list[RuledOut]:
        """Return the rulings whose alternatives hold at least so many of `terms`."""
        with_count = [self._seen] + [0] * at_least
        for bits in self._read(_ALTERNATIVE, terms).values():
            for count in range(at_least, 0, -1):
                with_count[count] |= with_count[count - 1] & bits
        return self._fetch(with_count[at_least])

    def quoting(self, terms: Collection[str]) -> list[RuledOut]:
        """Return the rulings whose alternatives hold one of `terms` and may quote code."""
        holding = reduce(or_, self._read(_ALTERNATIVE, terms).values(), 0)
        return self._fetch(holding & self._quoting & self._seen)

    def _read(self, field: int, terms: Collection[str]) -> dict[str, int]:
        found = dict.fromkeys(terms, 0)
        query = "SELECT term, page, bits FROM terms WHERE field = ? AND term IN ({})"
        for term, page, bits in self._store.among(query, terms, field):
            found[term] |= int.from_bytes(bits, "little") << page * _PAGE
        return found

    def _fetch(self, bits: int) -> list[RuledOut]:
        query = f"SELECT {COLUMNS} FROM rulings WHERE id IN ({{}})"
        return [RuledOut(*row[1:]) for row in self._store.among(query, _as_ids(bits))]

    def _unseen(self, reach: Reach, at: float | None) -> Iterator[int]:
        query = "SELECT id FROM rulings WHERE number >= ? AND number < ?"
        for hole in reach.holes:
            yield from (row_id for (row_id,) in self._store.run(query, *hole))
        if at is not None:
            later = self._store.run("SELECT id FROM rulings WHERE time > ?", at)
            yield from (row_id for (row_id,) in later)


def may_quote(alternative: str) -> bool:
    """Whether an alternative may quote code, such as a call, a flag or a name in backticks."""
    return bool(_MAY_QUOTE.search(alternative))


def toggle(store: Store, rows: Iterable[Row]) -> None:
    """Add new rulings to the sets of terms, or remove those that are going. Rows hold `COLUMNS`."""
    for page, on_page in groupby(rows, key=lambda row: row[0] // _PAGE):
        alternatives, reasons, traits = (defaultdict[str, int](int) for _ in range(3))
        for row_id, _, alternative, _, terms, reason_terms in on_page:
            bit = 1 << row_id % _PAGE
            for term in terms.split():
                alternatives[term] |= bit
            for term in reason_terms.split():
                reasons[term] |= bit
            traits[_ANY] |= bit
            if may_quote(alternative):
                traits[_QUOTING] |= bit
        _flip(store, _ALTERNATIVE, page, alternatives)
        _flip(store, _REASON, page, reasons)
        _flip(store, _TRAIT, page, traits)


def _flip(store: Store, field: int, page: int, sets: dict[str, int]) -> None:
    query = "SELECT term, bits FROM terms WHERE field = ? AND page = ? AND term IN ({})"
    for term, stored in store.among(query, list(sets), field, page):
        sets[term] ^= int.from_bytes(stored, "little")
    rows = (
        (field, term, page, bits.to_bytes((bits.bit_length() + 7) // 8, "little"))
        for term, bits in sets.items()
    )
    store.run_many("REPLACE INTO terms VALUES (?, ?, ?, ?)", rows)


def _as_ids(bits: int) -> Iterator[int]:
    return (found.start() for found in re.finditer("1", f"{bits:b}"[::-1]))


def _as_bits(ids: Collection[int]) -> int:
    bits = bytearray(max(ids, default=0) // 8 + 1)
    for row_id in ids:
        bits[row_id >> 3] |= 1 << (row_id & 7)
    return int.from_bytes(bits, "little")
