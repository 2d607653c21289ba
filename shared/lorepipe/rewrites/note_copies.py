"""Reading, editing and writing notes paragraph by paragraph, for a rewrite.

A note's writers decide its trust, so each paragraph remembers them, and no copy gains any.
"""

import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import notes
from lorepipe.git.commits import Commit
from lorepipe.git.note_refs import list_notes_tips
from lorepipe.git.notes import edit_notes
from lorepipe.git.repository import GitError, Repository
from lorepipe.history.read import read_notes
from lorepipe.protocol.keys import SINGLE_KEYS, is_ours, values
from lorepipe.protocol.parse import read_note
from lorepipe.protocol.records import Block, is_inherited
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.trailers import format_block
from lorepipe.protocol.values import format_scope, parse_scope
from lorepipe.text import decode_document
from lorepipe.wire import Trailer

_REASON = "Carry notes across a rewrite"
_AUTHORED = Trailer("Provenance", "authored")


class NotePart(NamedTuple):
    """One paragraph of a note, with the people who wrote that note."""

    text: str
    block: Block | None
    """None for prose."""
    origin: str
    """The commit that it was read from."""
    writers: tuple[str, ...]

    def restate(self, trailers: Iterable[Trailer]) -> "NotePart":
        """Return the paragraph with these trailers, unchanged if it already has just them."""
        block = Block(list(dict.fromkeys(trailers)))
        if self.block and not self.block.recovered and block.trailers == self.block.trailers:
            return self
        return self._replace(text=format_block(block.trailers).rstrip("\n"), block=block)


Note = list[NotePart]


def read_note_parts(repo: Repository, shas: Collection[str]) -> dict[str, Note]:
    """Read these commits' notes as readers see them, fetched changes included."""
    texts = read_notes(repo, shas)
    if texts is None or None in texts.values():
        raise GitError("this partial clone lacks some notes; run commitlore sync")
    if not texts:
        return {}
    writers: dict[str, dict[str, None]] = {sha: {} for sha in texts}
    for sha, edit in notes.list_edits(repo, list_notes_tips(repo), ()):
        if sha in writers:
            writers[sha][edit.author] = None
    return {sha: _split(text or b"", sha, tuple(writers[sha])) for sha, text in texts.items()}


def write_notes(repo: Repository, changes: Mapping[str, tuple[Note, Note, Sequence[str]]]) -> None:
    """Change each commit's note from a before to an after, in the name of its writers.

    As with a rebased commit, the author stays and we are the committer.
    """
    rounds: dict[tuple[int, str], set[str]] = {}
    for sha, (_, _, writers) in changes.items():
        for still_to_come, writer in enumerate(reversed(writers)):
            rounds.setdefault((still_to_come, writer), set()).add(sha)
    for (still_to_come, writer), shas in sorted(rounds.items(), reverse=True):

        def edit(sha: str, note: bytes | None, is_last: bool = not still_to_come) -> bytes | None:
            if not is_last:
                # Earlier writers sign a blank line first, so that a kill leaves none of them out.
                return (note or b"") + b"\n"
            before, after, _ = changes[sha]
            known = {part.text for part in (*before, *after)}
            meanwhile = [each for each in _split(note or b"", sha, ()) if each.text not in known]
            return "\n".join(f"{each.text}\n" for each in (*meanwhile, *after)).encode() or None

        edit_notes(repo.as_author(writer, int(time.time())), shas, edit, _REASON)


def is_authored(block: Block) -> bool:
    """Whether the block could be a directive, given a trusted writer."""
    return _AUTHORED in block.trailers and not block.recovered


def copy_from_message(block: Block, old: Commit, twin: NotePart | None) -> NotePart | None:
    """Copy a message's record for a note, or return None if it holds a secret.

    `twin` is the copy that the old commit's note already held, whose scope and origin are kept.
    """
    trailers = [trailer for trailer in block.trailers if is_ours(trailer.key)]
    copy = NotePart("", None, old.sha, (old.author,)).restate(trailers)
    if find_secrets(copy.text):
        return None
    if block.recovered:
        copy = _mark_inherited(copy, trailers)
    if twin is None or twin.block is None:
        return copy
    copy = copy._replace(writers=tuple(dict.fromkeys((*twin.writers, old.author))))
    scopes = [trailer for trailer in twin.block.trailers if trailer.key == "X-Scope"]
    if marks := [trailer for trailer in twin.block.trailers if is_inherited(trailer)]:
        trailers = [trailer for trailer in trailers if trailer.key != "Provenance"] + marks
        # The mark does the demoting, so the message's author need not be among the writers.
        copy = copy._replace(writers=twin.writers)
    elif block.recovered:
        return _mark_inherited(copy, [*trailers, *scopes])
    return copy.restate([*trailers, *scopes])


def supersede_joined(part: NotePart, joined: Block) -> NotePart:
    """Make a record supersede `joined`, a squash message's run of several records."""
    assert part.block
    return _mark_inherited(part, [*part.block.trailers, Trailer("Supersedes", joined.ref)])


def add_scope(part: NotePart, paths: Sequence[str]) -> NotePart:
    """Tie a record to these paths, unless it has a scope of its own."""
    block = part.block
    if not paths or block is None or values(block.trailers, "X-Scope"):
        return part
    trailers = [*block.trailers, *(Trailer("X-Scope", format_scope(path)) for path in paths)]
    if not block.recovered:
        return part.restate(trailers)
    # Only the lines that were recovered can be restated, so prose among them keeps it as it is.
    is_whole = len(block.trailers) > part.text.count("\n")
    return _mark_inherited(part, trailers) if is_whole else part


def demote(part: NotePart) -> NotePart:
    """Make a record at most a claim, whoever writes it."""
    block = part.block
    return _mark_inherited(part, block.trailers) if block and is_authored(block) else part


def unite(parts: Note) -> Note:
    """Fold the declarations of one record from several commits, as readers would have."""
    united: Note = []
    places: dict[str, int] = {}
    for part in parts:
        place = places.setdefault(part.block.ref, len(united)) if part.block else len(united)
        if place == len(united) or united[place].origin == part.origin:
            united.append(part)
        else:
            united[place] = _fold_update(united[place], part)
    return united


def list_scopes(block: Block | None) -> list[str]:
    """Return the paths under `X-Scope`, in a block that can be restated."""
    if block is None or block.recovered:
        return []
    return [parse_scope(value)[0] for value in values(block.trailers, "X-Scope")]


def rename_scopes(part: NotePart, names: Mapping[str, str]) -> NotePart:
    """Give each `X-Scope` path in `names` its new name."""

    def rename(trailer: Trailer) -> Trailer:
        path, symbol = parse_scope(trailer.value)
        is_moved = trailer.key == "X-Scope" and path in names
        return Trailer(trailer.key, format_scope(names[path], symbol)) if is_moved else trailer

    return part.restate(map(rename, part.block.trailers)) if part.block and names else part


def _split(raw: bytes, origin: str, writers: tuple[str, ...]) -> Note:
    text = decode_document(raw)
    # Readers skip an oversized note, so it travels as prose.
    blocks = read_note(text) if len(raw) <= MESSAGE_LIMIT.size else []
    starts = {block.lines[0]: block for block in blocks}
    parts, first = [], 1
    for piece in re.split(r"(\n(?:[ \t\r]*+\n)++)", text):
        last = first + piece.count("\n")
        if piece.strip():
            inside = [starts[line] for line in range(first, last + 1) if line in starts]
            block = inside[0] if len(inside) == 1 else None
            parts.append(NotePart(piece.strip("\n"), block, origin, writers))
        first = last
    return parts


def _mark_inherited(part: NotePart, trailers: Sequence[Trailer]) -> NotePart:
    others = [trailer for trailer in trailers if trailer.key != "Provenance"]
    return part.restate([*others, Trailer("Provenance", f"inherited {part.origin}")])


def _fold_update(earlier: NotePart, later: NotePart) -> NotePart:
    assert earlier.block
    assert later.block
    if earlier.text == later.text:
        return earlier
    trailers = (*earlier.block.trailers, *later.block.trailers)
    slots = {
        trailer.key if trailer.key in SINGLE_KEYS else trailer: trailer for trailer in trailers
    }
    writers = tuple(dict.fromkeys((*earlier.writers, *later.writers)))
    both = later._replace(writers=writers).restate(slots.values())
    is_doubtful = (
        any(map(is_inherited, trailers)) or earlier.block.recovered or later.block.recovered
    )
    return demote(both) if is_doubtful else both
