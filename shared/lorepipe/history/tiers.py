"""Which commits trunk has, and so which decisions are settled."""

from collections.abc import Sequence

from lorepipe.git.repository import TRUNK_REFS, Repository
from lorepipe.history.graph import Graph, Reach


def trunk_tip(repo: Repository) -> str | None:
    """The commit of `find_trunk`'s branch. The usual names cost no call to git."""
    if configured := repo.config.get("commitlore.trunk"):
        return repo.refs.get(TRUNK_REFS.get(configured, "")) or repo.find_commit(configured)
    return next(filter(None, map(repo.refs.get, TRUNK_REFS.values())), None)


def settled(repo: Repository, graph: Graph, tips: Sequence[str]) -> Reach | None:
    """At least those of the tips' commits that trunk has too. None where there is no trunk."""
    if not (trunk := trunk_tip(repo)):
        return None
    # A trunk that has gone ahead is not worth indexing: where the tips left it says as much.
    shared = graph.numbers([trunk]) or graph.numbers(
        repo.text("merge-base", "--all", trunk, *tips, ok=(0, 1)).split()
    )
    return graph.reach(shared.values())
