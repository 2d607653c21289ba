"""A reset that undid commits, followed by a commit of their changes.

The reflog does not tell a soft reset from a hard one, so the changes decide.
"""

import os
from collections.abc import Collection
from itertools import pairwise

from lorepipe.decoding import decode
from lorepipe.git.repository import Repository
from lorepipe.storage import write_whole
from lorepipe.survival.rewrites.carrying import carry
from lorepipe.survival.rewrites.losses import Loss, left_behind
from lorepipe.survival.rewrites.picks import take_trace
from lorepipe.survival.rewrites.remains import Remains, uncommitted_paths
from lorepipe.survival.rewrites.succession import Move
from lorepipe.survival.rewrites.traces import UNDONE

_REFLOG = ("log", "--walk-reflogs", "--max-count=20", "--format=%H %gs", "HEAD", "--")


def after_commit(repo: Repository, squashed: Collection[str] = ()) -> list[Loss]:
    """The records of the `squashed` commits have been seen to."""
    new = repo.head
    trace = decode(take_trace(repo, UNDONE) or b"").split()
    entries = [line.partition(" ")[::2] for line in repo.text(*_REFLOG, ok=(0, 128)).splitlines()]
    if new is None or len(entries) < 2 or not entries[0][1].startswith("commit"):
        return []
    base = entries[1][0]
    tips = _tips_before_resets(entries[1:])
    listing = ("rev-list", "--topo-order", "--reverse", *tips, f"^{base}", f"^{new}", "--")
    undone = repo.text(*listing).split() if tips else []
    waiting = [sha for sha in trace[1:] if sha not in undone] if trace[:1] == [base] else []
    olds = [sha for sha in (*waiting, *undone) if sha not in squashed]
    if not olds:
        return []

    remains = Remains(repo, new, olds)
    is_whole = bool(tips) and not repo.run("diff-tree", "--name-only", tips[0], new)
    if is_whole and undone:
        taken = [sha for sha in olds if sha in undone or not remains.paths(sha)]
    else:
        taken = remains.taken(olds, next(iter(tips), None))
    losses = carry(repo, [Move(new, taken, is_rewording=False, is_regrouping=True)])

    rest = [sha for sha in olds if sha not in taken]
    dirty = uncommitted_paths(repo) if rest else set()
    pending = [sha for sha in rest if not dirty.isdisjoint(remains.paths(sha))]
    if pending:
        content = " ".join([new, *pending]).encode()
        write_whole(os.path.join(repo.git_dir, UNDONE), content, durable=False)
    gone = [sha for sha in rest if sha not in pending]
    if not (taken or pending or waiting):
        # As after a hard reset: work that was thrown away takes its records with it.
        gone = [sha for sha in gone if remains.shares_a_path(sha) or not remains.paths(sha)]
    repo, gained = Repository(repo.directory), [new, f"^{base}"]
    losses += left_behind(repo, [sha for sha in pending if sha in undone], "uncommitted", gained)
    return losses + left_behind(repo, gone, "dropped", gained)


def _tips_before_resets(entries: list[tuple[str, str]]) -> list[str]:
    """Where HEAD stood before each reset since the last commit, earliest first."""
    tips = []
    for (sha, action), (previous, _) in pairwise(entries):
        if action.startswith("reset: "):
            tips += [previous] if previous != sha else []
        elif not action.startswith("checkout: ") or previous != sha:
            break
    return tips[::-1]
