"""Taking a remote's notes into ours.

Merging the text of a note three ways, by whole records and whole paragraphs of prose.

Undoing `git notes merge -s cat_sort_uniq`, with which CommitLore shuffles records together.
"""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby
from typing import NamedTuple

from lorepipe.git.changes import changes
from lorepipe.git.commits import read_blobs, read_commits
from lorepipe.git.notes import NOTES_REF, commit_notes, list_notes
from lorepipe.git.repository import Git
from lorepipe.protocol.parse import read_note
from lorepipe.protocol.trailers import fenced_spans, is_blank, parse_paragraph
from lorepipe.text import decode_document

_FENCES = ("```", "~~~")


def merge_note(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """What either side added stays, and what either side removed goes. None is no note."""
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    before, mine, yours = _pieces(base), _pieces(ours), _pieces(theirs)
    kept = {
        key: piece
        for key, piece in (mine | yours).items()
        if key not in before or (key in mine and key in yours)
    }
    # A side's own bytes, where they will do, give the note no new writer.
    for text, pieces in ((theirs, yours), (ours, mine)):
        if kept.keys() == pieces.keys():
            return text
    # A stray fence from each side would pair up, and hide the records between them.
    ordered = sorted(kept.values(), key=_has_stray_fence)
    return "\n".join("".join(f"{row}\n" for row in piece) for piece in ordered).encode() or None


def muddled_ids(note: bytes | None) -> set[str]:
    """Ids that have two texts, or that share one block, as a merge by lines leaves them."""
    texts: dict[str, set[Hashable]] = {}
    for block in read_note(decode_document(note or b"")):
        if block.id:
            texts.setdefault(block.id, set()).add(frozenset(block.trailers))
    muddled = {name for name, said in texts.items() if len(said) > 1}
    for piece in _paragraphs(note):
        names = {value for key, value in _trailers(piece) if key == "Record-Id"}
        muddled |= names if len(names) > 1 else set()
    return muddled


def _pieces(note: bytes | None) -> dict[Hashable, list[str]]:
    """A record is known by its trailers in any order, and prose by its text and how often."""
    seen: Counter[str] = Counter()
    pieces: dict[Hashable, list[str]] = {}
    for piece in _paragraphs(note):
        text = "\n".join(row.rstrip() for row in piece)
        seen[text] += 1
        pieces.setdefault(_trailers(piece) or (text, seen[text]), piece)
    return pieces


def _trailers(piece: list[str]) -> frozenset[tuple[str, str]]:
    """Empty for prose, which alone may hold a blank line."""
    entries = [] if any(map(is_blank, piece)) else parse_paragraph(list(enumerate(piece, 1)))
    return frozenset((entry.key, entry.value) for entry in entries)


def _paragraphs(note: bytes | None) -> list[list[str]]:
    """Blank lines inside a code fence part nothing."""
    rows = decode_document(note or b"").split("\n")
    fenced = {index for span in fenced_spans(rows) for index in span}
    runs = groupby(enumerate(rows), key=lambda row: is_blank(row[1]) and row[0] not in fenced)
    return [[row for _, row in run] for is_gap, run in runs if not is_gap]


def _has_stray_fence(piece: list[str]) -> bool:
    paired = {index for span in fenced_spans(piece) for index in (*span, span.stop)}
    return any(row.lstrip().startswith(_FENCES) for n, row in enumerate(piece) if n not in paired)


def unshuffled(git: Git, tip: str, since: str | None) -> dict[bytes, bytes | None]:
    """For each text that such a merge made, what a merge by record makes of its parents' texts."""
    span = [tip, *([f"^{since}"] if since else [])]
    two_parents = ("--min-parents=2", "--max-parents=2")
    merges = git.text("rev-list", "--topo-order", "--reverse", *two_parents, *span, "--").split()
    resolved = changes(git, merges)
    mended: dict[bytes, bytes | None] = {}
    for merge in read_commits(git, [sha for sha in merges if resolved.of(sha)]):
        results = {each.path.replace("/", ""): each.after for each in resolved.of(merge.sha)}
        texts = read_blobs(git, list(results.values()))
        suspects = {sha: texts[b] for sha, b in results.items() if _is_sorted(texts.get(b))}
        if not suspects:
            continue
        fork = git.text("merge-base", *merge.parents, ok=(0, 1))
        sides = [list_notes(git, commit) for commit in (fork, *merge.parents)]
        texts = read_blobs(git, [side[sha] for side in sides for sha in suspects if sha in side])
        for sha, text in suspects.items():
            versions = [texts.get(side.get(sha, ""), b"") for side in sides]
            if text == _sort_uniq(b"\n".join(versions[1:])):
                mended[text] = merge_note(*(mended.get(each, each) for each in versions))
    return mended


def _is_sorted(text: bytes | None) -> bool:
    return bool(text) and text == _sort_uniq(text or b"")


def _sort_uniq(text: bytes) -> bytes:
    return b"".join(row + b"\n" for row in sorted(set(text.split(b"\n"))) if row)


class Note(NamedTuple):
    """The texts of one commit's note. None is no note."""

    ours: bytes | None
    theirs: bytes | None
    merged: bytes | None


class Merge:
    """Two tips of notes, and each note on which they differ. Making one changes nothing."""

    def __init__(self, git: Git, ours: str | None, theirs: str | None) -> None:
        self._git = git
        self.ours = ours
        self.theirs = theirs
        self._base = (ours and theirs and git.text("merge-base", ours, theirs, ok=(0, 1))) or None
        self.notes = {} if ours == theirs else self._differing()

    @property
    def incoming(self) -> dict[str, bytes | None]:
        return {sha: n.merged for sha, n in self.notes.items() if n.merged != n.ours}

    @property
    def outgoing(self) -> dict[str, Note]:
        return {sha: n for sha, n in self.notes.items() if (n.merged or b"") != (n.theirs or b"")}

    def warnings(self) -> list[str]:
        found = []
        for sha, text in self.incoming.items():
            if ids := muddled_ids(text) - muddled_ids(self.notes[sha].ours):
                found.append(
                    f"clones changed the note of {sha[:12]} apart, and {', '.join(sorted(ids))}"
                    f" cannot be read as written; run git notes --ref=commitlore edit {sha[:12]}"
                )
        return found

    def apply(self, remote: str) -> str | None:
        """Return our new tip. Fails, changing nothing, if a note was written meanwhile."""
        if self.theirs is None or self.theirs == self._base:
            return self.ours
        if self.ours and self.ours != self._base:
            parents = [self.ours, self.theirs]
            commit_notes(self._git, self.incoming, parents, f"Merge the notes of {remote}")
        elif mended := {sha: note.merged for sha, note in self.outgoing.items()}:
            commit_notes(self._git, mended, [self.theirs], "Part records that were merged by line")
        else:
            self._git.run("update-ref", NOTES_REF, self.theirs, self.ours or "")
        return tip_of(self._git, NOTES_REF)

    def _differing(self) -> dict[str, Note]:
        sides = [list_notes(self._git, tip) for tip in (self._base, self.ours, self.theirs)]
        shas = sorted({sha for sha, _ in sides[1].items() ^ sides[2].items()})
        blobs = {side[sha] for side in sides for sha in shas if sha in side}
        texts = read_blobs(self._git, list(blobs))
        mended = unshuffled(self._git, self.theirs, self._base) if self.theirs else {}
        notes = {}
        for sha in shas:
            base, ours, theirs = (texts[side[sha]] if sha in side else None for side in sides)
            meant = theirs and mended.get(theirs, theirs)
            notes[sha] = Note(ours, theirs, merge_note(base, ours, meant))
        return notes


def tip_of(git: Git, ref: str) -> str | None:
    return git.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)) or None


def contains(git: Git, tip: str, commit: str) -> bool:
    return not git.run("rev-list", "--max-count=1", commit, f"^{tip}", "--")
