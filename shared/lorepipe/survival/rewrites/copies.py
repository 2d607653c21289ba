"""Copies of records that keep their own paths and gain no trust."""

from collections.abc import Sequence

from lorepipe.git.commits import Commit
from lorepipe.protocol.block import Block, is_inherited
from lorepipe.protocol.scope import format_scope
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.vocabulary import SINGLE_KEYS, is_ours, values
from lorepipe.survival.rewrites.passages import Note, Passage
from lorepipe.wire import Trailer

_AUTHORED = Trailer("Provenance", "authored")


def is_authored(block: Block) -> bool:
    return _AUTHORED in block.trailers and not block.recovered


def of_message(block: Block, old: Commit, twin: Passage | None) -> Passage | None:
    """A message's record as a note would hold it. None if that would spread a secret."""
    trailers = [trailer for trailer in block.trailers if is_ours(trailer.key)]
    copy = Passage("", None, old.sha, (old.author,)).saying(trailers)
    if find_secrets(copy.text):
        return None
    if block.recovered:
        copy = _inherited(copy, trailers)
    if twin is None or twin.block is None:
        return copy
    copy = copy._replace(writers=tuple(dict.fromkeys((*twin.writers, old.author))))
    scopes = [trailer for trailer in twin.block.trailers if trailer.key == "X-Scope"]
    if marks := [trailer for trailer in twin.block.trailers if is_inherited(trailer)]:
        trailers = [trailer for trailer in trailers if trailer.key != "Provenance"] + marks
        # The mark does the demoting, so the message's author need not be among the writers.
        copy = copy._replace(writers=twin.writers)
    elif block.recovered:
        return _inherited(copy, [*trailers, *scopes])
    return copy.saying([*trailers, *scopes])


def in_place_of(part: Passage, joined: Block) -> Passage:
    """One of several records that readers take for one, `joined`, in a squash's message."""
    assert part.block
    return _inherited(part, [*part.block.trailers, Trailer("Supersedes", joined.ref)])


def scoped(passage: Passage, paths: Sequence[str]) -> Passage:
    block = passage.block
    if not paths or block is None or values(block.trailers, "X-Scope"):
        return passage
    trailers = [*block.trailers, *(Trailer("X-Scope", format_scope(path)) for path in paths)]
    if not block.recovered:
        return passage.saying(trailers)
    # Only the lines that were recovered can be restated, so prose among them keeps it as it is.
    is_whole = len(block.trailers) > passage.text.count("\n")
    return _inherited(passage, trailers) if is_whole else passage


def demoted(passage: Passage) -> Passage:
    """At most a claim, whoever writes it."""
    block = passage.block
    return _inherited(passage, block.trailers) if block and is_authored(block) else passage


def unite(passages: Note) -> Note:
    """One passage for a record that several commits declared, as readers would have folded it."""
    united: Note = []
    places: dict[str, int] = {}
    for passage in passages:
        place = places.setdefault(passage.block.ref, len(united)) if passage.block else len(united)
        if place == len(united) or united[place].origin == passage.origin:
            united.append(passage)
        else:
            united[place] = _updated(united[place], passage)
    return united


def _inherited(passage: Passage, trailers: Sequence[Trailer]) -> Passage:
    others = [trailer for trailer in trailers if trailer.key != "Provenance"]
    return passage.saying([*others, Trailer("Provenance", f"inherited {passage.origin}")])


def _updated(earlier: Passage, later: Passage) -> Passage:
    assert earlier.block
    assert later.block
    if earlier.text == later.text:
        return earlier
    trailers = (*earlier.block.trailers, *later.block.trailers)
    slots = {
        trailer.key if trailer.key in SINGLE_KEYS else trailer: trailer for trailer in trailers
    }
    writers = tuple(dict.fromkeys((*earlier.writers, *later.writers)))
    both = later._replace(writers=writers).saying(slots.values())
    is_doubtful = (
        any(map(is_inherited, trailers)) or earlier.block.recovered or later.block.recovered
    )
    return demoted(both) if is_doubtful else both
