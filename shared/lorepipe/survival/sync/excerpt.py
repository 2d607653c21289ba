"""Publishing some notes without our history, which holds others that must stay here.

The chosen notes are committed afresh on top of the remote's. Once the remote has that excerpt, it
becomes a parent of our notes, and so the base of the next merge.
"""

from collections.abc import Mapping

from lorepipe.git.note_writer import commit_notes
from lorepipe.git.notes import NOTES_REF, edits
from lorepipe.git.process import Git
from lorepipe.survival.sync.merging import Note, contains, tip_of

_REASON = "Publish notes"


def write_excerpt(
    git: Git, remote: str, notes: Mapping[str, Note], ours: str, theirs: str | None
) -> str:
    """Return its tip. Trust rests on who edited a note, so each writer gets an edit of it."""
    writers: dict[str, dict[str, int]] = {sha: {} for sha, note in notes.items() if note.merged}
    for sha, edit in edits(git, [ours], [theirs] if theirs else []):
        if sha in writers:
            writers[sha].pop(edit.author, None)  # The latest goes last.
            writers[sha][edit.author] = edit.time

    # Earlier texts may have been withdrawn for a reason, so earlier writers get today's text,
    # with blank lines at its end that make each commit a change.
    batches: dict[tuple[int, str], dict[str, bytes | None]] = {}
    for sha, note in notes.items():
        for remaining, author in enumerate(reversed(writers.get(sha) or [""])):
            padding = remaining and remaining + _final_newlines(note.theirs)
            text = note.merged and note.merged + b"\n" * padding
            batches.setdefault((-remaining, author), {})[sha] = text

    ref, tip = _ref(remote), theirs
    git.run("update-ref", "-d", ref)
    for (_, author), texts in sorted(batches.items()):
        writer = _as(git, author, max(writers[sha][author] for sha in texts)) if author else git
        commit_notes(writer, texts, [tip] if tip else [], _REASON, ref)
        tip = tip_of(git, ref)
    assert tip
    return tip


def settle_excerpt(git: Git, remote: str, theirs: str | None) -> None:
    """Adopt the last excerpt if it arrived, even if its push was cut short before the answer."""
    sent = tip_of(git, _ref(remote))
    if sent is None:
        return
    ours = tip_of(git, NOTES_REF)
    if ours and theirs and contains(git, theirs, sent) and not contains(git, ours, sent):
        commit_notes(git, {}, [ours, sent], f"Note what was published to {remote}")
    git.run("update-ref", "-d", _ref(remote))


def _ref(remote: str) -> str:
    return f"refs/lorepipe/sent-v1/{remote}"


def _final_newlines(text: bytes | None) -> int:
    return len(text) - len(text.rstrip(b"\n")) if text else 0


def _as(git: Git, author: str, time: int) -> Git:
    name, _, address = author.rpartition(" <")
    identity = {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": address.removesuffix(">"),
        "GIT_AUTHOR_DATE": f"@{time} +0000",
        "GIT_COMMITTER_DATE": f"@{time} +0000",
    }
    return Git(git.directory, git.environment | identity)
