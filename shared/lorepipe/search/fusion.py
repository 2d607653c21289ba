"""One ranking out of two: by words, and by meaning."""

from collections.abc import Iterator
from itertools import pairwise

from lorepipe.search.corpus import Corpus, Document
from lorepipe.search.lexical import NAMED, Hit, in_order
from lorepipe.search.meaning import RELATED, Meaning, Statement, blend
from lorepipe.search.passages import Passage
from lorepipe.search.query import Query


def fused(by_words: list[Hit], corpus: Corpus, query: Query, meaning: Meaning) -> list[Hit]:
    """A record is as near as its nearest passage. One that is far off needs a word in common."""
    if not query.terms or any(hit.strength == NAMED for hit in by_words[:1]):
        return by_words
    said = list(_statements(corpus.prose(query.keys)))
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
    return in_order(blended)


def _statements(prose: list[tuple[Document, Passage]]) -> Iterator[tuple[Document, Statement]]:
    """Each passage, and each ruling whole: a terse alternative takes its sense from its reason."""
    yield from ((document, (passage.text,)) for document, passage in prose)
    for (document, one), (following, other) in pairwise(prose):
        if (one.field, other.field) == ("alternative", "reason") and document == following:
            yield document, (one.text, other.text)
