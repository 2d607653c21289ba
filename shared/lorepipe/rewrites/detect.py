"""Which commits an amend or a rebase turned into which.

Git's own list needs mending. It maps a skipped or emptied commit to whatever came before, omits
dropped ones, and loses track of a commit that is amended or split while the rebase is stopped.

Rebases for which git runs no post-rewrite hook. The reflog tells of them.

Cherry-picks, which git does not count as rewrites.

A reset that undid commits, followed by a commit of their changes.

The reflog does not tell a soft reset from a hard one, so the changes decide.

Files in the git directory through which one hook tells a later one what it saw.

The hook scripts write or test them in `sh`. They last for one operation.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise

from lorepipe.files import read_if_present, write_whole
from lorepipe.git.commits import Commit, read_commits, walk
from lorepipe.git.notes import notes_tips
from lorepipe.git.repository import Repository
from lorepipe.rewrites.carry import Loss, Move, carry, left_behind, reworded
from lorepipe.rewrites.same_work import Remains, uncommitted_paths
from lorepipe.text import decode

PICKED = "lorepipe-picked"
"""The commit that is being cherry-picked."""
PROPOSED = "lorepipe-proposed"
"""The message that `cherry-pick --no-commit` or `revert --no-commit` proposed."""
UNDONE = "lorepipe-undone"
"""The last commit made since a reset, then the undone commits whose changes still wait."""
AMENDS = "lorepipe-amends"
"""Old and new commits, a pair a line. It lies in the rebase's own folder, and goes with it."""
REBASE_STEPS = ("pick", "reword", "edit", "fixup", "squash", "continue")
"""In the reflog, with no rebase under way and no `finish` after it, one of these marks a quit."""


_SEARCHED = 2000
_ELSEWHERE = ("--branches", "--remotes", "--tags", "--ignore-missing", "FETCH_HEAD")


def carry_picked(repo: Repository) -> list[Loss]:
    picked, proposed = take_trace(repo, PICKED), take_trace(repo, PROPOSED)
    if repo.head and picked:
        return carry(repo, [Move(repo.head, [decode(picked).strip()])])
    if repo.head and proposed and proposed.startswith((b"Revert ", b"Reapply ")):
        return reworded(repo, repo.head, proposed)
    if repo.head and proposed:
        sources = _sources(repo, repo.head, proposed)
        return carry(repo, [Move(repo.head, sources, is_rewording=False, is_regrouping=True)])
    return []


def unseen(repo: Repository, commits: Sequence[Commit]) -> list[Move]:
    """Those of the commits that were picked by hand during a rebase, when the hooks lie still."""
    if not commits or not notes_tips(repo):
        return []
    candidates = _candidates(repo, "HEAD")
    moves = []
    for commit in commits:
        namesakes = [
            c.sha
            for c in candidates
            if c.author == commit.author and _is_proposed(c, commit.message)
        ]
        remains = Remains(repo, commit.sha, namesakes)
        moves += [Move(commit.sha, [sha]) for sha in namesakes if remains.holds_some_of(sha)][:1]
    return moves


def take_trace(repo: Repository, name: str) -> bytes | None:
    path = os.path.join(repo.git_dir, name)
    content = read_if_present(path)
    with suppress(FileNotFoundError):
        os.unlink(path)
    return content


def _sources(repo: Repository, new: str, proposed: bytes) -> list[str]:
    """With `--no-commit`, git names no commit. The last is known by its message, all by content."""
    candidates = _candidates(repo, new)
    remains = Remains(repo, new, [commit.sha for commit in candidates])
    touching = [commit for commit in candidates if remains.shares_a_path(commit.sha)]
    named = [c.sha for c in touching if _is_proposed(c, proposed)]
    # A rebased copy of the same commit may still lie on another branch.
    last = [sha for sha in named if sha.encode() in proposed] or [
        sha for sha in named if remains.holds_all_of(sha)
    ]
    others = [c.sha for c in touching if c.sha not in named and remains.holds_all_of(c.sha)]
    chosen = (last or named)[:1]
    if chosen and others:
        # Equal changes on an unrelated branch were not picked along with it.
        tips = repo.text("for-each-ref", "--format=%(objectname)", f"--contains={chosen[0]}")
        beside = repo.text("rev-list", *tips.split(), *chosen, f"^{new}", "--").split()
        others = [sha for sha in others if sha in beside]
    return [*reversed(others), *chosen]


def _candidates(repo: Repository, new: str) -> list[Commit]:
    listing = ("rev-list", "--no-merges", "--topo-order", f"--max-count={_SEARCHED}")
    return read_commits(repo, repo.text(*listing, *_ELSEWHERE, f"^{new}", "--").split())


def _is_proposed(commit: Commit, proposed: bytes) -> bool:
    """`-x`, `--signoff` and a conflict each add lines below the message."""
    return (proposed.lstrip() + b"\n").startswith(commit.message.strip() + b"\n")


Pairs = Sequence[tuple[str, str]]

_FOLDS, _SQUASHES, _STOPS = ("f", "fixup", "s", "squash"), ("s", "squash"), ("e", "edit")


def read_pairs(text: str) -> Pairs:
    rows = (line.split() for line in text.splitlines())
    return [(row[0], row[1]) for row in rows if len(row) > 1 and row[0] != row[1]]


def after_amend(repo: Repository, pairs: Pairs) -> list[Loss]:
    return carry(repo, [Move(new, [old], is_claimed=True) for old, new in pairs])


def after_rebase(repo: Repository, pairs: Pairs) -> list[Loss]:
    """While the rebase's folder still exists. `pairs` is empty if it replayed nothing."""
    assert repo.head
    before = _state(repo, "orig-head").strip() or repo.find_commit("ORIG_HEAD")
    if before is None:
        return carry(repo, [Move(new, [old]) for old, new in pairs])
    replaced = {commit.sha: commit for commit in walk(repo, [before], [repo.head])}
    onto = _state(repo, "onto").strip() or _start(repo)
    made = {c.sha: c for c in walk(repo, [repo.head], [before, *filter(None, [onto])])}
    moves = _moves(repo, pairs, replaced, made)
    heirs = {move.new for move in moves}
    moves += unseen(repo, [commit for sha, commit in made.items() if sha not in heirs])
    losses = carry(repo, moves)
    moved = {sha for move in moves for sha in move.olds}
    dropped = [sha for sha in replaced if sha not in moved]
    if dropped:
        # Opened again, to see the notes that were just carried.
        gained = [repo.head, f"^{before}"]
        losses += left_behind(Repository(repo.directory), dropped, "dropped", gained)
    return losses


def _moves(
    repo: Repository, pairs: Pairs, replaced: dict[str, Commit], made: dict[str, Commit]
) -> list[Move]:
    commands = _commands(repo)
    amends = dict(read_pairs(_state(repo, AMENDS)))
    listed = {old for old, _ in pairs}
    # Git does not list a commit that it kept as it was, and that was then amended.
    kept = [(old, old) for old in amends if old in replaced and old not in listed]
    groups: dict[str, list[str]] = {}
    for old, new in (*kept, *pairs):
        final = _amended(new, amends)[-1]
        if final not in made:
            continue
        is_folded = commands.get(old) in _FOLDS
        if final not in groups or is_folded:
            groups.setdefault(final, []).append(old)
    passing: dict[str, list[str]] = {}
    for sha in amends.keys() - replaced.keys():
        passing.setdefault(_amended(sha, amends)[-1], []).append(sha)

    moves = []
    for new, olds in groups.items():
        parts = [new]
        if commands.get(olds[0]) in _STOPS and len(olds) == 1:
            unlisted = made.keys() - groups.keys()
            while (parent := next(iter(made[parts[0]].parents), "")) in unlisted:
                parts.insert(0, parent)
        heir = _heir(replaced.get(olds[0]), [made[sha] for sha in parts])
        is_split = heir is None and len(parts) > 1
        is_rewording = not is_split and not any(commands.get(old) in _SQUASHES for old in olds)
        target = heir or new
        is_regrouping = len(olds) > 1 or len(parts) > 1
        is_claimed = len(olds) == 1 and not is_split
        between = passing.get(target, [])
        moves.append(Move(target, olds, is_rewording, is_regrouping, is_claimed, between))
    return moves


def _heir(old: Commit | None, parts: Sequence[Commit]) -> str | None:
    """Of the commits made at a stop, the one that goes on with the old one's subject."""
    subject = old.message.partition(b"\n")[0] if old else None
    return next((c.sha for c in parts if c.message.partition(b"\n")[0] == subject), None)


def _amended(sha: str, amends: dict[str, str]) -> list[str]:
    chain = [sha]
    while (following := amends.get(chain[-1])) and following not in chain:
        chain.append(following)
    return chain


def _commands(repo: Repository) -> dict[str, str]:
    """What the todo list said to do with each commit."""
    rows = (line.split() for line in _state(repo, "done").splitlines())
    return {word: row[0] for row in rows for word in row[1:3]}


def _start(repo: Repository) -> str | None:
    """The apply backend writes its base down only when it stops, but the reflog has it."""
    search = ("--walk-reflogs", "--max-count=1", "--fixed-strings", "--grep-reflog=: checkout ")
    return repo.text("log", *search, "--format=%H", "HEAD", "--") or None


def _state(repo: Repository, name: str) -> str:
    paths = (
        os.path.join(repo.git_dir, folder, name) for folder in ("rebase-merge", "rebase-apply")
    )
    return decode(next(filter(None, map(read_if_present, paths)), b""))


_REFLOG = ("log", "--walk-reflogs", "--max-count=1000", "--format=%H %gs", "HEAD", "--")
_START = r"(?:rebase|pull)[^:]*+: checkout "


def after_start(repo: Repository) -> list[Loss]:
    """`rebase --apply` has checked out its base. If upstream has every patch, it ends there."""
    entries = _reflog(repo)
    before = repo.find_commit("ORIG_HEAD")
    if not (entries and before and re.match(_START, entries[0][1])):
        return []
    unpicked = ("--cherry-pick", "--right-only", "--no-merges", "--max-count=1")
    if repo.run("rev-list", *unpicked, f"HEAD...{before}", "--"):
        return []
    dropped = [commit.sha for commit in walk(repo, [before], [entries[0][0]])]
    return left_behind(repo, dropped, "dropped", ["HEAD", f"^{before}"])


def after_quit(repo: Repository) -> list[Loss]:
    """At the first commit or checkout after `rebase --quit`, which deletes git's list of pairs."""
    entries = _reflog(repo)[1:]
    if not entries or not any(f" ({step}): " in entries[0][1] for step in REBASE_STEPS):
        return []
    onto = next((sha for sha, action in entries if re.match(_START, action)), None)
    before = repo.find_commit("ORIG_HEAD")
    if onto is None or before is None:
        return []
    stop = entries[0][0]
    olds: dict[tuple[str, bytes], list[str]] = {}
    for commit in walk(repo, [before], [stop]):
        olds.setdefault(commit.likeness, []).append(commit.sha)
    made = walk(repo, [stop], [onto, before])
    twins = ((commit.sha, olds.get(commit.likeness, [])) for commit in made)
    return carry(repo, [Move(new, namesakes) for new, namesakes in twins if len(namesakes) == 1])


def _reflog(repo: Repository) -> list[tuple[str, str]]:
    return [line.partition(" ")[::2] for line in repo.text(*_REFLOG, ok=(0, 128)).splitlines()]


_RECENT_REFLOG = ("log", "--walk-reflogs", "--max-count=20", "--format=%H %gs", "HEAD", "--")


def carry_reset(repo: Repository, squashed: Collection[str] = ()) -> list[Loss]:
    """The records of the `squashed` commits have been seen to."""
    new = repo.head
    trace = decode(take_trace(repo, UNDONE) or b"").split()
    entries = [
        line.partition(" ")[::2] for line in repo.text(*_RECENT_REFLOG, ok=(0, 128)).splitlines()
    ]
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
