"""Reading notes, and changing any number of them in one commit, never over another's work."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from lorepipe.git.changes import list_changes
from lorepipe.git.commits import Commit, walk
from lorepipe.git.note_refs import NOTES_REF
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import Git, GitError
from lorepipe.git.revisions import merge_base, read_ref

Edit = Callable[[str, bytes | None], bytes | None]
"""From a commit and its note to its new note. None is no note."""
_ATTEMPTS = 20
_FLAT_UP_TO = 255
_NOBODY = "lorepipe <lorepipe@localhost>"


class Versions(NamedTuple):
    """The blobs that make up one commit's note. None is no note."""

    ours: str | None
    incoming: list[tuple[str | None, str | None]]
    """For each remote that changed the note since we parted: what it was, and what it is."""


class NoteFile(NamedTuple):
    """Where a note lies in the notes' tree, and its blob."""

    path: str
    blob: str


def list_notes(git: Git, tip: str | None) -> dict[str, str]:
    """Map each annotated commit to its note's blob."""
    return {sha: note.blob for sha, note in list_note_files(git, tip).items()}


def list_note_files(git: Git, tip: str | None) -> dict[str, NoteFile]:
    """Map each annotated commit to its note's file."""
    listing = git.text("ls-tree", "-r", "--full-tree", tip) if tip else ""
    entries = (line.split(maxsplit=3) for line in listing.splitlines())
    return {sha: NoteFile(path, blob) for _, _, blob, path in entries if (sha := _annotated(path))}


def list_note_versions(git: Git, tips: Sequence[str]) -> dict[str, Versions]:
    """Return the versions of every note that any of the tips holds."""
    if not tips:
        return {}
    versions = {sha: Versions(blob, []) for sha, blob in list_notes(git, tips[0]).items()}
    for tip in tips[1:]:
        fork = merge_base(git, tips[0], tip)
        if fork == tip:
            continue
        base, theirs = list_notes(git, fork), list_notes(git, tip)
        for sha in base.keys() | theirs.keys():
            if base.get(sha) != theirs.get(sha):
                note = versions.setdefault(sha, Versions(None, []))
                note.incoming.append((base.get(sha), theirs.get(sha)))
    return versions


def list_edits(git: Git, tips: Sequence[str], known: Sequence[str]) -> Iterator[tuple[str, Commit]]:
    """Yield each annotated commit with each commit of the notes' history that changed its note."""
    history = walk(git, tips, known) if tips else iter(())
    while batch := list(islice(history, 5000)):
        changed = list_changes(git, [commit.sha for commit in batch])
        for commit in batch:
            listed = changed.of(commit.sha)
            # Git moves notes into subfolders as they grow in number, which is no edit.
            before = {(_annotated(change.path), change.before) for change in listed}
            after = {(_annotated(change.path), change.after) for change in listed}
            yield from ((sha, commit) for sha, blob in after - before if sha and blob.strip("0"))


def edit_notes(git: Git, shas: Collection[str], edit: Edit, reason: str) -> list[str]:
    """Apply `edit` to some commits' notes, and return the commits whose notes changed.

    `edit` is called again if another writer got there first.
    """
    for attempts_left in reversed(range(_ATTEMPTS)):
        tip = read_ref(git, NOTES_REF)
        held = list_note_files(git, tip)
        texts = read_blobs(git, [held[sha].blob for sha in shas if sha in held])
        before = {sha: texts[held[sha].blob] if sha in held else None for sha in shas}
        changed = {sha: new for sha, old in before.items() if (new := edit(sha, old)) != old}
        try:
            if changed:
                commit_notes(git, changed, [tip] if tip else [], reason)
            return list(changed)
        except GitError as error:
            is_race = "lock" in str(error) or read_ref(git, NOTES_REF) != tip
            if not (is_race and attempts_left):
                raise
            time.sleep(0.05 * os.urandom(1)[0] / 255)
    raise AssertionError


def commit_notes(
    git: Git,
    notes: Mapping[str, bytes | None],
    parents: Sequence[str],
    reason: str,
    ref: str = NOTES_REF,
) -> None:
    """Commit these changes to the first parent's notes. Fails unless `ref` only moves forward."""
    held = list_note_files(git, parents[0] if parents else None)
    header = f"commit {ref}\nauthor {_ident(git, 'AUTHOR')}\ncommitter {_ident(git, 'COMMITTER')}\n"
    script = [header.encode(), _data(f"{reason}\n".encode())]
    script += (f"{'merge' if n else 'from'} {sha}\n".encode() for n, sha in enumerate(parents))
    is_flat = len(held) + len(notes) <= _FLAT_UP_TO
    for sha, text in notes.items():
        path = held[sha].path if sha in held else sha if is_flat else f"{sha[:2]}/{sha[2:]}"
        if text:
            script += f"M 100644 inline {path}\n".encode(), _data(text)
        else:
            script.append(f"D {path}\n".encode())
    # With --done, a script that a kill cut short changes nothing.
    git.run("fast-import", "--quiet", "--done", stdin=b"".join([*script, b"done\n"]))


def _ident(git: Git, role: str) -> str:
    """Return git's identity, or a placeholder: CI runners often have none."""
    known = git.text("var", f"GIT_{role}_IDENT", ok=(0, 128))
    return known or f"{_NOBODY} {int(time.time())} +0000"


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _annotated(path: str) -> str | None:
    name = path.replace("/", "")
    return name if len(name) in (40, 64) and not name.strip("0123456789abcdef") else None
