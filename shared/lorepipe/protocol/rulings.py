"""A ruling: one `Ruled-out` line, with the terms that it can be found by."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from lorepipe.protocol.secrets import mask
from lorepipe.protocol.vocabulary import split_ruling, values
from lorepipe.wire import Trailer


class Ruling(Struct, eq=False, gc=False):
    ref: str
    alternative: str
    reason: str
    terms: str
    """The alternative's, separated by spaces, as the index stores them."""
    reason_terms: str


def rulings_in(ref: str, trailers: Iterable[Trailer]) -> Iterator[Ruling]:
    # Masked first, since pieces of a secret would come out again as the terms of a match.
    for value in values(trailers, "Ruled-out"):
        alternative, reason = split_ruling(mask(value))
        if alternative:
            yield Ruling(ref, alternative, reason, _terms(alternative), _terms(reason))


def _terms(text: str) -> str:
    from lorepipe.protocol.words import terms

    return " ".join(sorted(terms(text)))
