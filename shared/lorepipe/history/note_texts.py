"""The notes of some commits as they were written, for readers that the index cannot serve."""

from collections.abc import Iterable

from lorepipe.git.commits import read_blobs
from lorepipe.git.notes import Versions, note_versions, notes_tips
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository


def note_texts(repo: Repository, shas: Iterable[str]) -> dict[str, list[bytes | None]] | None:
    """Each commit's note, ours or fetched, and several texts where clones edited it apart.

    None stands for what a partial clone lacks: one text, or the whole list of notes.
    """
    tips = notes_tips(repo)
    try:
        versions = note_versions(repo, tips)
    except GitError:
        if not repo.is_partial:
            raise
        return None
    standing = {sha: _standing(versions[sha]) for sha in shas if sha in versions}
    wanted = {blob for blobs in standing.values() for blob in blobs}
    if wanted and repo.is_partial:
        # Asking for an object that the clone lacks would be fatal, so ask which those are.
        listing = repo.text("rev-list", "--objects", "--missing=print", "--no-walk", *tips, "--")
        wanted -= {name[1:] for name in listing.split() if name.startswith("?")}
    texts = read_blobs(repo, list(wanted)) if wanted else {}
    return {sha: [texts.get(blob) for blob in blobs] for sha, blobs in standing.items()}


def _standing(note: Versions) -> list[str]:
    """The blobs that no remote has since replaced or removed."""
    replaced = {base for base, _ in note.incoming}
    blobs = [note.ours, *(theirs for _, theirs in note.incoming)]
    current = [blob for blob in blobs if blob not in replaced] or blobs[1:]
    return list(dict.fromkeys(filter(None, current)))
