"""A block: the trailers of one record, as one message or note states them."""

from collections.abc import Iterable, Sequence

import msgspec

from lorepipe.protocol.vocabulary import is_ours
from lorepipe.wire import Trailer


class Block(msgspec.Struct):
    trailers: list[Trailer]
    lines: list[int] = []
    """The line of the message on which each trailer starts, counted from 1."""
    recovered: bool = False
    """Read from a dialect or a damaged shape, rather than by the grammar."""

    @property
    def id(self) -> str | None:
        return next((t.value for t in self.trailers if t.key == "Record-Id" and t.value), None)

    @property
    def ref(self) -> str:
        return self.id or derived_id(self.trailers)


def substance(trailers: Iterable[Trailer]) -> frozenset[Trailer]:
    """What a record says, without what a squash or a sign-off adds to it."""
    return frozenset(
        trailer
        for trailer in trailers
        if is_ours(trailer.key) and trailer.key != "X-Scope" and not is_inherited(trailer)
    )


def mirrors(one: Sequence[Trailer], other: Sequence[Trailer]) -> bool:
    """Whether two blocks are the same record. An inherited copy has lost its first Provenance."""
    differences = substance(one) ^ substance(other)
    if any(map(is_inherited, (*one, *other))):
        return all(trailer.key == "Provenance" for trailer in differences)
    return not differences


def is_inherited(trailer: Trailer) -> bool:
    return trailer.key == "Provenance" and trailer.value.startswith("inherited")


def derived_id(trailers: Sequence[Trailer]) -> str:
    """A name for a record that has none. Provenance is left out, since a squash replaces it."""
    from hashlib import sha256

    said = [trailer for trailer in substance(trailers) if trailer.key != "Provenance"] or trailers
    pairs = sorted(msgspec.json.encode((trailer.key, trailer.value)) for trailer in said)
    return "r-" + sha256(b"\n".join(pairs)).hexdigest()[:12]
