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


def hits(text: str, path: str | None, book: Rulebook, floor: float) -> Iterator[Hit]:
    """Every hit that scores at least `floor`. A ruling may be hit by several sentences."""
    weights = Weights(book)
    holding = cache(lambda term: book.holding([term]))
    for said, number in _readings(text):
        claim, line = Claim(said, weights), number if path else None
        named = _named(claim, book)
        for ruling in named:
            signals = [f"names the record {ruling.ref}"]
            yield Hit(ruling=ruling, score=1.0, signals=signals, path=path, line=line)
        for ruling in {ruling: None for term in claim.by_term for ruling in holding(term)}:
            if claim.could_reach(ruling, floor) and ruling not in named:
                score, shared = claim.agreement(ruling)
                if shared and score >= floor:
                    signals = ["words: " + ", ".join(shared)]
                    yield Hit(ruling=ruling, score=score, signals=signals, path=path, line=line)


def _readings(text: str) -> Iterator[tuple[list[Said], int]]:
    refuses = cache(stance.refuses_what_follows)
    for sentence, following in pairwise([*sentences(text), None]):
        if sentence and not any(map(refuses, filter(None, [sentence.lead, sentence.label]))):
            yield stance.read(sentence.text, following.text if following else ""), sentence.line


def _named(claim: Claim, book: Rulebook) -> list[Ruling]:
    """The rulings of records cited by id, unless they are cited in order to follow them."""
    named = book.of_refs({one.token for one in claim.said if not one.refused and not one.topic})
    followed = {ruling.ref for ruling in named if claim.agreement(ruling)[0] < 0}
    return [ruling for ruling in named if ruling.ref not in followed]
