"""Merging two versions of a note by whole records, never by lines."""

from collections.abc import Sequence

from lorepipe.protocol.block import Block
from lorepipe.wire import Trailer


def merge_blocks(
    base: Sequence[Block], ours: Sequence[Block], theirs: Sequence[Block]
) -> list[Block]:
    """What either side added stays, and what either side removed goes.

    An id that both sides edited keeps both texts, which readers report as a collision.
    """
    before, mine, yours = _by_content(base), _by_content(ours), _by_content(theirs)
    return [
        block
        for content, block in (mine | yours).items()
        if content not in before or (content in mine and content in yours)
    ]


def _by_content(blocks: Sequence[Block]) -> dict[frozenset[Trailer], Block]:
    return {frozenset(block.trailers): block for block in blocks}
