"""Which work tree a capture belongs to. The agent may have moved since the server started."""

import os
from collections.abc import Iterator
from contextlib import suppress

from lorepipe.capture import binding
from lorepipe.capture.pending.marker import FOLDER
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.server.visit import Visit
from lorepipe.wire import Notice


def tree_to_prepare(visit: Visit, named: str | None) -> Repository:
    """The one named, or else the server's, unless the change is plainly staged in another."""
    repo = visit.repository(named)
    is_staged = _has_staged(repo)
    rivals = [] if named else [other.directory for other in _others(repo) if _has_staged(other)]
    if rivals and not is_staged:
        raise LorepipeError(
            f"nothing is staged in {repo.directory}, where this server runs, but changes are"
            f" staged in {' and '.join(rivals)}; pass the one that you work in as work_tree"
        )
    if rivals:
        detail = (
            f"this capture is for {repo.directory}, and changes are also staged in"
            f" {' and '.join(rivals)}; if you work there, prepare again with work_tree"
        )
        visit.tell([Notice("other-work-tree", detail)])
    if not is_staged:
        detail = "nothing is staged, so this is for an empty commit; else git add and prepare again"
        visit.tell([Notice("nothing-staged", detail)])
    return repo


def tree_holding(visit: Visit, nonce: str, named: str | None) -> Repository:
    repo = visit.repository(named)
    if _holds(repo, nonce):
        return repo
    holder = next((other for other in _others(repo) if _holds(other, nonce)), None)
    if holder and named:
        raise LorepipeError(
            f"this capture was prepared in {holder.directory}, not in {repo.directory};"
            " prepare again with work_tree"
        )
    return holder or repo


def refuse_anothers_diff(repo: Repository, diff: str) -> None:
    """The diff that the agent shows is the one sign of where it really works."""
    others = list(_others(repo)) if diff.strip() else []
    if not others or binding.is_part_of(diff, binding.diff_of(repo, None)):
        return
    for other in others:
        if binding.is_part_of(diff, binding.diff_of(other, None)):
            raise LorepipeError(
                f"this capture was prepared in {repo.directory}, but that diff is staged in"
                f" {other.directory}; prepare again with that as work_tree"
            )


def _others(repo: Repository) -> Iterator[Repository]:
    for line in os.fsdecode(repo.run("worktree", "list", "--porcelain")).split("\n"):
        if not line.startswith("worktree "):
            continue
        # Git still lists a work tree that was deleted or moved.
        with suppress(LorepipeError):
            other = Repository(line.removeprefix("worktree "), inherit_location=False)
            if other.root and other.common_dir == repo.common_dir and other.root != repo.root:
                yield other


def _has_staged(repo: Repository) -> bool:
    return bool(repo.root and binding.staged_binding(repo).files)


def _holds(repo: Repository, nonce: str) -> bool:
    return os.path.exists(os.path.join(repo.git_dir, FOLDER, f"{nonce}.json"))
