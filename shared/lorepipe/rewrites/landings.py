"""Finding the commit of HEAD's history in which the change of an unreachable commit landed.

No hook need have seen the rewrite. A change has landed if HEAD's files hold most of it now, and a
commit that the old one did not descend from brought it there. So work that was abandoned or
reverted has not.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, cached_property, lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

from lorepipe.errors import MIB
from lorepipe.git.changes import Changes, TreeChange, list_changes
from lorepipe.git.commits import Commit, read_commits
from lorepipe.git.objects import Blobs, read_blobs
from lorepipe.git.revisions import list_commits
from lorepipe.history.memory import Memory
from lorepipe.history.read import CommitSet

SEARCHED = 5000
"""How many of the latest commits are looked at, on either side."""

_MOST = 0.5
"""A change is there if more than this share of it is. The rest may have been edited since."""
_FILES_COMPARED = 50
_BYTES_COMPARED = 2 * MIB
_VERSIONS_FOLLOWED = 50

_Mark = bytes | tuple[bytes, bytes]
"""A line, or two lines that are next to each other."""


class _Edit(NamedTuple):
    """A change of one file from one blob to another. "" is no file."""

    path: str
    before: str
    after: str


class Unreached:
    """Some commits that HEAD does not reach, parents first, and how they relate to its history."""

    def __init__(self, memory: Memory, commits: Sequence[Commit]) -> None:
        self.memory = memory
        self.commits = {commit.sha: commit for commit in commits}
        self.is_cut_short = False
        """Whether a change is in HEAD, but came before the commits that were searched."""
        self._forks: dict[str, frozenset[str]] = {}
        for commit in commits:
            forks = (self._forks.get(parent, {parent}) for parent in commit.parents)
            self._forks[commit.sha] = frozenset().union(*forks)

    def descends_from(self, old: str, held: str) -> bool:
        """Whether `held`, a commit of HEAD's history, is an ancestor of `old`."""
        forks = self._forks.get(old, ())
        return held in forks or any(self.memory.precedes(held, fork) for fork in forks)

    def list_family(self, olds: Iterable[str]) -> list[str]:
        """List these commits, their parents and those built on them, parents first."""
        family = set(olds)
        parents = [p for old in family & self.commits.keys() for p in self.commits[old].parents]
        for commit in self.commits.values():
            if not family.isdisjoint(commit.parents):
                family.add(commit.sha)
        family.update(parents)
        return [sha for sha in self.commits if sha in family]

    def list_since(self, olds: Iterable[str]) -> list[str]:
        """List HEAD's commits since the earliest of these left its history, oldest first."""
        forks = [self.memory.held(self._forks[old]) for old in olds]

        def earlier(one: str, other: str) -> str:
            return other if self.memory.precedes(other, one) else one

        base = [reduce(earlier, sorted(set().union(*forks)))] if forks and all(forks) else []
        repo, tips = self.memory.repo, self.memory.tips
        return list_commits(repo, tips, base, limit=SEARCHED, oldest_first=True)


def find_landings(
    unreached: Unreached, sources: CommitSet, olds: Collection[str]
) -> dict[str, str]:
    """Map each of `olds` whose change HEAD still has to the commit that brought it.

    `sources` holds the family of those commits.
    """
    with closing(Blobs(sources.repo)) as blobs:
        return _Search(unreached, sources, olds, blobs).run()


class _Search:
    def __init__(
        self, unreached: Unreached, sources: CommitSet, olds: Collection[str], blobs: Blobs
    ) -> None:
        self._unreached = unreached
        self._memory = unreached.memory
        self._sources = sources
        self._olds = olds
        self._blobs = blobs
        self._read_marks = lru_cache(64)(self._read_marks_afresh)
        self._list_names = cache(lambda path: [path, *self._memory.successors(path)])
        self._changes = sources.changes or Changes()
        self._recent = read_commits(sources.repo, unreached.list_since(olds))
        self._by_likeness: dict[tuple[str, bytes], list[Commit]] = {}
        for commit in self._recent:
            self._by_likeness.setdefault(commit.likeness, []).append(commit)

    def run(self) -> dict[str, str]:
        landings: dict[str, str] = {}
        for old in self._sources.commits:
            if old.sha in self._olds and (new := self._find(old, landings)):
                landings[old.sha] = new
        return landings

    def _find(self, old: Commit, landings: Mapping[str, str]) -> str | None:
        if edits := _list_edits(self._changes.of(old.sha)):
            return self._find_by_content(old.sha, edits) or self._find_copy(old, is_empty=False)
        return self._find_copy(old, is_empty=True) or self._find_with_parent(old, landings)

    def _find_by_content(self, old: str, edits: Sequence[_Edit]) -> str | None:
        """Find the commit that brought the most of these edits, if HEAD has most of them."""
        if old not in self._sources.reverted:
            edits = [max(self._list_forms(edit), key=self._share_in_head) for edit in edits]
        if not self._is_in_head(edits):
            return None
        gains: dict[str, float] = {}
        for edit in edits:
            for name in self._list_names(edit.path):
                for new, made in self._recent_edits.get(name, ()):
                    gain = self._share(edit, made.after) - self._share(edit, made.before)
                    if gain > 0 and not self._unreached.descends_from(old, new):
                        gains[new] = gains.get(new, 0) + gain
        self._unreached.is_cut_short |= not gains and len(self._recent) == SEARCHED
        return max(gains, key=gains.__getitem__, default=None)

    def _find_copy(self, old: Commit, *, is_empty: bool) -> str | None:
        """Find a rebased copy by its author, date and message, though a conflict changed it."""
        for new in self._by_likeness.get(old.likeness, ()):
            if self._unreached.descends_from(old.sha, new.sha):
                continue
            # Unless it was committed later, equal words in the same second may be a coincidence.
            if (is_empty or new.time > old.time) and self._authors[old.sha] == self._authors[
                new.sha
            ]:
                edits = _list_edits(self._recent_changes.of(new.sha))
                if self._is_in_head(edits) if edits else is_empty:
                    return new.sha
        return None

    def _find_with_parent(self, old: Commit, landings: Mapping[str, str]) -> str | None:
        """Let a commit that changes nothing go with its parent, if it is the older of the two."""
        for parent in old.parents:
            edits = _list_edits(self._changes.of(parent))
            if new := landings.get(parent) or (edits and self._find_by_content(parent, edits)):
                [landed] = (commit for commit in self._recent if commit.sha == new)
                return landed.sha if landed.time >= old.time else None
        return None

    def _list_forms(self, edit: _Edit) -> Iterator[_Edit]:
        """Yield an edit, and what it became where later commits of its branch overwrote it."""
        yield edit
        versions = [edit.after]
        for version in versions:
            for later in self._next_versions.get((edit.path, version), ()):
                if later not in (edit.before, *versions) and len(versions) < _VERSIONS_FOLLOWED:
                    versions.append(later)
                    if later and self._share(edit, later) <= _MOST:
                        yield edit._replace(after=later)

    def _is_in_head(self, edits: Sequence[_Edit]) -> bool:
        return sum(map(self._share_in_head, edits)) > _MOST * len(edits)

    def _share_in_head(self, edit: _Edit) -> float:
        [head] = self._memory.tips
        blobs = (self._blobs.find(head, name) for name in self._list_names(edit.path))
        return self._share(edit, next(filter(None, blobs), ""))

    def _share(self, edit: _Edit, blob: str) -> float:
        """Return how much of an edit a version of its file has, from 0 to 1.

        Removed lines do not count, since a rival edit removes them too. Where no line was added,
        the edit is known by the lines that it made neighbours.
        """
        if blob in (edit.after, edit.before) or not (blob and edit.after):
            return blob == edit.after
        made = self._read_marks(edit.after) - self._read_marks(edit.before)
        wanted = {mark for mark in made if isinstance(mark, bytes)} or made
        return len(wanted & self._read_marks(blob)) / len(wanted) if wanted else 0

    def _read_marks_afresh(self, blob: str) -> frozenset[_Mark]:
        content = self._blobs.read(blob, _BYTES_COMPARED) if blob else b""
        lines = [line for line in map(bytes.strip, content.splitlines()) if line]
        return frozenset([*lines, *pairwise([b"", *lines, b""])])

    @cached_property
    def _authors(self) -> dict[str, bytes]:
        """The author line, with its date, of each commit whose message is on both sides."""
        alike = {commit.likeness for commit in self._sources.commits} & self._by_likeness.keys()
        shas = [c.sha for c in (*self._sources.commits, *self._recent) if c.likeness in alike]
        objects = read_blobs(self._sources.repo, shas)
        return {s: raw.partition(b"\nauthor ")[2].partition(b"\n")[0] for s, raw in objects.items()}

    @cached_property
    def _next_versions(self) -> dict[tuple[str, str], list[str]]:
        """For a path and blob, the blobs that the old commits changed it to."""
        following: dict[tuple[str, str], list[str]] = {}
        for commit in self._sources.commits:
            for edit in _list_edits(self._changes.of(commit.sha), limit=None):
                following.setdefault((edit.path, edit.before), []).append(edit.after)
        return following

    @cached_property
    def _recent_changes(self) -> Changes:
        return list_changes(self._sources.repo, [commit.sha for commit in self._recent])

    @cached_property
    def _recent_edits(self) -> dict[str, list[tuple[str, _Edit]]]:
        """For each path, the recent commits that changed it, oldest first."""
        by_path: dict[str, list[tuple[str, _Edit]]] = {}
        for commit in self._recent:
            for edit in _list_edits(self._recent_changes.of(commit.sha), limit=None):
                by_path.setdefault(edit.path, []).append((commit.sha, edit))
        return by_path


def _list_edits(changed: Sequence[TreeChange], limit: int | None = _FILES_COMPARED) -> list[_Edit]:
    """List the changes to files' content, or an even sample of them."""
    edits = [
        _Edit(c.path, *(blob if blob.strip("0") else "" for blob in (c.before, c.after)))
        for c in changed
        if c.before != c.after and not c.is_submodule
    ]
    return edits[:: len(edits) // limit + 1] if limit else edits
