"""Searches records: takes a query, and returns screened records, best first.

Words are ranked by BM25, with records that spell out the whole query ahead of the rest. With an
embedding model, that ranking is blended with one by meaning.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from lorepipe.cache import Row, Store
from lorepipe.english.terms import query_terms, search_terms, spelling
from lorepipe.errors import LorepipeError
from lorepipe.history.memory import Memory
from lorepipe.history.query import records_for_paths
from lorepipe.protocol.fold import in_force, only_retires
from lorepipe.protocol.values import ROOT
from lorepipe.search.index import (
    WEIGHTS,
    Bar,
    Corpus,
    Document,
    Passage,
    fields_of,
    format_identity,
    list_passages,
    no_bar,
)
from lorepipe.wire import Record

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning

_QUOTES = "\"'`"

EVERY = -1
NAMED = 1.0
"""The strength of the record whose id is the query. Words alone never reach it."""

_MOST_TERMS = 48
_HALF_STRENGTH = 12.0  # The BM25 score of about two rare words.
_BM25 = f"-bm25(terms, {', '.join(map(str, WEIGHTS.values()))})"

_SPARE = 40  # Hits beyond the limit, since some will be retired or elsewhere.
_FOLDED_AT_ONCE = 500
_LEAST_SCORE = 0.0001  # BM25 gives next to nothing for a word that most records have.


class Hit(NamedTuple):
    """A document that matches a query, and how well."""

    document: Document
    is_literal: bool
    strength: float
    """From 0 to 1."""
    passage: str | None = None
    """The text that means much the same as the query, if any does."""

    @property
    def score(self) -> float:
        return (self.is_literal + self.strength) / 2


class Query:
    """What someone typed. It is only ever text: nothing in it is an operator."""

    def __init__(self, text: str, keys: Iterable[str] = ()) -> None:
        """Parse a query. With `keys`, only the values of those keys are searched."""
        self.text = text.replace("\0", " ").strip()
        if not self.text:
            raise LorepipeError("the query is empty; give some words to look for")
        self.keys = sorted({key.lower() for key in keys})
        self.terms = query_terms(self.text)
        is_quoted = bool(self.terms) and self.text[0] == self.text[-1] and self.text[0] in _QUOTES
        self.spelling = spelling(self.text[1:-1] if is_quoted else self.text)

    def finds(self, passage: Passage) -> bool:
        if self.spelling in spelling(passage.text):
            return True
        return not set(self.terms).isdisjoint(search_terms(passage.text))


def find(
    memory: Memory,
    query: Query,
    *,
    limit: int,
    paths: Sequence[str] = (ROOT,),
    retired_too: bool = False,
    meaning: "Meaning | None" = None,
    bar: Bar = no_bar,
) -> list[Record]:
    """Return the best records for a query, each with its score."""
    hits = _rank(Corpus(memory, bar), query, limit + _SPARE, meaning)
    if ROOT not in paths:
        within = {format_identity(record) for record in records_for_paths(memory, paths)}
        hits = (hit for hit in hits if hit.document.identity in within)
    found: dict[str, Record] = {}
    batch = min(limit, _FOLDED_AT_ONCE)
    while len(found) < limit and (some := list(islice(hits, batch))):
        records = {format_identity(r): r for r in memory.by_refs(hit.document.ref for hit in some)}
        for hit in some:
            record = records.get(hit.document.identity)
            if (
                record
                and (retired_too or _is_decision(record))
                and _still_matches(record, query, hit)
            ):
                score = max(round(hit.score, 4), _LEAST_SCORE)
                found.setdefault(format_identity(record), replace(record, score=score))
        batch = min(batch * 2, _FOLDED_AT_ONCE)
    return list(found.values())[:limit]


def _sort_hits(hits: list[Hit]) -> list[Hit]:
    """Sort hits best first, then newest first."""
    return sorted(hits, key=lambda hit: (hit.score, hit.document), reverse=True)


def _match_words(store: Store, query: Query, most: int) -> list[Hit]:
    """Return the best `most` hits by words, or `EVERY` one."""
    terms = _keep_rarest(store, query.terms)
    literal, given = _select_literal(query, terms)
    rows: list[Row] = []
    if terms:
        ranking = f"""SELECT time, ref, identity, id IN ({literal}) AS literal, {_BM25} AS score
            FROM terms CROSS JOIN documents ON id = terms.rowid WHERE terms MATCH ?
            ORDER BY ref = ? DESC, literal DESC, score DESC, time DESC, ref DESC, identity DESC
            LIMIT ?"""
        rows += store.run(ranking, *given, _build_expression(query, terms, "OR"), query.text, most)
    if not _is_found_by_terms(query, terms):
        known = {row[:3] for row in rows}
        spelling_it = f"SELECT time, ref, identity, 1, 0 FROM documents WHERE id IN ({literal})"
        rows += [row for row in store.run(spelling_it, *given) if row[:3] not in known]
    found = _sort_hits([_make_hit(row, query) for row in rows])
    return found if most == EVERY else found[:most]


def _make_hit(row: Row, query: Query) -> Hit:
    document, (is_literal, score) = Document(*row[:3]), row[3:]
    strength = NAMED if document.ref == query.text else score / (score + _HALF_STRENGTH)
    return Hit(document, bool(is_literal), strength)


def _select_literal(query: Query, terms: list[str]) -> tuple[str, list[str]]:
    """Build the statement, and its parameters, for the documents that spell out the query."""
    read = f"key IN ({', '.join('?' * len(query.keys))})" if query.keys else "field != 'label'"
    statement = f"SELECT document FROM passages WHERE {read} AND instr(spelling, ?)"
    given = [*query.keys, query.spelling]
    if _is_found_by_terms(query, terms):
        statement += " AND document IN (SELECT rowid FROM terms WHERE terms MATCH ?)"
        given.append(_build_expression(query, terms, "AND"))
    return statement, given


def _is_found_by_terms(query: Query, terms: list[str]) -> bool:
    """Return whether the terms find every literal match. Punctuation and some scripts have none."""
    return bool(terms) and query.text.isascii()


def _build_expression(query: Query, terms: list[str], operator: str) -> str:
    # A term holds only letters and digits, and quoted it cannot be read as AND or NEAR.
    quoted = f" {operator} ".join(f'"{term}"' for term in terms)
    return f"{{{' '.join(fields_of(query.keys))}}} : ({quoted})"


def _keep_rarest(store: Store, terms: list[str]) -> list[str]:
    """Keep the rarest terms of a long query, such as a pasted page."""
    if len(terms) <= _MOST_TERMS:
        return terms
    counted = store.among("SELECT doc, term FROM vocabulary WHERE term IN ({})", terms)
    return [term for _, term in sorted(counted)[:_MOST_TERMS]]


def _rank(corpus: Corpus, query: Query, likely: int, meaning: "Meaning | None") -> Iterator[Hit]:
    """Yield hits best first. Most searches end within the first `likely`, and sort no more."""
    given: set[Hit] = set()
    if not meaning:
        first = corpus.ask(lambda store: _match_words(store, query, likely))
        yield from first
        if len(first) < likely:
            return
        given.update(first)
    every = corpus.ask(lambda store: _match_words(store, query, EVERY))
    if meaning:
        every = _blend_meaning(every, corpus, query, meaning)
    yield from (hit for hit in every if hit not in given)


def _is_decision(record: Record) -> bool:
    return in_force(record) and not only_retires(record.trailers)


def _still_matches(record: Record, query: Query, hit: Hit) -> bool:
    """Return whether the folded record still has the matching text: it may be withheld."""
    read = [passage for passage in list_passages(record) if passage.is_read(query.keys)]
    return any(passage.text == hit.passage or query.finds(passage) for passage in read)


def _blend_meaning(
    by_words: list[Hit], corpus: Corpus, query: Query, meaning: "Meaning"
) -> list[Hit]:
    """Blend the ranking by words with one by meaning, where a record's nearest passage counts."""
    from lorepipe.search.embeddings import RELATED, blend

    if not query.terms or any(hit.strength == NAMED for hit in by_words[:1]):
        return by_words
    said = list(_list_statements(corpus.prose(query.keys)))
    cosines = meaning.nearness(query.text, [statement for _, statement in said], corpus.folder)
    nearest: dict[Document, tuple[float, str]] = {}
    for (document, statement), cosine in zip(said, cosines, strict=True):
        near = cosine, statement[0]
        nearest[document] = max(near, nearest.get(document, near))
    hits = {d: Hit(d, False, 0.0) for d, (near, _) in nearest.items() if near >= RELATED}
    hits |= {hit.document: hit for hit in reversed(by_words)}
    blended = []
    for document, hit in hits.items():
        cosine, text = nearest.get(document, (0.0, ""))
        passage = text if cosine >= RELATED else None
        blended.append(Hit(document, hit.is_literal, blend(hit.strength, cosine), passage))
    return _sort_hits(blended)


def _list_statements(
    prose: list[tuple[Document, Passage]],
) -> Iterator[tuple[Document, tuple[str, ...]]]:
    """Yield each passage, and each ruling whole: a terse alternative needs its reason."""
    yield from ((document, (passage.text,)) for document, passage in prose)
    for (document, one), (following, other) in pairwise(prose):
        if (one.field, other.field) == ("alternative", "reason") and document == following:
            yield document, (one.text, other.text)
