"""The pre-push hook: send the notes along with their commits, and never stand in the push's way."""

import math
import sys
from shlex import quote

from lorepipe.decoding import decode
from lorepipe.errors import LorepipeError
from lorepipe.git.notes import NOTES_REF
from lorepipe.git.push_command import is_dry_run
from lorepipe.git.repository import Repository
from lorepipe.git.transport import Manner
from lorepipe.hooks.git import cause_of, tell
from lorepipe.printable import one_line
from lorepipe.survival.sync import sync, sync_remote

_SECONDS = 8.0


def allows(arguments: list[str]) -> bool:
    if not arguments:
        raise LorepipeError("it needs the remote, as in `cl-hook git pre-push origin URL`")
    repo, remote = Repository(), arguments[0]
    if remote != sync_remote(repo) or repo.config.get(f"remote.{remote}.url") is None:
        return True
    pushed = _pushed()
    # If the user pushes the notes too, moving them now would make that push fail.
    if NOTES_REF in pushed or is_dry_run():
        return True
    receiving = [sha for sha in pushed.values() if sha.strip("0")]
    try:
        done = sync(repo, remote, receiving=receiving, manner=Manner(_timeout(repo), askpass=False))
    except LorepipeError as error:
        retry = f"your push goes on, and the notes wait for: commitlore sync {quote(remote)}"
        tell(f"lorepipe: warning: the notes were not synced: {cause_of(error)}; {retry}")
    else:
        for warning in done.warnings:
            tell(f"lorepipe: warning: {one_line(warning)}")
    return True


def _pushed() -> dict[str, str]:
    """The new id of each of the remote's refs. The first field, as it was typed, may hold spaces."""
    given = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    rows = (row.rsplit(" ", 3) for row in decode(given).split("\n"))
    return {row[2]: row[1] for row in rows if len(row) == 4}


def _timeout(repo: Repository) -> float:
    try:
        seconds = float(repo.config.get("commitlore.synctimeout") or _SECONDS)
    except ValueError:
        return _SECONDS
    return seconds if 0 < seconds < math.inf else _SECONDS
