"""Notes as paragraphs that remember their writers, since the writers decide a note's trust."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import notes
from lorepipe.git.commits import read_blobs
from lorepipe.git.note_writer import edit_notes
from lorepipe.git.process import Git
from lorepipe.git.repository import Repository
from lorepipe.protocol.block import Block
from lorepipe.protocol.canonical import format_block
from lorepipe.protocol.messages import read_note
from lorepipe.protocol.note_merge import merge_blocks
from lorepipe.wire import Trailer

_REASON = "Carry notes across a rewrite"


class Passage(NamedTuple):
    text: str
    block: Block | None
    """None for prose."""
    origin: str
    writers: tuple[str, ...]

    def saying(self, trailers: Iterable[Trailer]) -> "Passage":
        block = Block(list(dict.fromkeys(trailers)))
        if self.block and not self.block.recovered and block.trailers == self.block.trailers:
            return self
        return self._replace(text=format_block(block.trailers).rstrip("\n"), block=block)


Note = list[Passage]


def read_notes(repo: Repository, shas: Collection[str]) -> dict[str, Note]:
    """The notes of these commits as readers see them: ours, merged with each remote's."""
    tips = notes.notes_tips(repo)
    versions = {sha: note for sha, note in notes.note_versions(repo, tips).items() if sha in shas}
    if not versions:
        return {}
    pairs = (pair for note in versions.values() for pair in ([note.ours], *note.incoming))
    blobs = read_blobs(repo, list({blob for pair in pairs for blob in pair if blob}))
    writers: dict[str, dict[str, None]] = {sha: {} for sha in versions}
    for sha, edit in notes.edits(repo, tips, ()):
        if sha in writers:
            writers[sha][edit.author] = None

    def read(sha: str, blob: str | None) -> Note:
        return _split(blobs[blob] if blob else b"", sha, tuple(writers[sha]))

    merged = {sha: read(sha, note.ours) for sha, note in versions.items()}
    for sha, note in versions.items():
        for base, theirs in note.incoming:
            merged[sha] = _merge(read(sha, base), merged[sha], read(sha, theirs))
    return merged


def write_notes(repo: Repository, changes: Mapping[str, tuple[Note, Note, Sequence[str]]]) -> None:
    """Take each commit's note from one state to another, in the name of its writers.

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
            known = {passage.text for passage in (*before, *after)}
            meanwhile = [each for each in _split(note or b"", sha, ()) if each.text not in known]
            return "\n".join(f"{each.text}\n" for each in (*meanwhile, *after)).encode() or None

        edit_notes(_as_author(repo, writer), shas, edit, _REASON)


def _split(raw: bytes, origin: str, writers: tuple[str, ...]) -> Note:
    text = decode_document(raw)
    # Readers skip an oversized note, so it travels as prose.
    blocks = read_note(text) if len(raw) <= MESSAGE_LIMIT.size else []
    starts = {block.lines[0]: block for block in blocks}
    passages, first = [], 1
    for piece in re.split(r"(\n(?:[ \t\r]*+\n)++)", text):
        last = first + piece.count("\n")
        if piece.strip():
            inside = [starts[line] for line in range(first, last + 1) if line in starts]
            block = inside[0] if len(inside) == 1 else None
            passages.append(Passage(piece.strip("\n"), block, origin, writers))
        first = last
    return passages


def _merge(base: Note, ours: Note, theirs: Note) -> Note:
    blocks = merge_blocks(*([p.block for p in side if p.block] for side in (base, ours, theirs)))
    before, mine, yours = ({p.text for p in side} for side in (base, ours, theirs))
    removed = before - (mine & yours)
    kept = (
        p
        for p in (*ours, *theirs)
        if (any(p.block is block for block in blocks) if p.block else p.text not in removed)
    )
    return list({passage.text: passage for passage in kept}.values())


def _as_author(repo: Repository, writer: str) -> Git:
    name, _, address = writer.rpartition(" <")
    author = {"GIT_AUTHOR_NAME": name or "unknown", "GIT_AUTHOR_EMAIL": address.removesuffix(">")}
    # A hook is given its commit's author date, which is not the note's.
    others = {key: value for key, value in repo.environment.items() if key != "GIT_AUTHOR_DATE"}
    return Git(repo.directory, others | author)
