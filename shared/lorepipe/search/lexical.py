"""Ranking by words: BM25, with the records that spell out the whole query ahead of the rest."""

from typing import NamedTuple

from lorepipe.history.store import Row, Store
from lorepipe.search.corpus import Document
from lorepipe.search.passages import WEIGHTS, fields_of
from lorepipe.search.query import Query

EVERY = -1
NAMED = 1.0
"""The strength of the record whose id is the query. Words alone never reach it."""

_MOST_TERMS = 48
_HALF_STRENGTH = 12.0  # The BM25 score of about two rare words.
_BM25 = f"-bm25(terms, {', '.join(map(str, WEIGHTS.values()))})"


class Hit(NamedTuple):
    document: Document
    is_literal: bool
    strength: float
    """From 0 to 1."""
    passage: str | None = None
    """The text that means much the same as the query, if any does."""

    @property
    def score(self) -> float:
        return (self.is_literal + self.strength) / 2


def in_order(hits: list[Hit]) -> list[Hit]:
    """Best first, then newest."""
    return sorted(hits, key=lambda hit: (hit.score, hit.document), reverse=True)


def hits(store: Store, query: Query, most: int) -> list[Hit]:
    """The best `most`, or `EVERY` one."""
    terms = _rarest(store, query.terms)
    literal, given = _literal(query, terms)
    rows: list[Row] = []
    if terms:
        ranking = f"""SELECT time, ref, identity, id IN ({literal}) AS literal, {_BM25} AS score
            FROM terms CROSS JOIN documents ON id = terms.rowid WHERE terms MATCH ?
            ORDER BY ref = ? DESC, literal DESC, score DESC, time DESC, ref DESC, identity DESC
            LIMIT ?"""
        rows += store.run(ranking, *given, _expression(query, terms, "OR"), query.text, most)
    if not _is_found_by_terms(query, terms):
        known = {row[:3] for row in rows}
        spelling_it = f"SELECT time, ref, identity, 1, 0 FROM documents WHERE id IN ({literal})"
        rows += [row for row in store.run(spelling_it, *given) if row[:3] not in known]
    found = in_order([_hit(row, query) for row in rows])
    return found if most == EVERY else found[:most]


def _hit(row: Row, query: Query) -> Hit:
    document, (is_literal, score) = Document(*row[:3]), row[3:]
    strength = NAMED if document.ref == query.text else score / (score + _HALF_STRENGTH)
    return Hit(document, bool(is_literal), strength)


def _literal(query: Query, terms: list[str]) -> tuple[str, list[str]]:
    """A statement for the documents that spell out the query, and its parameters."""
    read = f"key IN ({', '.join('?' * len(query.keys))})" if query.keys else "field != 'label'"
    statement = f"SELECT document FROM passages WHERE {read} AND instr(spelling, ?)"
    given = [*query.keys, query.spelling]
    if _is_found_by_terms(query, terms):
        statement += " AND document IN (SELECT rowid FROM terms WHERE terms MATCH ?)"
        given.append(_expression(query, terms, "AND"))
    return statement, given


def _is_found_by_terms(query: Query, terms: list[str]) -> bool:
    """Symbols have no terms, and a script without spaces may be cut into other ones."""
    return bool(terms) and query.text.isascii()


def _expression(query: Query, terms: list[str], operator: str) -> str:
    # A term holds only letters and digits, and quoted it cannot be read as AND or NEAR.
    quoted = f" {operator} ".join(f'"{term}"' for term in terms)
    return f"{{{' '.join(fields_of(query.keys))}}} : ({quoted})"


def _rarest(store: Store, terms: list[str]) -> list[str]:
    """A pasted page is searched by the words that say most about it."""
    if len(terms) <= _MOST_TERMS:
        return terms
    counted = store.among("SELECT doc, term FROM vocabulary WHERE term IN ({})", terms)
    return [term for _, term in sorted(counted)[:_MOST_TERMS]]
