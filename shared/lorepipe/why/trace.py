"""Traces lines back through history, to the commits that gave them their meaning.

`git blame` stops at the last commit that touched a line. Here each such commit is examined: the
line is matched with one that the commit removed, and blame goes on from there. Lines are compared
as tokens, so a commit that only moved, wrapped or requoted a line gets no credit.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from lorepipe.git.blame import Blamed, FileAt, blame_lines
from lorepipe.git.changes import list_committed
from lorepipe.git.objects import Blobs
from lorepipe.git.patch import hunks_between
from lorepipe.git.repository import GitError, Repository
from lorepipe.text import decode

_TOKEN = re.compile(r"\w+|[-+*/%<>=!&|^~?]+")
_MOST_BLAMES = 24
_MOST_FILES = 400  # Of one commit, in which to look for a line that moved.
_MOST_CANDIDATES = 200
_LARGEST_FILE = 1024 * 1024
_EDITED = 0.35  # The likeness from which a line is an edit of the one that it replaced.
_MOVED = 0.8  # The same, for a line from elsewhere.
_SHORTEST_MOVED = 12  # Characters. A shorter line has moved only if its neighbours did too.
_OLDER = 0.5  # How much an earlier change to a line counts, beside the next.
_LEAST_WEIGHT = 0.03
_IGNORED = 0.01  # The credit that an ignored commit keeps for a line that it really added.

Weights = dict[int, float]
"""How much each of some lines counts, by its number."""


class Trace(NamedTuple):
    """The commits behind some lines."""

    credits: dict[str, float]
    """For each commit, its part in the lines' present meaning, from 0 to 1."""
    uncommitted: int
    """How many of the lines have changes in the work tree."""
    is_complete: bool
    """False if the clone lacks a version of a file that was needed."""


class _Text:
    """One version of a file, as the tokens of each line."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.lines = content.removesuffix(b"\n").split(b"\n") if content else []

    def tokens(self, number: int) -> tuple[str, ...]:
        return _split_tokens(self.lines[number - 1]) if 0 < number <= len(self.lines) else ()

    def tokens_around(self, number: int) -> list[str]:
        return [token for step in (-2, -1, 1, 2) for token in self.tokens(number + step)]

    def join(self, numbers: Iterable[int]) -> str:
        """Return the tokens of some lines as one string, in which a run of them can be sought."""
        return f" {' '.join(token for number in numbers for token in self.tokens(number))} "

    @cached_property
    def squeezed(self) -> bytes:
        """The text without white space inside its lines, for diffing."""
        return b"".join(b"".join(line.split()) + b"\n" for line in self.lines)


class _Match(NamedTuple):
    """The removed line that is most like an added one."""

    likeness: float
    context: float
    """The likeness of the lines around the two."""
    text: _Text
    number: int


class _Predecessor(NamedTuple):
    """The lines that an added line was before a commit."""

    text: _Text
    numbers: list[int]
    change: float
    """How much of its meaning the commit changed, from 0 to 1."""


class _RemovedLines:
    """Lines that a commit removed, to be searched by their tokens."""

    def __init__(self, lines: Iterable[tuple[_Text, int]]) -> None:
        self._by_token: dict[str, list[tuple[_Text, int]]] = defaultdict(list)
        for text, number in lines:
            for token in set(text.tokens(number)):
                self._by_token[token].append((text, number))

    def match(self, new: _Text, number: int) -> _Match | None:
        """Find the line most like this one, among those that share one of its rarest tokens."""
        tokens, around = new.tokens(number), new.tokens_around(number)
        sharing = sorted(filter(None, map(self._by_token.get, dict.fromkeys(tokens))), key=len)
        candidates = dict.fromkeys(line for some in sharing[:3] for line in some[:_MOST_CANDIDATES])
        matches = (
            _Match(
                _compare(tokens, old.tokens(at)), _compare(around, old.tokens_around(at)), old, at
            )
            for old, at in candidates
        )
        return max(matches, key=lambda match: match.likeness + match.context / 4, default=None)


class _Edit:
    """What one commit, or the work tree, did to one file."""

    def __init__(self, old: _Text, new: _Text) -> None:
        self.old, self.new = old, new
        self._hunks: list[tuple[range, range]] = []
        hunks = hunks_between(old.squeezed, new.squeezed)
        growths = accumulate((added - removed for _, removed, added in hunks), initial=0)
        for (start, removed, added), growth in zip(hunks, growths, strict=False):
            start += not removed  # An insertion is numbered by the line before it.
            after = start + growth
            self._hunks.append((range(start, start + removed), range(after, after + added)))
        self._removed_in = cache(lambda hunk: _RemovedLines((old, number) for number in hunk))

    def find_in_place(self, number: int, *, at_any_cost: bool) -> _Predecessor | None:
        """Find what a line of the new file replaced. `at_any_cost` accepts an unlike line."""
        before = (hunk for hunk in reversed(self._hunks) if hunk[1].start <= number)
        removed, added = next(before, (range(0), range(0)))
        if number not in added:
            return _Predecessor(self.old, [number - added.stop + removed.stop], 0)
        if match := self._removed_in(removed).match(self.new, number):
            if rewrapped := self._find_rewrapped(number, match.number, removed, added):
                return _Predecessor(self.old, rewrapped, 0)
            if match.likeness >= _EDITED or at_any_cost:
                return _Predecessor(self.old, [match.number], max(1 - match.likeness, 0.01))
        if removed and (at_any_cost or len(removed) == len(added) == 1):
            opposite = removed[added.index(number) * len(removed) // len(added)]
            return _Predecessor(self.old, [opposite], 1)
        return None

    def _find_rewrapped(self, number: int, was: int, removed: range, added: range) -> list[int]:
        """List the old lines that hold just this line's tokens, if only line breaks changed."""
        olds = [near for near in range(was - 12, was + 13) if near in removed]
        news = [near for near in range(number - 24, number + 25) if near in added]
        line = self.new.join([number])
        if line not in self.old.join(olds) or self.old.join([was]) not in self.new.join(news):
            return []
        joined = (near for near in olds if self.old.tokens(near) and self.old.join([near]) in line)
        return [was] if line in self.old.join([was]) else sorted({was, *joined})


class Tracer:
    """Traces lines in one repository. `ignored` are the ids of commits to see through."""

    def __init__(self, repo: Repository, ignored: Sequence[str]) -> None:
        self._repo = repo
        self._ignored = tuple(ignored)
        self._blobs = Blobs(repo)
        self._credits: dict[str, float] = defaultdict(float)
        self._pending: dict[FileAt, Weights] = defaultdict(lambda: defaultdict(float))
        self._list_removed = lru_cache(4)(self._read_removed)
        self._is_complete = True

    def close(self) -> None:
        self._blobs.close()

    def trace(self, file: FileAt, content: bytes, numbers: Sequence[int]) -> Trace:
        """Trace some lines of `content`, which is `file` as the work tree has it."""
        uncommitted = 0
        current = _Text(file.path, content)
        numbers = list(filter(current.tokens, numbers)) or numbers
        try:
            uncommitted = self._start(file, current, numbers)
        except GitError:
            self._is_complete = False
        for left in reversed(range(_MOST_BLAMES)):
            if not self._pending:
                break
            heaviest = max(self._pending, key=lambda each: sum(self._pending[each].values()))
            self._blame(heaviest, self._pending.pop(heaviest), goes_on=left > len(self._pending))
        credits = {sha: credit / len(numbers) for sha, credit in self._credits.items()}
        return Trace(credits, uncommitted, self._is_complete)

    def _start(self, file: FileAt, current: _Text, numbers: Sequence[int]) -> int:
        """Map the work tree's lines to the commit's. Return how many of them differ."""
        committed = self._read(file)
        if committed.lines == current.lines:
            self._pending[file].update(dict.fromkeys(numbers, 1))
            return 0
        edit = _Edit(committed, current)
        found = [edit.find_in_place(number, at_any_cost=False) for number in numbers]
        for before in filter(None, found):
            self._pending[file].update(dict.fromkeys(before.numbers, 1))
        return sum(not before or before.change > 0 for before in found)

    def _blame(self, file: FileAt, weights: Weights, *, goes_on: bool) -> None:
        """Credit the commits that last touched some lines, and queue what the lines were before."""
        try:
            blamed = blame_lines(self._repo, file, weights)
        except GitError:
            self._is_complete = False
            return
        groups: dict[Blamed, Weights] = defaultdict(dict)
        for number in weights.keys() & blamed.keys():
            groups[blamed[number]._replace(line=0)][blamed[number].line] = weights[number]
        for (origin, _, previous), lines in groups.items():
            try:
                self._examine(origin, previous, lines, goes_on=goes_on)
            except GitError:
                self._is_complete = False
                self._credits[origin.commit] += sum(lines.values())

    def _examine(
        self, file: FileAt, previous: FileAt | None, weights: Weights, *, goes_on: bool
    ) -> None:
        is_ignored = file.commit.startswith(self._ignored)
        edit = _Edit(self._read(previous) if previous else _Text("", b""), self._read(file))
        parent = previous.commit if previous else f"{file.commit}^"
        for number, weight in weights.items():
            before = edit.find_in_place(number, at_any_cost=is_ignored)
            if not before or before.change > 1 - _MOVED:
                before = self._find_moved(file.commit, edit.new, number) or before
            change = before.change if before else 1
            if is_ignored and not before:
                self._credits[file.commit] += weight * _IGNORED
            elif change and not is_ignored:
                # Even a small change, such as `<` to `<=`, is the latest word on the line.
                self._credits[file.commit] += weight * (1 + change) / 2
                weight *= _OLDER
            if before and goes_on and weight >= _LEAST_WEIGHT:
                pending = self._pending[FileAt(parent, before.text.path)]
                for earlier in before.numbers:
                    pending[earlier] += weight / len(before.numbers)

    def _find_moved(self, commit: str, new: _Text, number: int) -> _Predecessor | None:
        """Find the line among those that the commit removed from any file."""
        match = self._list_removed(commit).match(new, number)
        if not match or match.likeness < _MOVED:
            return None
        if match.context < _EDITED and sum(map(len, new.tokens(number))) < _SHORTEST_MOVED:
            return None
        is_intact = match.text.tokens(match.number) == new.tokens(number)
        change = 0 if is_intact else max(1 - match.likeness, 0.01)
        return _Predecessor(match.text, [match.number], change)

    def _read_removed(self, commit: str) -> _RemovedLines:
        changes = [c for c in list_committed(self._repo, commit) if not c.is_submodule]
        # Deleted files come first, as the likeliest source of code that moved.
        losing = sorted((c for c in changes if c.status in "DM"), key=lambda c: c.status)
        return _RemovedLines(
            line
            for change in losing[:_MOST_FILES]
            for line in self._list_lost(change.path, change.before, change.after)
        )

    def _list_lost(self, path: str, before: str, after: str) -> Iterator[tuple[_Text, int]]:
        content = self._blobs.read(before)
        if len(content) > _LARGEST_FILE or b"\0" in content:
            return
        old = _Text(path, content)
        new = _Text(path, self._blobs.read(after) if after.strip("0") else b"")
        for start, removed, _ in hunks_between(old.squeezed, new.squeezed):
            yield from ((old, number) for number in range(start, start + removed))

    def _read(self, file: FileAt) -> _Text:
        blob = self._blobs.find(*file)
        return _Text(file.path, self._blobs.read(blob) if blob else b"")


@lru_cache(1 << 16)
def _split_tokens(line: bytes) -> tuple[str, ...]:
    """Return a line's words and operators. Quotes, brackets and separators are left out."""
    return tuple(_TOKEN.findall(decode(line)))


def _compare(ours: Sequence[str], theirs: Sequence[str]) -> float:
    """Return the share of two lines' tokens that both have, where a long token counts more."""
    shared = sum(map(len, (Counter(ours) & Counter(theirs)).elements()))
    return 2 * shared / (sum(map(len, (*ours, *theirs))) or 1)
