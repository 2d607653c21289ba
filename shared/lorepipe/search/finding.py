"""The one search that the tool and the server use: a query in, screened records out."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lorepipe.history.memory import Memory
from lorepipe.protocol.lifecycle import in_force
from lorepipe.protocol.scope import ROOT
from lorepipe.search import lexical
from lorepipe.search.corpus import Corpus
from lorepipe.search.lexical import EVERY, Hit
from lorepipe.search.passages import identity, passages
from lorepipe.search.progress import Bar, no_bar
from lorepipe.search.query import Query
from lorepipe.wire import Record

if TYPE_CHECKING:
    from lorepipe.search.meaning import Meaning

_SPARE = 40  # Hits beyond the limit, since some will be retired or elsewhere.
_FOLDED_AT_ONCE = 500
_LEAST_SCORE = 0.0001  # BM25 gives next to nothing for a word that most records have.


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
    """The best records first, each with its score."""
    hits = _hits(Corpus(memory, bar), query, limit + _SPARE, meaning)
    if ROOT not in paths:
        within = {identity(record) for record in memory.for_paths(paths)}
        hits = (hit for hit in hits if hit.document.identity in within)
    found: dict[str, Record] = {}
    batch = min(limit, _FOLDED_AT_ONCE)
    while len(found) < limit and (some := list(islice(hits, batch))):
        records = {identity(r): r for r in memory.by_refs(hit.document.ref for hit in some)}
        for hit in some:
            record = records.get(hit.document.identity)
            if record and (retired_too or in_force(record)) and _shows(record, query, hit):
                score = max(round(hit.score, 4), _LEAST_SCORE)
                found.setdefault(identity(record), replace(record, score=score))
        batch = min(batch * 2, _FOLDED_AT_ONCE)
    return list(found.values())[:limit]


def _hits(corpus: Corpus, query: Query, likely: int, meaning: "Meaning | None") -> Iterator[Hit]:
    """Best first. Most searches end within the first `likely`, and never sort the rest."""
    given: set[Hit] = set()
    if not meaning:
        first = corpus.ask(lambda store: lexical.hits(store, query, likely))
        yield from first
        if len(first) < likely:
            return
        given.update(first)
    every = corpus.ask(lambda store: lexical.hits(store, query, EVERY))
    if meaning:
        from lorepipe.search.fusion import fused

        every = fused(every, corpus, query, meaning)
    yield from (hit for hit in every if hit not in given)


def _shows(record: Record, query: Query, hit: Hit) -> bool:
    """The fold may drop or withhold what one declaration said, and then it must not be found."""
    read = [passage for passage in passages(record) if passage.is_read(query.keys)]
    return any(passage.text == hit.passage or query.finds(passage) for passage in read)
