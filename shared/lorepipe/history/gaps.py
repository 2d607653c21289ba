"""What a clone cannot see, and the command that mends it."""

import os

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.notes import fetch_refspec, notes_tips, refspec_stamp
from lorepipe.git.repository import Repository
from lorepipe.wire import Gap, Source

SHALLOW = Gap(
    "shallow-clone",
    "this clone is shallow, so older records are missing; run git fetch --unshallow",
)
PARTIAL = Gap(
    "partial-clone",
    "this partial clone lacks objects that hold notes or tell a record's paths; run"
    " git fetch --refetch --no-filter && cl-index --rebuild",
)
UNFINISHED = Gap(
    "index-unfinished",
    "history is still being indexed, so this answer is partial; run cl-index to finish now",
)


def oversized(sha: str, source: Source) -> Gap:
    what, show = (
        ("note", "notes --ref=commitlore show") if source == "note" else ("message", "show")
    )
    detail = f"the {what} of {sha[:12]} is over {MESSAGE_LIMIT}; read it with git {show} {sha[:12]}"
    return Gap("oversized", detail)


def unfetched_notes(repo: Repository) -> Gap | None:
    """A gap if there are remotes, and none was ever asked for its notes."""
    remotes = repo.config.subsections("remote", "url")
    if not remotes or notes_tips(repo) or any(_was_asked(repo, remote) for remote in remotes):
        return None
    from shlex import quote

    remote = "origin" if "origin" in remotes else remotes[0]
    setting = f"{quote(f'remote.{remote}.fetch')} {quote(fetch_refspec(remote))}"
    mend = f"git fetch {quote(remote)}"
    if fetch_refspec(remote) not in repo.config.all(f"remote.{remote}.fetch"):
        mend = f"git config --add {setting} && {mend}"
    return Gap("notes-unfetched", f"records in {remote}'s notes were never fetched; run {mend}")


def _was_asked(repo: Repository, remote: str) -> bool:
    known_bare = repo.config.get(f"commitlore.notesabsence.r{remote.encode().hex()}")
    if known_bare == repo.config.get(f"remote.{remote}.url"):
        return True
    sources = (spec.lstrip("+") for spec in repo.config.all(f"remote.{remote}.fetch"))
    if not any(source.startswith(("refs/notes/", "refs/*")) for source in sources):
        return False
    fetch_heads = (os.path.join(folder, "FETCH_HEAD") for folder in (repo.git_dir, repo.common_dir))
    since = os.path.getmtime(stamp) if os.path.exists(stamp := refspec_stamp(repo)) else 0
    fetches = (os.stat(path) for path in fetch_heads if os.path.exists(path))
    return any(fetch.st_size and fetch.st_mtime >= since for fetch in fetches)
