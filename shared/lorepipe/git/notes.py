"""The notes refs: ours, and each remote's as it was last fetched."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from lorepipe.git.commits import Commit, walk
from lorepipe.git.process import Git
from lorepipe.git.repository import Repository
from lorepipe.git.trees import changes

NOTES_REF = "refs/notes/commitlore"
_TRACKING = "refs/notes/remotes/"


class Versions(NamedTuple):
    """The blobs that make up one commit's note. None is no note."""

    ours: str | None
    incoming: list[tuple[str | None, str | None]]
    """For each remote that changed the note since we parted: what it was, and what it is."""


class Stored(NamedTuple):
    path: str
    blob: str


def tracking_ref(remote: str) -> str:
    return f"{_TRACKING}{remote}/commitlore"


def fetch_refspec(remote: str) -> str:
    # Without the glob, a fetch fails on a remote that has no notes.
    return f"+{NOTES_REF}*:{tracking_ref(remote)}*"


def refspec_stamp(repo: Repository) -> str:
    """A file as old as the refspec that set-up added. Earlier fetches did not ask for notes."""
    return os.path.join(repo.common_dir, "lorepipe", "notes-refspec")


def notes_tips(repo: Repository) -> list[str]:
    """Ours first, if we have one."""
    tracking = (ref for ref in repo.refs if ref.startswith(_TRACKING))
    refs = [NOTES_REF, *(ref for ref in tracking if ref.endswith("/commitlore"))]
    return list(dict.fromkeys(repo.refs[ref] for ref in refs if ref in repo.refs))


def list_notes(git: Git, tip: str | None) -> dict[str, str]:
    """The blob of each annotated commit."""
    return {sha: note.blob for sha, note in note_paths(git, tip).items()}


def note_paths(git: Git, tip: str | None) -> dict[str, Stored]:
    listing = git.text("ls-tree", "-r", "--full-tree", tip) if tip else ""
    entries = (line.split(maxsplit=3) for line in listing.splitlines())
    return {sha: Stored(path, blob) for _, _, blob, path in entries if (sha := _annotated(path))}


def note_versions(git: Git, tips: Sequence[str]) -> dict[str, Versions]:
    """Every note that the tips hold between them."""
    if not tips:
        return {}
    versions = {sha: Versions(blob, []) for sha, blob in list_notes(git, tips[0]).items()}
    for tip in tips[1:]:
        fork = git.text("merge-base", tips[0], tip, ok=(0, 1))
        if fork == tip:
            continue
        base, theirs = list_notes(git, fork), list_notes(git, tip)
        for sha in base.keys() | theirs.keys():
            if base.get(sha) != theirs.get(sha):
                note = versions.setdefault(sha, Versions(None, []))
                note.incoming.append((base.get(sha), theirs.get(sha)))
    return versions


def edits(git: Git, tips: Sequence[str], known: Sequence[str]) -> Iterator[tuple[str, Commit]]:
    """Each annotated commit, with a commit of the notes' own history that changed its note."""
    history = walk(git, tips, known) if tips else iter(())
    while batch := list(islice(history, 5000)):
        changed = changes(git, [commit.sha for commit in batch])
        for commit in batch:
            listed = changed.of(commit.sha)
            # Git moves notes into subfolders as they grow in number, which is no edit.
            before = {(_annotated(change.path), change.before) for change in listed}
            after = {(_annotated(change.path), change.after) for change in listed}
            yield from ((sha, commit) for sha, blob in after - before if sha and blob.strip("0"))


def _annotated(path: str) -> str | None:
    name = path.replace("/", "")
    return name if len(name) in (40, 64) and not name.strip("0123456789abcdef") else None
