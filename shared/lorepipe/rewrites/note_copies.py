"""Notes as paragraphs that remember their writers, since the writers decide a note's trust.

Copies of records that keep their own paths and gain no trust.

Keeping a carried `X-Scope` true where the new commit knows a file by another name.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import notes
from lorepipe.git.commits import Commit, read_blobs
from lorepipe.git.notes import edit_notes
from lorepipe.git.repository import Git, Repository
from lorepipe.protocol.keys import SINGLE_KEYS, is_ours, values
from lorepipe.protocol.parse import merge_blocks, read_note
from lorepipe.protocol.records import Block, is_inherited
from lorepipe.protocol.secrets import find_secrets
from lorepipe.protocol.trailers import format_block
from lorepipe.protocol.values import format_scope, parse_scope
from lorepipe.text import decode_document, decode_path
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


_RENAMES = ("diff-tree", "-r", "-z", "-M", "-l5000", "--diff-filter=R", "--name-status")


def renamed(git: Git, note: Note, new: str, changed: list[str]) -> Note:
    """Readers follow only later renames, not those of a fixup or of the new base."""
    known, names = set(changed), {}
    for passage in note:
        if passage.origin not in names and not known.issuperset(_paths(passage)):
            fields = git.run(*_RENAMES, passage.origin, new).split(b"\0")
            olds, news = (map(decode_path, fields[start::3]) for start in (1, 2))
            names[passage.origin] = dict(zip(olds, news, strict=True))
    return [_with_names(passage, names.get(passage.origin, {})) for passage in note]


def _paths(passage: Passage) -> list[str]:
    if passage.block is None or passage.block.recovered:
        return []
    return [parse_scope(value)[0] for value in values(passage.block.trailers, "X-Scope")]


def _with_names(passage: Passage, names: dict[str, str]) -> Passage:
    def follow(trailer: Trailer) -> Trailer:
        path, symbol = parse_scope(trailer.value)
        is_moved = trailer.key == "X-Scope" and path in names
        return Trailer(trailer.key, format_scope(names[path], symbol)) if is_moved else trailer

    if passage.block is None or names.keys().isdisjoint(_paths(passage)):
        return passage
    return passage.saying(map(follow, passage.block.trailers))
