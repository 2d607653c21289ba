"""What the guard checks: a proposal in words, a diff, or a change that git holds.

What reads diffs is imported where it is used, since a prompt's hook has only words.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.protocol.secrets import strip_private
from lorepipe.wire import Gap

if TYPE_CHECKING:
    from lorepipe.git.diffs import Diff
    from lorepipe.git.patch import FilePatch
    from lorepipe.git.revisions import Range
    from lorepipe.guard.installs import Install

_EMPTY = " (nothing to check)"


class Proposal(Struct):
    """Words or changed files to check against the rulings."""

    description: str
    words: str = ""
    source: str | None = None
    """The file that the words came from."""
    files: "list[FilePatch]" = []
    gaps: list[Gap] = []
    commits: list[str] = []
    """The commits that git was asked for, parents first."""
    message: str = ""
    """The message that the change is about to be committed with."""
    is_in_files: bool = True
    """False if the files are made up, so that a match names no place."""

    @classmethod
    def from_words(cls, text: str, path: str | None = None) -> "Proposal":
        """Make a proposal of a sentence or a plan. `path` is the file that holds it, if any."""
        if not text or text.isspace():
            raise LorepipeError("the proposal is empty; say what you mean to do")
        # A tag that is only mentioned must not hide the rest of a plan from the guard.
        text = strip_private(text, unclosed=False)
        return cls(f"the proposal in {path}" if path else "the proposal", text, path)

    @classmethod
    def from_diff(cls, raw: bytes, name: str) -> "Proposal":
        """Read a unified diff. `name` says in messages where it came from."""
        from lorepipe.git.diffs import Diff
        from lorepipe.git.patch import read_patch

        return _from_changes(f"the diff in {name}", Diff(list(read_patch(raw, name))))

    @classmethod
    def from_staged(cls, repo: Repository) -> "Proposal":
        """Read what `git commit` would commit."""
        from lorepipe.git.diffs import staged_changes

        return _from_changes("the staged changes", staged_changes(repo))

    @classmethod
    def from_range(cls, repo: Repository, text: str) -> "Proposal":
        """Read each commit of a range such as `A..B`."""
        from lorepipe.git.revisions import resolve_range

        span = resolve_range(repo, text)
        return _from_commits(repo, f"the commits of {text}{'' if span.commits else _EMPTY}", span)

    @classmethod
    def from_current_work(cls, repo: Repository) -> "Proposal":
        """Read the first that exists: uncommitted changes, the branch's commits, HEAD."""
        from lorepipe.git.diffs import uncommitted_changes
        from lorepipe.git.revisions import Range, find_trunk, resolve_range

        if changes := uncommitted_changes(repo):
            return _from_changes("the uncommitted changes", changes)
        if repo.head is None:
            raise LorepipeError("there is no change or commit to check; give --proposal or --diff")
        if (trunk := find_trunk(repo)) and (span := resolve_range(repo, f"{trunk}..HEAD")).commits:
            return _from_commits(repo, f"the branch's commits since {trunk}", span)
        if repo.find_commit("HEAD^2"):
            span = resolve_range(repo, "HEAD^..HEAD")
            return _from_commits(repo, "HEAD and the commits that it merged", span)
        return _from_commits(repo, "HEAD", Range(repo.head, [repo.head], []))

    @classmethod
    def from_installs(cls, installs: "Sequence[Install]") -> "Proposal":
        """Treat packages that a command installs as lines added to their manifests."""
        from lorepipe.git.patch import DiffLine, FilePatch

        files = [FilePatch(each.manifest, [DiffLine(0, each.line)]) for each in installs]
        return cls("the packages to install", files=files, is_in_files=False)

    @property
    def commit(self) -> str | None:
        """The commit that makes the whole change, if one does."""
        commits = {file.commit for file in self.files}
        return commits.pop() if len(commits) == 1 else None

    def split(self) -> list["Proposal"]:
        """Return a proposal for each commit's files, or this one if it has no files."""
        by_commit: dict[str | None, list[FilePatch]] = {}
        for file in self.files:
            by_commit.setdefault(file.commit, []).append(file)
        return [replace(self, files=files) for files in by_commit.values()] or [self]


def _from_commits(repo: Repository, description: str, span: "Range") -> Proposal:
    from lorepipe.git.diffs import commit_changes

    changes = commit_changes(repo, span.commits)
    gaps = span.gaps + changes.gaps
    return Proposal(description, files=changes.files, gaps=gaps, commits=span.commits)


def _from_changes(description: str, changes: "Diff") -> Proposal:
    described = description if changes else description + _EMPTY
    return Proposal(described, files=changes.files, gaps=changes.gaps)
