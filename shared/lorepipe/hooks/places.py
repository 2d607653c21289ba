"""The repositories that an event concerns."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.locate import locate, work_tree
from lorepipe.hosts.events import Touch

_MOST_NEIGHBOURS = 64


class Place(Struct):
    """One repository's share of a tool call."""

    repo: Repository
    paths: list[str]
    touches: list[Touch]


def places_of(touches: Iterable[Touch]) -> Iterator[Place]:
    """Folders, and files that are in no repository, are passed over."""
    by_tree = defaultdict(list)
    for touch in touches:
        if not os.path.isdir(touch.path) and (tree := _tree_of(touch.path)):
            by_tree[tree].append(touch)
    for tree, own in by_tree.items():
        moved = (touch.moved_from for touch in own if touch.moved_from)
        given = [*(touch.path for touch in own), *(p for p in moved if _tree_of(p) == tree)]
        with suppress(NoRepositoryError):
            repo, paths = locate(given, tree)[0]
            yield Place(repo, list(dict.fromkeys(paths)), own)


def ledger_keeper(cwd: str, repo: Repository) -> Repository:
    """The agent's own repository if it has one: a compaction names that, and no file."""
    tree = work_tree(os.path.realpath(cwd))
    return repo if tree in (None, repo.root) else _open(tree) or repo


def ledger_keepers(cwd: str) -> Iterator[Repository]:
    """Those that may hold a ledger of an agent in `cwd`: the ones around it, or else below it."""
    trees = []
    folder = os.path.realpath(cwd)
    while (tree := work_tree(folder)) and tree not in trees:
        trees.append(tree)
        folder = os.path.dirname(tree)
    return filter(None, map(_open, trees or islice(_trees_below(cwd), _MOST_NEIGHBOURS)))


def _trees_below(folder: str) -> Iterator[str]:
    from glob import iglob

    for pattern in ("*/.git", "*/*/.git"):
        for found in iglob(pattern, root_dir=folder):
            yield os.path.join(folder, os.path.dirname(found))


def _tree_of(path: str) -> str | None:
    holder = os.path.realpath(os.path.dirname(path))
    return work_tree(os.path.realpath(path)) or work_tree(holder)


def _open(tree: str) -> Repository | None:
    with suppress(NoRepositoryError):
        return Repository(tree, inherit_location=False)
    return None
