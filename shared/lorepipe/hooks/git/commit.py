"""The prepare-commit-msg and post-commit hooks: captures, and records that a commit inherits."""

import os
import time
from collections.abc import Collection

from lorepipe.capture.spool import Spool
from lorepipe.errors import LorepipeError
from lorepipe.files import is_armed
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_reflog
from lorepipe.hooks.git import squash
from lorepipe.hooks.git.run import name_stranded, tell, warn_on_failure

_MOMENT = 2  # Seconds. Git fixed the author date before it ran the hooks.


def run_prepare_commit_msg(arguments: list[str]) -> bool:
    """Attach to the message whatever was captured for this very change."""
    if not arguments:
        raise LorepipeError(
            "it needs the message file, as in `cl-hook git prepare-commit-msg FILE`"
        )
    path, source, reused = [*arguments, "", ""][:3]
    repo = Repository()
    squash.before_commit(repo)
    if source in ("merge", "squash") or repo.is_replaying:
        return True
    with warn_on_failure("the observed conversations were not distilled"):
        if Spool(repo.git_dir).names():
            from lorepipe.capture import observe

            observe.before_commit(repo)
    if is_armed(repo.git_dir):
        from lorepipe.capture.attach import attach

        # A revert without conflicts leaves no REVERT_HEAD, only the message that git proposed.
        is_new = reused != "HEAD" and not _keeps_heads_date(repo) and not repo.has_proposed_message
        attach(repo, path, is_new=is_new, is_template=source == "template")
    return True


def run_post_commit(arguments: list[str]) -> bool:
    """Carry records to the new commit, consume its captures, and say what still waits."""
    repo = Repository()
    squashed = squash.after_commit(repo)
    _carry_records(repo, squashed)
    for line in settle_captures(repo):
        tell(line)
    return True


def settle_captures(repo: Repository) -> list[str]:
    """Consume the captures that HEAD took, distil for it, and return the lines for the user."""
    lines: list[str] = []
    if repo.is_replaying:
        return lines
    if is_armed(repo.git_dir):
        from lorepipe.capture.attach import consume

        with warn_on_failure("the pending captures were not settled"):
            lines += consume(repo)
    if Spool(repo.git_dir).names():
        from lorepipe.capture import observe

        with warn_on_failure("the observed conversations were not distilled"):
            lines += observe.after_commit(repo)
    return lines


def _keeps_heads_date(repo: Repository) -> bool:
    """Whether the author date is HEAD's and not now: git's only sign of `--amend -m`."""
    authored, committed = (os.environ.get(f"GIT_{who}_DATE", "") for who in ("AUTHOR", "COMMITTER"))
    seconds = authored.removeprefix("@").partition(" ")[0]
    if repo.head is None or not seconds.isdecimal():
        return False
    if seconds in committed or abs(time.time() - int(seconds)) <= _MOMENT:
        return False
    from lorepipe.git.commits import read_authorship

    return read_authorship(repo, repo.head, limit=1)[repo.head].date.startswith(f"{seconds} ")


def _carry_records(repo: Repository, squashed: Collection[str]) -> None:
    """Carry records after a cherry-pick or a reset, then name any that are stranded."""
    if repo.is_rebasing:
        return
    with warn_on_failure("records did not follow their commits; run commitlore recover"):
        from lorepipe.rewrites import detect, losses

        lost = detect.carry_picked(repo) + detect.carry_reset(repo, squashed)
        for line in losses.report(repo, lost):
            tell(line)
    # After an amend, post-rewrite has yet to carry the records.
    if not any(move.action.startswith("commit (amend)") for move in read_reflog(repo, limit=1)):
        name_stranded(Repository())  # Opened again, to see the notes that were just carried.
