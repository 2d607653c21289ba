"""What is to be judged: words, a diff, or a change that git holds."""

from msgspec import Struct

from lorepipe.errors import LorepipeError
from lorepipe.git.changes import Changes, commit_changes, staged_changes, uncommitted_changes
from lorepipe.git.patch import FilePatch, read_patch
from lorepipe.git.ranges import Range, find_trunk, resolve_range
from lorepipe.git.repository import Repository
from lorepipe.wire import Gap

_NONE = " (nothing to check)"


class Proposal(Struct):
    description: str
    words: str = ""
    source: str | None = None
    """The file that the words came from."""
    files: list[FilePatch] = []
    gaps: list[Gap] = []
    commits: list[str] = []
    """Those that git was asked for, parents first."""

    def as_text(self, commit: str | None = None) -> str:
        """The words, or the code that the change adds: all of it, or one commit's."""
        if self.words:
            return self.words
        from lorepipe.guard.diffs import evidence_text

        return evidence_text([file for file in self.files if commit in (None, file.commit)])


def of_words(text: str, path: str | None = None) -> Proposal:
    if not text.strip():
        raise LorepipeError("the proposal is empty; say what you mean to do")
    return Proposal(f"the proposal in {path}" if path else "the proposal", text, path)


def of_diff(raw: bytes, name: str) -> Proposal:
    return _of_changes(f"the diff in {name}", Changes(list(read_patch(raw, name))))


def of_staged(repo: Repository) -> Proposal:
    return _of_changes("the staged changes", staged_changes(repo))


def of_range(repo: Repository, text: str) -> Proposal:
    span = resolve_range(repo, text)
    return _of_commits(repo, f"the commits of {text}" + ("" if span.commits else _NONE), span)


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
    gaps = span.gaps + changes.gaps
    return Proposal(description, files=changes.files, gaps=gaps, commits=span.commits)


def _of_changes(description: str, changes: Changes) -> Proposal:
    described = description if changes else description + _NONE
    return Proposal(described, files=changes.files, gaps=changes.gaps)
