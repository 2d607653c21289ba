"""The prepare-commit-msg hook: attach what was captured for this very change."""

import os
import time

from lorepipe.capture import observation
from lorepipe.capture.binding import is_replaying
from lorepipe.capture.pending.marker import is_armed
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hooks.git import contained, squashing, tell

_MOMENT = 2  # Seconds. Git fixed the author date before it ran the hooks.


def allows(arguments: list[str]) -> bool:
    if not arguments:
        raise LorepipeError(
            "it needs the message file, as in `cl-hook git prepare-commit-msg FILE`"
        )
    path, source, reused = [*arguments, "", ""][:3]
    repo = Repository()
    squashing.before_commit(repo)
    if source in ("merge", "squash") or is_replaying(repo):
        return True
    with contained("the observed conversations were not distilled"):
        for line in observation.before_commit(repo):
            tell(line)
    if is_armed(repo.git_dir):
        from lorepipe.capture.transaction.attaching import attach

        is_new = reused != "HEAD" and not _keeps_heads_date(repo) and not _is_gits_own(repo)
        attach(repo, path, is_new=is_new, is_template=source == "template")
    return True


def _keeps_heads_date(repo: Repository) -> bool:
    """The only sign that git gives of `--amend -m`: an author date that is HEAD's, and not now."""
    authored, committed = (os.environ.get(f"GIT_{who}_DATE", "") for who in ("AUTHOR", "COMMITTER"))
    seconds = authored.removeprefix("@").partition(" ")[0]
    if repo.head is None or not seconds.isdecimal():
        return False
    if seconds in committed or abs(time.time() - int(seconds)) <= _MOMENT:
        return False
    return seconds == repo.text("log", "-1", "--format=%at", repo.head, "--")


def _is_gits_own(repo: Repository) -> bool:
    """A revert without conflicts leaves no REVERT_HEAD, only the message that git proposed."""
    return os.path.exists(os.path.join(repo.git_dir, "MERGE_MSG"))
