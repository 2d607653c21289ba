"""The commits that a user means by the arguments of a squash or a comparison."""

from lorepipe.errors import LorepipeError
from lorepipe.git.ranges import Range, resolve_range
from lorepipe.git.repository import Repository

_ALONE = "^!"


def squashed_range(repo: Repository, text: str) -> Range:
    """`A..B`, or git's `COMMIT^!` for one commit, which may be a merge or have no parent."""
    if text.endswith(_ALONE):
        sha = repo.commit(text.removesuffix(_ALONE))
        return Range(sha, [sha], [])
    # A guess at a missing start would carry, or compare, the wrong commits' records.
    found = resolve_range(repo, text)
    if any(gap.reason == "unknown-range-start" for gap in found.gaps):
        raise LorepipeError(f"{text} starts at a commit that this clone lacks; fetch it first")
    return found


def sides_of_rewrite(repo: Repository, old: str, new: str) -> tuple[Range, Range]:
    """Each side is a range, or a tip that stands for the commits which the other lacks."""
    ranges = {text: squashed_range(repo, text) for text in (old, new) if _is_range(text)}
    before, after = (ranges[t].tip if t in ranges else repo.commit(t) for t in (old, new))
    return (
        ranges.get(old) or resolve_range(repo, f"{after}..{before}"),
        ranges.get(new) or resolve_range(repo, f"{before}..{after}"),
    )


def _is_range(text: str) -> bool:
    return ".." in text or text.endswith(_ALONE)
