"""The pre-push hook: sync the notes of the commits being pushed, and never stop the push."""

import math
import sys
from shlex import quote
from typing import NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.git.commits import find_commits
from lorepipe.git.note_refs import NOTES_REF, tracking_ref
from lorepipe.git.notes import list_notes
from lorepipe.git.remote import TransportOptions, is_dry_run
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_commits
from lorepipe.hooks.git.run import describe_error, tell
from lorepipe.sync.exchange import get_sync_remote, list_tracked_branches, sync
from lorepipe.text import counted, decode, escape_controls

_SECONDS = 8.0


class _Update(NamedTuple):
    new: str
    ref: str
    old: str


def run_pre_push(arguments: list[str]) -> bool:
    if not arguments:
        raise LorepipeError("it needs the remote, as in `cl-hook git pre-push origin URL`")
    repo, remote = Repository(), arguments[0]
    updates = _read_updates()
    # If the user pushes the notes too, moving them now would make that push fail.
    if any(update.ref == NOTES_REF for update in updates) or is_dry_run():
        return True
    receiving = _list_receiving(repo, updates)
    if remote != get_sync_remote(repo) or repo.config.get(f"remote.{remote}.url") is None:
        _warn_of_unsent_notes(repo, remote, receiving, updates)
        return True
    try:
        done = sync(
            repo,
            remote,
            receiving=receiving,
            manner=TransportOptions(_read_timeout(repo), askpass=False),
        )
    except KeyboardInterrupt:
        sys.exit(130)  # A stalled remote invites Ctrl-C, which deserves no traceback.
    except LorepipeError as error:
        retry = f"your push goes on, and the notes wait for: commitlore sync {quote(remote)}"
        tell(f"lorepipe: warning: the notes were not synced: {describe_error(error)}; {retry}")
    else:
        for warning in done.warnings:
            tell(f"lorepipe: warning: {escape_controls(warning)}")
    return True


def _warn_of_unsent_notes(
    repo: Repository, remote: str, receiving: list[str], updates: list[_Update]
) -> None:
    """Say so if the pushed commits have notes, since they go unasked to one remote only."""
    known = [*(each.old for each in updates), *list_tracked_branches(repo, remote).values()]
    pushed = list_commits(repo, receiving, known, ignore_missing=True)
    ours, theirs = (list_notes(repo, repo.refs.get(r)) for r in (NOTES_REF, tracking_ref(remote)))
    if unsent := [sha for sha in pushed if sha in ours and ours[sha] != theirs.get(sha)]:
        # A URL may hold a password.
        name = quote(remote) if repo.config.get(f"remote.{remote}.url") else "REMOTE"
        tell(
            f"lorepipe: warning: the notes of {counted(len(unsent), 'pushed commit')} stay here,"
            f" with their records; to send them too: commitlore sync {escape_controls(name)}"
        )


def _read_updates() -> list[_Update]:
    """Read git's input. Each line starts with the local ref as typed, which may hold spaces."""
    given = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    rows = (row.rsplit(" ", 3) for row in decode(given).split("\n"))
    return [_Update(*row[1:]) for row in rows if len(row) == 4]


def _list_receiving(repo: Repository, updates: list[_Update]) -> list[str]:
    """List the tips that the remote will accept. The hook also sees a doomed "fetch first"."""
    known = find_commits(repo, [update.old for update in updates if update.old.strip("0")])
    likely = (each for each in updates if each.old in known or not each.old.strip("0"))
    return [update.new for update in likely if update.new.strip("0")]


def _read_timeout(repo: Repository) -> float:
    try:
        seconds = float(repo.config.get("commitlore.synctimeout") or _SECONDS)
    except ValueError:
        return _SECONDS
    return seconds if 0 < seconds < math.inf else _SECONDS
