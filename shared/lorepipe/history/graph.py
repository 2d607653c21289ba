"""The commit graph, kept so that "is this an ancestor?" costs one lookup and no call to git.

Commits are numbered parents first, so a commit's ancestors are a few spans of numbers. A *run* is
a stretch of commits each of which is the only child of the number before it. A run's first commit
stores its ancestors' spans. Abandoned commits leave holes that make such lists long; then only an
occasional run stores them, and the others are reached through their parents.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import msgspec

from lorepipe.cache import Store
from lorepipe.git.repository import TRUNK_REFS, Repository

if TYPE_CHECKING:
    from lorepipe.git.commits import Commit

_FEW_SPANS = 64
_LONG_WALK = 32

_LONG_STRETCH = 64

NumberSpan = tuple[int, int]
"""From the first number up to, and without, the second."""

_encode = msgspec.msgpack.encode
_read_spans = msgspec.msgpack.Decoder(list[NumberSpan]).decode
_read_numbers = msgspec.msgpack.Decoder(list[int]).decode


class Reach:
    """A set of commit numbers."""

    def __init__(self, spans: Iterable[NumberSpan]) -> None:
        self._bounds: list[int] = []
        end = -1
        for start, stop in sorted(spans):
            if start > end:
                self._bounds += (start, end := stop)
            elif stop > end:
                self._bounds[-1] = end = stop

    @property
    def spans(self) -> list[NumberSpan]:
        return list(zip(self._bounds[0::2], self._bounds[1::2], strict=True))

    @property
    def holes(self) -> list[NumberSpan]:
        """The spans of the numbers that this set lacks."""
        return list(zip([0, *self._bounds[1::2]], [*self._bounds[0::2], 1 << 62], strict=True))

    def __contains__(self, number: int) -> bool:
        return bisect_right(self._bounds, number) % 2 == 1

    def __len__(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    def meets(self, other: "Reach") -> bool:
        """Whether the two sets share a number."""
        return len(Reach(self.spans + other.spans)) < len(self) + len(other)

    def differing(self, other: "Reach") -> list[NumberSpan]:
        """Return the spans of the numbers that only one of the two sets holds."""
        bounds = sorted(set(self._bounds) ^ set(other._bounds))
        return list(zip(bounds[0::2], bounds[1::2], strict=True))

    def without(self, other: "Reach") -> Iterator[int]:
        """Yield the numbers that this set holds and the other lacks."""
        return chain.from_iterable(
            range(max(start, low), min(stop, high))
            for low, high in other.holes
            for start, stop in self.spans
        )


class Graph:
    """Answers questions of ancestry about the indexed commits."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ancestors: dict[int, Reach] = {}

    def numbers(self, shas: Iterable[str]) -> dict[str, int]:
        """Map each of `shas` that is indexed to its number."""
        wanted = list(shas)
        found = self._read_stretch(wanted) if len(wanted) > _LONG_STRETCH else {}
        query = "SELECT sha, number FROM commits WHERE sha IN ({})"
        others = (bytes.fromhex(sha) for sha in wanted if sha not in found)
        return found | {sha.hex(): number for sha, number in self._store.among(query, others)}

    def sha(self, number: int) -> str:
        """Return the id of a numbered commit."""
        (sha,) = self._store.run("SELECT sha FROM commits WHERE number = ?", number).fetchone()
        return bytes(sha).hex()

    def parents(self, number: int) -> list[int]:
        row = self._store.one("SELECT parents FROM runs WHERE start = ?", number)
        return _read_numbers(row[0]) if row else [number - 1]

    def first_parents(self, top: int, floor: int = 0) -> list[int]:
        """List `top` and its first parents back to the root, or at least as far as `floor`."""
        starts, parents = self._runs
        line: list[int] = []
        while top and top >= floor:
            run = bisect_right(starts, top) - 1
            line += range(top, starts[run] - 1, -1)
            top = next(iter(_read_numbers(parents[run])), 0)
        return line

    def ancestor_named(self, prefix: str, descendant: int) -> int | None:
        """Return the ancestor whose id starts with `prefix`, if there is exactly one."""
        low = bytes.fromhex(prefix + "0" * (len(prefix) % 2))
        high = bytes.fromhex(prefix.ljust(64, "f"))
        rows = self._store.run("SELECT number FROM commits WHERE sha BETWEEN ? AND ?", low, high)
        found = [number for (number,) in rows if self.precedes(number, descendant)]
        return found[0] if len(found) == 1 else None

    def precedes(self, older: int, newer: int) -> bool:
        """Whether `older` is a proper ancestor of `newer`."""
        return older < newer and older in self.ancestors(newer)

    def heads(self, numbers: Mapping[str, int]) -> list[str]:
        """Return those of some numbered commits that none of the others descends from."""
        if len(numbers) < 2:
            return list(numbers)
        earlier = self.reach(parent for n in numbers.values() for parent in self.parents(n))
        heads = (sha for sha, number in numbers.items() if number not in earlier)
        return sorted(heads, key=numbers.__getitem__, reverse=True)

    def ancestors(self, number: int) -> Reach:
        """Return a commit's ancestors, and itself."""
        if number not in self._ancestors:
            self._ancestors[number] = self.reach([number])
        return self._ancestors[number]

    def trace(self, numbers: Iterable[int]) -> dict[int, tuple[int, int]]:
        """Give each commit a bit, and the bits of those of the others that precede it."""
        ordered = sorted(numbers)
        traced = {}
        for place, number in enumerate(ordered):
            spans = self.ancestors(number).spans
            edges = ((bisect_left(ordered, low), bisect_left(ordered, high)) for low, high in spans)
            reached = sum((1 << high) - (1 << low) for low, high in edges)
            traced[number] = 1 << place, reached - (1 << place)
        return traced

    def reach(self, tips: Iterable[int]) -> Reach:
        """Return every commit that any of `tips` reaches."""
        return self._walk(tips)[0]

    def add(self, commits: Sequence["Commit"]) -> dict[str, int]:
        """Number new commits, which must come parents first. Returns their numbers."""
        (last,) = self._store.run("SELECT coalesce(max(number), 0) FROM commits").fetchone()
        added = {commit.sha: number for number, commit in enumerate(commits, last + 1)}
        outside = {parent for commit in commits for parent in commit.parents} - added.keys()
        numbers = self.numbers(outside) | added
        rows = zip(added.values(), map(bytes.fromhex, added), strict=True)
        self._store.run_many("INSERT INTO commits VALUES (?, ?)", rows)
        for number, commit in enumerate(commits, last + 1):
            if len(commit.parents) != 1 or numbers[commit.parents[0]] != number - 1:
                self._start_run(number, [numbers[parent] for parent in commit.parents])
        return added

    @cached_property
    def _runs(self) -> tuple[list[int], list[bytes]]:
        rows = self._store.run("SELECT start, parents FROM runs ORDER BY start").fetchall()
        return [start for start, _ in rows], [parents for _, parents in rows]

    def _read_stretch(self, shas: list[str]) -> dict[str, int]:
        """Find commits that are numbered close together, as those of a log are, in one scan."""
        ends = self.numbers([shas[0], shas[-1]]).values()
        if len(ends) < 2 or max(ends) - min(ends) > 2 * len(shas):
            return {}
        query = "SELECT lower(hex(sha)), number FROM commits WHERE number BETWEEN ? AND ?"
        near = dict(self._store.run(query, min(ends), max(ends)))
        return {sha: near[sha] for sha in shas if sha in near}

    def _start_run(self, start: int, parents: list[int]) -> None:
        reach, steps = self._walk(parents)
        spans = reach.spans
        stored = _encode(spans) if len(spans) <= _FEW_SPANS or steps >= _LONG_WALK else None
        self._store.run("INSERT INTO runs VALUES (?, ?, ?)", start, _encode(parents), stored)

    def _walk(self, tips: Iterable[int]) -> tuple[Reach, int]:
        query = "SELECT * FROM runs WHERE start <= ? ORDER BY start DESC LIMIT 1"
        spans: list[NumberSpan] = []
        visited: set[int] = set()
        wanted = list(tips)
        while wanted:
            top = wanted.pop()
            start, parents, ancestors = self._store.run(query, top).fetchone()
            spans.append((start, top + 1))
            if start in visited:
                continue
            visited.add(start)
            if ancestors is None:
                wanted += _read_numbers(parents)
            else:
                spans += _read_spans(ancestors)
        return Reach(spans), len(visited)


def find_trunk_commits(repo: Repository, graph: Graph, tips: Sequence[str]) -> Reach | None:
    """Return at least those of the tips' commits that trunk has too. None if there is no trunk."""
    if not (trunk := _find_trunk_tip(repo)):
        return None
    if not (shared := graph.numbers([trunk])):
        from lorepipe.git.revisions import list_shared_tips

        # A trunk that has gone ahead is not worth indexing: where the tips left it says as much.
        shared = graph.numbers(list_shared_tips(repo, tips, trunk))
    return graph.reach(shared.values())


def _find_trunk_tip(repo: Repository) -> str | None:
    """Return the commit of `find_trunk`'s branch. The usual names cost no call to git."""
    if configured := repo.config.get("commitlore.trunk"):
        return repo.refs.get(TRUNK_REFS.get(configured, "")) or repo.find_commit(configured)
    return next(filter(None, map(repo.refs.get, TRUNK_REFS.values())), None)
