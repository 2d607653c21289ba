"""Commit ranges as users and CI systems write them."""

from typing import NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import TRUNK_REFS, Repository
from lorepipe.wire import Gap

_FULL_ID_LENGTHS = (40, 64)


class Range(NamedTuple):
    tip: str
    commits: list[str]
    """Parents before children."""
    gaps: list[Gap]


def resolve_range(repo: Repository, text: str) -> Range:
    """`A..B`, or `A...B`, which means what it does in a pull request: B's own commits."""
    start, dots, end = text.partition("..." if "..." in text else "..")
    if not dots:
        example = f"{text}..HEAD" if text and repo.find_commit(text) else "origin/main..HEAD"
        given = text or "an empty value"
        raise LorepipeError(f"{given} is not a range; write it as A..B, such as {example}")
    tip = repo.commit(end or "HEAD")
    gaps = []
    if _is_lost_id(repo, start):
        base = _fork_point(repo, tip)
        checked = "the commits since trunk were" if base else "the last commit alone was"
        detail = (
            f"the range starts at {start[:12]}, which this clone does not hold (a new branch, a"
            f" force push or a shallow clone), so {checked} checked; fetch it or name another start"
        )
        gaps.append(Gap("unknown-range-start", detail))
        walk = [tip, f"^{base}"] if base else ["--max-count=1", tip]
    else:
        walk = [tip, f"^{repo.commit(start or 'HEAD')}"]
    commits = repo.text("rev-list", "--topo-order", "--reverse", *walk, "--").split()
    if repo.is_shallow and not shallow_edge(repo).isdisjoint(commits):
        detail = f"{text} reaches past the end of this shallow clone; run git fetch --unshallow"
        gaps.append(Gap("shallow-range", detail))
    return Range(tip, commits, gaps)


def find_trunk(repo: Repository) -> str | None:
    """The name of the branch that work is merged into."""
    if configured := repo.config.get("commitlore.trunk"):
        if not repo.find_commit(configured):
            raise LorepipeError(f"commitlore.trunk is {configured}, which names no commit")
        return configured
    return next((name for name, ref in TRUNK_REFS.items() if ref in repo.refs), None)


def shallow_edge(repo: Repository) -> set[str]:
    """The commits whose parents a shallow clone left behind."""
    if not repo.is_shallow:
        return set()
    with open(f"{repo.common_dir}/shallow", encoding="ascii") as file:
        return set(file.read().split())


def _is_lost_id(repo: Repository, name: str) -> bool:
    is_id = len(name) in _FULL_ID_LENGTHS and not name.lower().strip("0123456789abcdef")
    return is_id and not repo.find_commit(name)


def _fork_point(repo: Repository, tip: str) -> str | None:
    trunk = find_trunk(repo)
    base = trunk and repo.text("merge-base", repo.commit(trunk), tip, ok=(0, 1))
    return base if base and base != tip else None
