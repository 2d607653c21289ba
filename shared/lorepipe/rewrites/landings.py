"""Finding the commit of HEAD's history in which the change of an unreachable commit landed.

No hook need have seen the rewrite. A change has landed if HEAD's files hold most of it now, and a
commit that the old one did not descend from brought it there. So work that was abandoned or
reverted has not.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache, cached_property, lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

from lorepipe.errors import MIB
from lorepipe.git.changes import Changes, TreeChange, list_changes
from lorepipe.git.commits import Commit, read_commits
from lorepipe.git.objects import Blobs, read_blobs
from lorepipe.git.repository import GitError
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
_SMALL = 24
"""New lines of fewer bytes than this, such as an import, are easily written twice by chance."""
_QUOTES = bytes.maketrans(b"'", b'"')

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
        self.lacks_files = False
        """Whether this clone lacks a file that was to be compared."""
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
    if not olds:
        return {}
    changes = sources.changes or Changes()
    commits = [commit for commit in sources.commits if commit.sha in olds]
    empty = [commit for commit in commits if not _list_edits(changes.of(commit.sha))]
    parents = {parent for commit in empty for parent in commit.parents if parent in sources}
    recent = {c.sha: c for c in read_commits(sources.repo, unreached.list_since(olds))}
    with closing(Blobs(sources.repo)) as blobs:
        comparison = _Comparison(unreached, sources, blobs)
        landings = comparison.find_by_content(parents.union(olds))
        rest = [commit for commit in commits if commit.sha not in landings]
        landings |= comparison.find_copies(rest, recent.values())
        landings |= comparison.find_by_entry([commit.sha for commit in empty])
    # A commit that changes nothing goes with its parent, unless it was made after that landed.
    for commit in empty:
        for new in (recent.get(landings.get(parent, "")) for parent in commit.parents):
            if new and new.time >= commit.time:
                landings.setdefault(commit.sha, new.sha)
    return {old: new for old, new in landings.items() if old in olds}


class _Comparison:
    """Compares the edits of old commits with HEAD's files, and with those of its history."""

    def __init__(self, unreached: Unreached, sources: CommitSet, blobs: Blobs) -> None:
        self._unreached = unreached
        self._memory = unreached.memory
        self._sources = sources
        self._blobs = blobs
        self._changes = sources.changes or Changes()
        self._read_marks = lru_cache(64)(self._read_marks_afresh)
        self._find_made = cache(self._find_made_afresh)
        self._list_names = cache(lambda path: [path, *self._memory.successors(path)])

    def find_by_content(self, olds: Iterable[str]) -> dict[str, str]:
        """Map each commit whose edits HEAD mostly has to the one that made the most of them."""
        present = {old: edits for old in olds if self._is_in_head(edits := self._choose_forms(old))}
        if not present:
            return {}
        recent = self._unreached.list_since(present)
        changes = list_changes(self._sources.repo, recent)
        by_path: dict[str, list[tuple[str, _Edit]]] = {}
        for new in recent:
            for made in _list_edits(changes.of(new), limit=None):
                by_path.setdefault(made.path, []).append((new, made))
        landings = {}
        for old, edits in present.items():
            gains: dict[str, float] = {}
            for edit in edits:
                for new, made in (
                    p for n in self._list_names(edit.path) for p in by_path.get(n, ())
                ):
                    gain = self._overlap(edit, made)
                    if gain and not self._unreached.descends_from(old, new):
                        gains[new] = gains.get(new, 0) + gain
            best = max(gains, key=gains.__getitem__, default=None)
            if best and not self._is_chance(old, edits, _list_edits(changes.of(best), limit=None)):
                landings[old] = best
        self._unreached.is_cut_short = len(recent) == SEARCHED and len(landings) < len(present)
        return landings

    def find_copies(self, olds: Sequence[Commit], recent: Iterable[Commit]) -> dict[str, str]:
        """Find rebased copies by their author, date and message, whatever a conflict changed."""
        alike: dict[tuple[str, bytes], list[Commit]] = {}
        for new in recent:
            alike.setdefault(new.likeness, []).append(new)
        pairs = [
            (old, new)
            for old in olds
            for new in alike.get(old.likeness, ())
            if not self._unreached.descends_from(old.sha, new.sha)
        ]
        repo = self._sources.repo
        objects = read_blobs(repo, list({commit.sha for pair in pairs for commit in pair}))
        authors = {
            s: raw.partition(b"\nauthor ")[2].partition(b"\n")[0] for s, raw in objects.items()
        }
        pairs = [(old, new) for old, new in pairs if authors[old.sha] == authors[new.sha]]
        changes = list_changes(repo, list({new.sha for _, new in pairs}))
        copies = {}
        for old, new in pairs:
            edits = _list_edits(changes.of(new.sha))
            is_empty = not edits and not _list_edits(self._changes.of(old.sha))
            # Unless it was committed later, equal words in the same second may be a coincidence.
            if is_empty or (new.time > old.time and self._is_in_head(edits)):
                copies[old.sha] = new.sha
        return copies

    def find_by_entry(self, olds: Iterable[str]) -> dict[str, str]:
        """Find the changes that have no lines, of a file's mode or a submodule, by their result."""
        if not (wanted := {old: made for old in olds if (made := self._changes.of(old))}):
            return {}
        recent = self._unreached.list_since(wanted)
        changes = list_changes(self._sources.repo, recent)
        latest: dict[str, tuple[tuple[str, str], str]] = {}
        for new in recent:
            for change in changes.of(new):
                if change.path not in latest or latest[change.path][0] != _read_entry(change):
                    latest[change.path] = _read_entry(change), new
        landings: dict[str, str] = {}
        for old, made in wanted.items():
            if all(c.path in latest and latest[c.path][0] == _read_entry(c) for c in made):
                new = latest[made[0].path][1]
                landings |= {} if self._unreached.descends_from(old, new) else {old: new}
        return landings

    def _is_chance(self, old: str, edits: Sequence[_Edit], landed: Sequence[_Edit]) -> bool:
        """Whether a small change is only a part of other work, which its branch does not have."""
        lines = _select_lines(mark for edit in edits for mark in self._find_made(edit))
        if not 0 < sum(map(len, lines)) < _SMALL:
            return False
        names = {name for edit in edits for name in self._list_names(edit.path)}
        made = _select_lines(m for e in landed if e.path in names for m in self._find_made(e))
        versions = (blob for edit in edits for blob in self._list_versions(old, edit))
        foreign = made.difference(*map(self._read_marks, versions))
        return len(foreign) > 1 and len(foreign) >= _MOST * len(made)

    def _choose_forms(self, old: str) -> list[_Edit]:
        """List a commit's edits, each in the form of which HEAD has the most."""
        edits = _list_edits(self._changes.of(old))
        added = {edit.path for edit in edits if not edit.before}
        # Of a rename, the new name says it all.
        edits = [e for e in edits if e.after or added.isdisjoint(self._list_names(e.path))]
        if old in self._sources.reverted:
            return edits
        return [max(self._list_forms(old, edit), key=self._share_in_head) for edit in edits]

    def _list_forms(self, old: str, edit: _Edit) -> Iterator[_Edit]:
        """Yield an edit, and what it became where later commits of its branch overwrote it."""
        yield edit
        for later in self._list_versions(old, edit)[1:]:
            if later and self._share(edit, later) <= _MOST:
                yield edit._replace(after=later)

    def _list_versions(self, old: str, edit: _Edit) -> list[str]:
        """List the blob that an edit made, then those that its branch went on to make of it."""
        versions = [edit.after]
        for version in versions:
            for sha, later in self._next_versions.get((edit.path, version), ()):
                is_new = later not in (edit.before, *versions) and self._sources.reaches(sha, old)
                if is_new and len(versions) < _VERSIONS_FOLLOWED:
                    versions.append(later)
        return versions

    def _is_in_head(self, edits: Sequence[_Edit]) -> bool:
        return sum(map(self._share_in_head, edits)) > _MOST * len(edits)

    def _share_in_head(self, edit: _Edit) -> float:
        [head] = self._memory.tips
        blobs = (self._blobs.find(head, name) for name in self._list_names(edit.path))
        return self._share(edit, next(filter(None, blobs), ""))

    def _share(self, edit: _Edit, blob: str) -> float:
        """Return how much of an edit a version of its file has, from 0 to 1."""
        if blob in (edit.after, edit.before) or not (blob and edit.after):
            return blob == edit.after
        return _measure(self._find_made(edit), self._read_marks(blob))

    def _overlap(self, edit: _Edit, other: _Edit) -> float:
        """Return how much of an edit another one makes too, from 0 to 1."""
        if other.after == edit.after or not (other.after and edit.after):
            return other.after == edit.after
        return _measure(self._find_made(edit), self._find_made(other))

    def _find_made_afresh(self, edit: _Edit) -> frozenset[_Mark]:
        return self._read_marks(edit.after) - self._read_marks(edit.before)

    def _read_marks_afresh(self, blob: str) -> frozenset[_Mark]:
        try:
            content = self._blobs.read(blob, _BYTES_COMPARED) if blob else b""
        except GitError:
            self._unreached.lacks_files = True
            return frozenset()
        # A formatter may have run on the way.
        lines = content.translate(_QUOTES, b" \t").split()
        return frozenset([*lines, *pairwise([b"", *lines, b""])])

    @cached_property
    def _next_versions(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        """For a path and blob, each old commit that changed it, and the resulting blob."""
        following: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for commit in self._sources.commits:
            for edit in _list_edits(self._changes.of(commit.sha), limit=None):
                following.setdefault((edit.path, edit.before), []).append((commit.sha, edit.after))
        return following


def _measure(made: frozenset[_Mark], present: frozenset[_Mark]) -> float:
    """Return the share of an edit's new lines that are present.

    Removed lines do not count, since a rival edit removes them too. An edit that adds no line is
    known by the lines that it makes neighbours.
    """
    wanted = _select_lines(made) or made
    return len(wanted & present) / len(wanted) if wanted else 0


def _select_lines(marks: Iterable[_Mark]) -> frozenset[bytes]:
    return frozenset(mark for mark in marks if isinstance(mark, bytes))


def _read_entry(change: TreeChange) -> tuple[str, str]:
    """Return the mode that a change leaves, and for a submodule its commit."""
    return change.mode, change.after if change.is_submodule else ""


def _list_edits(changed: Sequence[TreeChange], limit: int | None = _FILES_COMPARED) -> list[_Edit]:
    """List the changes to files' content, or an even sample of them."""
    edits = [
        _Edit(c.path, *(blob if blob.strip("0") else "" for blob in (c.before, c.after)))
        for c in changed
        if c.before != c.after and not c.is_submodule
    ]
    return edits[:: len(edits) // limit + 1] if limit else edits
