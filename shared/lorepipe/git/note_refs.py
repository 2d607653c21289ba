"""The refs that hold our notes: the clone's own, and each remote's as it was last fetched."""

import os

from lorepipe.files import State
from lorepipe.git.repository import Repository
from lorepipe.wire import Gap

NOTES_REF = "refs/notes/commitlore"
_TRACKING = "refs/notes/remotes/"


def tracking_ref(remote: str) -> str:
    """Return the ref that holds a remote's notes as last fetched."""
    return f"{_TRACKING}{remote}/commitlore"


def fetch_refspec(remote: str) -> str:
    """Return the refspec with which `git fetch` brings a remote's notes."""
    # Without the glob, a fetch fails on a remote that has no notes.
    return f"+{NOTES_REF}*:{tracking_ref(remote)}*"


def refspec_stamp(repo: Repository) -> str:
    """Return the file that dates set-up's refspec. Earlier fetches did not ask for notes."""
    return State.NOTES_REFSPEC.under(repo.common_dir)


def list_notes_tips(repo: Repository) -> list[str]:
    """Return the commits of all the notes refs, ours first if we have one."""
    tracking = (ref for ref in repo.refs if ref.startswith(_TRACKING))
    refs = [NOTES_REF, *(ref for ref in tracking if ref.endswith("/commitlore"))]
    return list(dict.fromkeys(repo.refs[ref] for ref in refs if ref in repo.refs))


def check_notes_fetched(repo: Repository) -> Gap | None:
    """Return a gap if there are remotes, and none was ever asked for its notes."""
    remotes = repo.config.subsections("remote", "url")
    if not remotes or list_notes_tips(repo) or any(_was_asked(repo, remote) for remote in remotes):
        return None
    from shlex import quote

    remote = "origin" if "origin" in remotes else remotes[0]
    setting = f"{quote(f'remote.{remote}.fetch')} {quote(fetch_refspec(remote))}"
    fix = f"git fetch {quote(remote)}"
    if fetch_refspec(remote) not in repo.config.all(f"remote.{remote}.fetch"):
        fix = f"git config --add {setting} && {fix}"
    return Gap("notes-unfetched", f"records in {remote}'s notes were never fetched; run {fix}")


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
