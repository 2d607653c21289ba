"""What is to be judged: words, a diff, or a change that git holds."""

from collections.abc import Iterable

from msgspec import Struct

from lorepipe.errors import LorepipeError
from lorepipe.git.changes import Changes, commit_changes, staged_changes, uncommitted_changes
from lorepipe.git.patch import read_patch
from lorepipe.git.ranges import Range, find_trunk, resolve_range
from lorepipe.git.repository import Repository
from lorepipe.guard.passages import Passage, code_passages, prose_passages
from lorepipe.wire import Gap


class Proposal(Struct):
    description: str
    passages: Iterable[Passage]
    """To be read once."""
    gaps: list[Gap] = []
    commits: list[str] = []
    """Those that git was asked for, parents first."""


def of_words(text: str, path: str | None = None) -> Proposal:
    if not text.strip():
        raise LorepipeError("the proposal is empty; say what you mean to do")
    return Proposal(
        f"the proposal in {path}" if path else "the proposal", prose_passages(text, path)
    )


def of_diff(raw: bytes, name: str) -> Proposal:
    if not (files := list(read_patch(raw, name))):
        raise LorepipeError(f"the diff in {name} is empty, so there is nothing to check")
    return _of_changes(f"the diff in {name}", Changes(files))


def of_staged(repo: Repository) -> Proposal:
    if not (changes := staged_changes(repo)):
        raise LorepipeError("nothing is staged; git add your change, or leave out --staged")
    return _of_changes("the staged changes", changes)


def of_range(repo: Repository, text: str) -> Proposal:
    if not (span := resolve_range(repo, text)).commits:
        raise LorepipeError(f"{text} holds no commits, so there is nothing to check")
    return _of_commits(repo, f"the commits of {text}", span)


def of_current_work(repo: Repository) -> Proposal:
    """The first that exists: uncommitted changes, the branch's commits since trunk, HEAD."""
    if changes := uncommitted_changes(repo):
        return _of_changes("the uncommitted changes", changes)
    if repo.head is None:
        raise LorepipeError("there is no change or commit to check; give --proposal or --diff")
    if (trunk := find_trunk(repo)) and (span := resolve_range(repo, f"{trunk}..HEAD")).commits:
        return _of_commits(repo, f"the branch's commits since {trunk}", span)
    if repo.find_commit("HEAD^2"):
        span = resolve_range(repo, "HEAD^..HEAD")
        return _of_commits(repo, "HEAD and the commits that it merged", span)
    return _of_commits(repo, "HEAD", Range(repo.head, [repo.head], []))


def _of_commits(repo: Repository, description: str, span: Range) -> Proposal:
    changes = commit_changes(repo, span.commits)
    return Proposal(
        description, code_passages(changes.files), span.gaps + changes.gaps, span.commits
    )


def _of_changes(description: str, changes: Changes) -> Proposal:
    return Proposal(description, code_passages(changes.files), changes.gaps)
