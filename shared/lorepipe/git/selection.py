"""Choosing commits as `git log` does."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from lorepipe.errors import LorepipeError
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository


def resolve_revisions(repo: Repository, word: str) -> list[str] | None:
    """The commits that a revision or range names, with `^` before those that it excludes."""
    if not word or word.startswith("-"):
        return None
    try:
        names = repo.text("rev-parse", word, "--").split()[:-1]
    except GitError:
        return None
    return ["^" * name.startswith("^") + repo.commit(name.removeprefix("^")) for name in names]


def branch_tips(repo: Repository) -> list[str]:
    """HEAD and what every branch, remote branch and tag points to. Notes and stashes are not."""
    refs = ("--branches", "--remotes", "--tags", *filter(None, [repo.head]))
    return repo.text("rev-list", "--no-walk", *refs, "--").split()


def check_date(repo: Repository, text: str) -> None:
    """`git log` takes any words that it cannot read for the present moment."""
    try:
        repo.run("config", "--type=expiry-date", f"--default={text}", "--get", "lorepipe.unset")
    except GitError:
        raise LorepipeError(f"'{text}' is not a date; write 2026-12-31 or '2 weeks ago'") from None


def select(
    repo: Repository, revisions: Sequence[str], options: Sequence[str]
) -> Iterator[list[str]]:
    """Commits in `git log`'s order, a few at a time, so that a reader may stop early."""
    if not revisions:
        return
    rest = b""
    with closing(repo.stream("rev-list", *options, *revisions, "--")) as chunks:
        for chunk in chunks:
            whole, _, rest = (rest + chunk).rpartition(b"\n")
            yield whole.decode().split()
