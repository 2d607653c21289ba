"""The commits that mining has not yet seen, and the files that they hold."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

from lorepipe.git.changes import TreeChange, list_changes, list_changes_from_first_parent
from lorepipe.git.commits import Commit, read_commits, walk
from lorepipe.git.objects import Blobs, list_missing
from lorepipe.git.repository import GitError, Repository

_STEPS_PER_CALL = 2000


class Step(NamedTuple):
    """A commit on the first-parent line, with the commits that it brought there."""

    position: int
    """How many first parents lie below it."""
    sha: str
    parent: str | None
    landed: list[str]
    """Itself and, for a merge, the merged commits. Parents come first."""


Batch = list[tuple[Step, list[TreeChange]]]


class Files:
    """Reads files out of commits, and remembers those that the clone lacks."""

    def __init__(self, repo: Repository, tip: str) -> None:
        self.missing: set[str] = set()
        self._repo = repo
        self._tip = tip
        self._blobs = Blobs(repo)
        self._absent: set[str] | None = None

    def read(self, blob: str) -> bytes | None:
        """Return a blob: empty for the id of no file, and None if the clone lacks it."""
        if not blob.strip("0"):
            return b""
        try:
            if blob not in (self._absent or ()):
                return self._blobs.read(blob)
        except GitError:
            # Each miss costs a process in a partial clone, so the rest are listed at once.
            if self._repo.is_partial and self._absent is None:
                self._absent = list_missing(self._repo, [self._tip])
        self.missing.add(blob)
        return None

    def has(self, blob: str) -> bool:
        """Whether the clone holds a blob."""
        try:
            self._blobs.read(blob)
        except GitError:
            return False
        return True

    def read_at(self, commit: str, path: str) -> bytes | None:
        """Return a file as a commit holds it, or empty if it has none."""
        return self.read(self._blobs.find(commit, path) or "")

    def close(self) -> None:
        self._blobs.close()


class CommitSpan:
    """The commits that `tip` reaches and `base`, one of its first parents, does not.

    Only the messages that `is_wanted` picks are kept, since all of them would fill the memory.
    """

    def __init__(
        self,
        repo: Repository,
        tip: str,
        base: str | None,
        depth: int,
        is_wanted: Callable[[Commit], bool],
    ) -> None:
        self.repo = repo
        self.tip = tip
        self.base = base
        self.files = Files(repo, tip)
        self.wanted: list[Commit] = []
        self.parents: dict[str, list[str]] = {}
        self.by_subject: dict[bytes, list[str]] = {}
        for commit in walk(repo, [tip], [base] if base else []):
            self.parents[commit.sha] = commit.parents
            for name in list_names(commit):
                self.by_subject.setdefault(name, []).append(commit.sha)
            if len(commit.parents) < 2 and is_wanted(commit):
                self.wanted.append(commit)
        self.order = {sha: place for place, sha in enumerate(self.parents)}
        self.steps = list(self._list_steps(depth))

    def list_step_changes(self, paths: re.Pattern[bytes], pool: Executor) -> Iterator[Batch]:
        """Start listing what each step did to the paths that a pattern finds, a batch at a time."""

        def list_batch(start: int) -> Batch:
            steps = self.steps[start : start + _STEPS_PER_CALL]
            listing = list_changes_from_first_parent(self.repo, [(s.sha, s.parent) for s in steps])
            return [(step, listing.of(step.sha, paths)) for step in steps]

        return pool.map(list_batch, range(0, len(self.steps), _STEPS_PER_CALL))

    def find_author(self, step: Step, did_it: Callable[[TreeChange], bool]) -> Commit:
        """Return the last commit inside a step that made such a change, or else the step."""
        inside = [sha for sha in step.landed[:-1] if len(self.parents[sha]) < 2]
        listing = list_changes(self.repo, inside)
        culprits = (sha for sha in reversed(inside) if any(map(did_it, listing.of(sha))))
        return read_commits(self.repo, [next(culprits, step.sha)])[0]

    def _list_steps(self, depth: int) -> Iterator[Step]:
        line: list[str] = []
        sha: str | None = self.tip
        while sha in self.parents:
            line.append(sha)
            sha = next(iter(self.parents[sha]), None)
        unseen = set(self.parents)
        for position, commit in enumerate(reversed(line), depth):
            landed, pending = [], [commit]
            while pending:
                if (found := pending.pop()) in unseen:
                    unseen.remove(found)
                    landed.append(found)
                    pending += self.parents[found]
            yield Step(position, commit, sha, sorted(landed, key=self.order.__getitem__))
            sha = commit


def list_names(commit: Commit) -> list[bytes]:
    """Return what a revert may call a commit: its subject, or the pull request that it lands."""
    subject = commit.message.lstrip().partition(b"\n")[0].strip()
    number = b"#" in subject and re.search(rb"^Merge pull request (#\d+)|\((#\d+)\)$", subject)
    names = [number[1] or number[2]] if number else []
    return [subject_key(subject), *names] if len(commit.parents) < 2 else names


def subject_key(message: bytes) -> bytes:
    """Return a message's subject, less the pull request numbers that a squash appends."""
    subject = message.lstrip().partition(b"\n")[0].strip()
    return re.sub(rb"(?: \(#\d++\)){1,4}$", b"", subject) if subject.endswith(b")") else subject
