"""One ranking out of two: by words, and by meaning."""

from lorepipe.search.corpus import Corpus, Document
from lorepipe.search.lexical import NAMED, Hit, in_order
from lorepipe.search.meaning import RELATED, Meaning, blend
from lorepipe.search.query import Query


def fused(by_words: list[Hit], corpus: Corpus, query: Query, meaning: Meaning) -> list[Hit]:
    """A record is as near as its nearest passage. One that is far off needs a word in common."""
    if not query.terms or any(hit.strength == NAMED for hit in by_words[:1]):
        return by_words
    prose = corpus.prose(query.keys)
    nearness = meaning.nearness(query.text, [text for _, text in prose], corpus.folder)
    nearest: dict[Document, tuple[float, str]] = {}
    for document, text in prose:
        near = nearness.get(text, 0.0), text
        nearest[document] = max(near, nearest.get(document, near))
    hits = {d: Hit(d, False, 0.0) for d, (near, _) in nearest.items() if near >= RELATED}
    hits |= {hit.document: hit for hit in reversed(by_words)}
    blended = []
    for document, hit in hits.items():
        cosine, text = nearest.get(document, (0.0, ""))
        passage = text if cosine >= RELATED else None
        blended.append(Hit(document, hit.is_literal, blend(hit.strength, cosine), passage))
    return in_order(blended)
