"""The one time that an agent is told that its commit could use a record.

The commit leaves the invitation, and the conversation's next event takes it.
"""

import os
import time
from contextlib import suppress

from lorepipe.capture.observation.switch import Tree, git_dirs
from lorepipe.storage import PRIVATE, read_if_present, write_whole

_KEPT_SECONDS = 24 * 3600
_DRAFT = (
    '{"records":[{"trailers":[{"key":"Limit","value":"..."}],"evidence":[{"key":"Limit",'
    '"source":"transcript","quote":"the words that were said","locator":"L1-L1"}]}]}'
)


def leave_invitation(git_dir: str, name: str, commit: str, root: str, transcript: str) -> None:
    from shlex import join

    command = join(["cl-capture", "-C", root, "--commit", commit, "--transcript", transcript])
    text = (
        f"Commit {commit[:12]} has no decision record, and this conversation shows signs of a "
        "decision. Most commits need none. A lasting constraint (Limit), a dropped approach "
        "(Ruled-out: alternative | reason) or a trap (Warn) can still be recorded, without "
        f"amending the commit, by:\n{command} --draft - <<'EOF'\n{_DRAFT}\nEOF\n"
        "Each trailer needs a quote from this conversation, word for word."
    )
    write_whole(_path(git_dir, name, "invitation"), os.fsencode(text), mode=PRIVATE)


def leave_excerpt(git_dir: str, name: str, commit: str, text: str) -> str:
    """For a host that names no transcript: the file that the agent's quotes are checked in."""
    path = _path(git_dir, f"{name}-{commit[:12]}", "excerpt")
    write_whole(path, text.encode(errors="replace"), mode=PRIVATE)
    return path


def claim_invitation(tree: Tree, name: str) -> str:
    """Empty if there is none. Of two hooks at once, it goes to the one that deletes it."""
    for git_dir in git_dirs(tree.common_dir):
        path = _path(git_dir, name, "invitation")
        with suppress(FileNotFoundError):
            if text := read_if_present(path):
                is_fresh = os.stat(path).st_mtime > time.time() - _KEPT_SECONDS
                os.unlink(path)
                return text.decode(errors="replace") if is_fresh else ""
    return ""


def withdraw_invitations(git_dir: str, *, older_than: float = _KEPT_SECONDS) -> None:
    with suppress(FileNotFoundError):
        for entry in list(os.scandir(_folder(git_dir))):
            if not older_than or entry.stat().st_mtime < time.time() - older_than:
                os.unlink(entry.path)
    with suppress(OSError):
        os.rmdir(_folder(git_dir))


def _folder(git_dir: str) -> str:
    return os.path.join(git_dir, "lorepipe", "invitations")


def _path(git_dir: str, name: str, kind: str) -> str:
    return os.path.join(_folder(git_dir), f"{name}.{kind}.v1.txt")
