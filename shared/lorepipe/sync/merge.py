"""Merging a remote's notes ref into ours."""

from typing import NamedTuple

from lorepipe.git.changes import list_changes
from lorepipe.git.commits import read_commits
from lorepipe.git.note_refs import NOTES_REF
from lorepipe.git.notes import commit_notes, list_notes
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import Git
from lorepipe.git.revisions import list_commits, merge_base, read_ref, update_ref
from lorepipe.protocol.notes import find_ambiguous_ids, merge_note


class NoteTexts(NamedTuple):
    """One commit's note on each side, and merged. None is no note."""

    ours: bytes | None
    theirs: bytes | None
    merged: bytes | None


class Merge:
    """Two tips of notes, and each note on which they differ. Creating one changes nothing."""

    def __init__(self, git: Git, ours: str | None, theirs: str | None) -> None:
        self._git = git
        self.ours = ours
        self.theirs = theirs
        self._base = merge_base(git, ours, theirs) if ours and theirs else None
        self.notes = {} if ours == theirs else self._find_differing()

    @property
    def incoming(self) -> dict[str, bytes | None]:
        """The new text of each note that the merge changes here."""
        return {sha: n.merged for sha, n in self.notes.items() if n.merged != n.ours}

    @property
    def outgoing(self) -> dict[str, NoteTexts]:
        """The notes that the remote lacks, or has in another form."""
        return {sha: n for sha, n in self.notes.items() if (n.merged or b"") != (n.theirs or b"")}

    def warnings(self) -> list[str]:
        """Word a warning for each note in which the merge makes an id unreadable."""
        found = []
        for sha, text in self.incoming.items():
            if ids := find_ambiguous_ids(text) - find_ambiguous_ids(self.notes[sha].ours):
                found.append(
                    f"clones changed the note of {sha[:12]} apart, and {', '.join(sorted(ids))}"
                    f" cannot be read as written; run git notes --ref=commitlore edit {sha[:12]}"
                )
        return found

    def apply(self, remote: str) -> str | None:
        """Commit the merge and return our new tip. Fails if a note was written meanwhile."""
        if self.theirs is None or self.theirs == self._base:
            return self.ours
        if self.ours and self.ours != self._base:
            parents = [self.ours, self.theirs]
            commit_notes(self._git, self.incoming, parents, f"Merge the notes of {remote}")
        elif redone := {sha: note.merged for sha, note in self.outgoing.items()}:
            commit_notes(self._git, redone, [self.theirs], "Part records that were merged by line")
        else:
            update_ref(self._git, NOTES_REF, self.theirs, old=self.ours or "")
        return read_ref(self._git, NOTES_REF)

    def _find_differing(self) -> dict[str, NoteTexts]:
        sides = [list_notes(self._git, tip) for tip in (self._base, self.ours, self.theirs)]
        shas = sorted({sha for sha, _ in sides[1].items() ^ sides[2].items()})
        blobs = {side[sha] for side in sides for sha in shas if sha in side}
        texts = read_blobs(self._git, list(blobs))
        redone = _redo_line_merges(self._git, self.theirs, self._base) if self.theirs else {}
        notes = {}
        for sha in shas:
            base, ours, theirs = (texts[side[sha]] if sha in side else None for side in sides)
            meant = theirs and redone.get(theirs, theirs)
            notes[sha] = NoteTexts(ours, theirs, merge_note(base, ours, meant))
        return notes


def _redo_line_merges(git: Git, tip: str, since: str | None) -> dict[bytes, bytes | None]:
    """Map each text that `cat_sort_uniq` made to its parents' texts merged by record.

    CommitLore merges notes with that strategy, which shuffles the lines of records together.
    """
    merges = list_commits(git, [tip], [since] if since else [], merges=True, oldest_first=True)
    resolved = list_changes(git, merges)
    redone: dict[bytes, bytes | None] = {}
    for merge in read_commits(git, [sha for sha in merges if resolved.of(sha)]):
        results = {each.path.replace("/", ""): each.after for each in resolved.of(merge.sha)}
        texts = read_blobs(git, list(results.values()))
        suspects = {sha: texts[b] for sha, b in results.items() if _is_sorted(texts.get(b))}
        if not suspects or len(merge.parents) > 2:
            continue
        fork = merge_base(git, *merge.parents)
        sides = [list_notes(git, commit) for commit in (fork, *merge.parents)]
        texts = read_blobs(git, [side[sha] for side in sides for sha in suspects if sha in side])
        for sha, text in suspects.items():
            versions = [texts.get(side.get(sha, ""), b"") for side in sides]
            if text == _sort_uniq(b"\n".join(versions[1:])):
                redone[text] = merge_note(*(redone.get(each, each) for each in versions))
    return redone


def _is_sorted(text: bytes | None) -> bool:
    return bool(text) and text == _sort_uniq(text or b"")


def _sort_uniq(text: bytes) -> bytes:
    return b"".join(row + b"\n" for row in sorted(set(text.split(b"\n"))) if row)
