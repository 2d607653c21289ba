"""Does a proposal in words revive a ruling? Each sentence is judged by itself."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from lorepipe.guard import stance
from lorepipe.guard.agreement import Claim
from lorepipe.guard.hit import Hit
from lorepipe.guard.rulebook import Rulebook
from lorepipe.guard.sentences import sentences
from lorepipe.guard.stance import Said
from lorepipe.guard.weights import Weights
from lorepipe.protocol.rulings import Ruling

_WORTH_AN_INDEX = 4  # For fewer sentences, a pass over the rulings is quicker than `by_term`.


def hits(text: str, path: str | None, book: Rulebook, floor: float) -> Iterator[Hit]:
    """Every hit that scores at least `floor`. A ruling may be hit by several sentences."""
    weights, readings = Weights(book), list(_readings(text))
    refs = {ruling.ref for ruling in book.rulings}
    for said, number in readings:
        claim, line = Claim(said, weights), number if path else None
        named = _named(claim, refs, book)
        for ruling in named:
            signals = [f"names the record {ruling.ref}"]
            yield Hit(ruling=ruling, score=1.0, signals=signals, path=path, line=line)
        for ruling in _sharing_a_term(claim, book, len(readings) >= _WORTH_AN_INDEX):
            if claim.could_reach(ruling, floor) and ruling not in named:
                score, shared = claim.agreement(ruling)
                if shared and score >= floor:
                    signals = ["words: " + ", ".join(shared)]
                    yield Hit(ruling=ruling, score=score, signals=signals, path=path, line=line)


def _readings(text: str) -> Iterator[tuple[list[Said], int]]:
    refuses = cache(stance.refuses_what_follows)
    for sentence, following in pairwise([*sentences(text), None]):
        if sentence and not (sentence.lead and refuses(sentence.lead)):
            yield stance.read(sentence.text, following.text if following else ""), sentence.line


def _named(claim: Claim, refs: set[str], book: Rulebook) -> list[Ruling]:
    """The rulings of records cited by id, unless they are cited in order to follow them."""
    cited = {one.token for one in claim.said if not one.refused and not one.topic} & refs
    named = [ruling for ruling in book.rulings if ruling.ref in cited] if cited else []
    followed = {ruling.ref for ruling in named if claim.agreement(ruling)[0] < 0}
    return [ruling for ruling in named if ruling.ref not in followed]


def _sharing_a_term(claim: Claim, book: Rulebook, indexed: bool) -> list[Ruling]:
    if indexed:
        return list(
            {ruling: None for term in claim.by_term for ruling in book.by_term.get(term, ())}
        )
    terms = set(claim.by_term)
    return [ruling for ruling in book.rulings if not terms.isdisjoint(ruling.terms.split())]
