"""Rulings that a proposal restates in other words, brought forward for the judge."""

from lorepipe.history.memory import Memory
from lorepipe.protocol.records import Ruling
from lorepipe.search.embeddings import RELATED, Meaning, blend
from lorepipe.search.index import cache_folder

Ranking = list[tuple[Ruling, float, list[str]]]


def reranked(by_words: Ranking, text: str, meaning: Meaning, memory: Memory | None) -> Ranking:
    alternatives = [(ruling.alternative,) for ruling, _, _ in by_words]
    cosines = meaning.nearness(text, alternatives, cache_folder(memory) if memory else None)
    ranking = []
    for (ruling, score, signals), cosine in zip(by_words, cosines, strict=True):
        if cosine >= RELATED:
            signals = [*signals, f"near in meaning ({cosine:.2f})"]
        is_named = score == 1
        ranking.append((ruling, score if is_named else blend(score, cosine), signals))
    return sorted(ranking, key=lambda one: -one[1])
