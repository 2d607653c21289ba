"""Taking a remote's notes into ours."""

from typing import NamedTuple

from lorepipe.git.commits import read_blobs
from lorepipe.git.note_writer import commit_notes
from lorepipe.git.notes import NOTES_REF, list_notes
from lorepipe.git.process import Git
from lorepipe.survival.sync.line_merges import unshuffled
from lorepipe.survival.sync.note_text import merge_note, muddled_ids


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
