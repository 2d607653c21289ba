"""Finding the commit that a capture was drafted for."""

from lorepipe.capture.binding import committed_files
from lorepipe.capture.pending.store import Pending
from lorepipe.git.repository import Repository

_COMMITS_EXAMINED = 50
_AUTHORSHIP = "--format=%H %at %ae %s"


def target_of(repo: Repository, pending: Pending) -> str | None:
    """None while no commit is known to have made its change."""
    if pending.commit:
        return _as_rewritten(repo, pending.commit)
    if pending.origin == "endorsement" or repo.head is None:
        return None
    base, files = pending.binding.base, pending.binding.files
    since = ("rev-list", "--ignore-missing", "--reverse", "--parents", "--no-merges", "HEAD")
    listed = repo.text(*since, *([f"^{base}"] if base else []), "--").splitlines()
    next_commit = None
    for sha, *parents in map(str.split, listed[:_COMMITS_EXAMINED]):
        changed = committed_files(repo, sha)
        if files and files.items() <= changed.items():
            return sha
        # The files may have been edited once more on their way in, as by a formatter.
        if parents == ([base] if base else []) and files.keys() <= changed.keys():
            next_commit = next_commit or sha
    return next_commit


def _as_rewritten(repo: Repository, commit: str) -> str | None:
    """An amend or a rebase keeps the author and the date, and leaves the old commit on no ref."""
    if repo.find_commit(commit) is None:
        return None
    if not repo.text("rev-list", "-1", commit, "--not", "--all", "--"):
        return commit
    _, *authorship = repo.text("log", "-1", _AUTHORSHIP, commit, "--").split(" ", 3)
    later = repo.text("log", _AUTHORSHIP, "--ignore-missing", "HEAD", f"^{commit}", "--")
    rows = [row.split(" ", 3) for row in later.split("\n")]
    heirs = [row for row in rows if row[1:3] == authorship[:2]]
    heirs = [row for row in heirs if row[1:] == authorship] or heirs
    return heirs[0][0] if len(heirs) == 1 else None
