"""What one change adds to the code, once everything that was there before is taken away."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from operator import and_
from typing import NamedTuple

from lorepipe.git.patch import FilePatch
from lorepipe.guard.code import LONGEST_LINE, code_lines, holds_code, is_generated
from lorepipe.guard.dependencies import declared_in, imported_by, is_manifest, known_as
from lorepipe.guard.wanted import spaced
from lorepipe.protocol.words import terms

REACH = 2
"""Lines of code this close to each other are read together."""
_SIGNATURE_LINES = 6


class Addition(NamedTuple):
    path: str
    line: int
    code: str
    written: str


class Package(NamedTuple):
    name: str
    place: Addition
    is_declared: bool
    """By a manifest. An import may be of something that the project has long used."""


class Change:
    def __init__(self, files: Iterable[FilePatch]) -> None:
        self._files = [file for file in files if holds_code(file.path) and not is_generated(file)]
        self.removed = [
            Addition(file.path, number, code, code)
            for file in self._files
            for number, code in code_lines(file.removed)
        ]
        moved = {_squeezed(line.code) for line in self.removed}
        self.added = [line for line in _added(self._files) if _squeezed(line.code) not in moved]
        self._paths = {file.path for file in self._files}
        self._top_folders = {name for path in self._paths for name in path.split("/")[:-1][:2]}
        self._around: dict[str, int] = {}

    @cached_property
    def old_terms(self) -> set[str]:
        return terms("\n".join(line.code for line in self.removed))

    @cached_property
    def lines_with(self) -> dict[str, list[int]]:
        """Each term's positions in `added`."""
        found = defaultdict(list)
        for position, line in enumerate(self.added):
            for term in terms(line.code):
                found[term].append(position)
        return dict(found)

    @cached_property
    def packages(self) -> dict[str, list[tuple[Package, bool]]]:
        """New packages by each name that they go by, with whether that is their whole name."""
        old = {package.name.lower() for package in self._packages(self.removed, "removed")}
        found = defaultdict(list)
        for package in self._packages(self.added, "added"):
            if package.name.lower() not in old and not self._is_own(package):
                old.add(package.name.lower())
                for name, is_whole in known_as(package.name).items():
                    found[name].append((package, is_whole))
        return dict(found)

    def removes(self, fragments: Sequence[str]) -> bool:
        """Whether these pieces of `spaced` code were there before."""
        code = self._old_code
        starts = (at for at, line in enumerate(code) if fragments[0] in line)
        return any(_in_order(code[at : at + _SIGNATURE_LINES], fragments) for at in starts)

    def lines_holding(self, term: str, fragments: Sequence[str]) -> Iterator[int]:
        """The positions with `term` at which these pieces of `spaced` code start."""
        for at in self.lines_with.get(term, ()):
            if fragments[0] in spaced(self.added[at].code):
                onward = self.added[at : at + _SIGNATURE_LINES]
                own = [spaced(line.code) for line in onward if line.path == onward[0].path]
                if _in_order(own, fragments):
                    yield at

    @cached_property
    def _old_code(self) -> list[str]:
        return [spaced(line.code) for line in self.removed]

    def is_near(self, term: str, position: int) -> bool:
        return bool(self._reach(term) >> position & 1)

    def meet(self, wanted: Iterable[str]) -> bool:
        """Whether all of these terms are within reach of one line."""
        return bool(reduce(and_, map(self._reach, wanted), -1))

    def meeting_place(self, anchor: str, others: Iterable[str]) -> int:
        """A position with `anchor`, and as many of `others` in reach as can be, first to last."""
        left = self._bits(self.lines_with[anchor])
        for term in others:
            left = left & self._reach(term) or left
        return (left & -left).bit_length() - 1

    def _reach(self, term: str) -> int:
        """A bit for each position that has the term in a neighbouring line."""
        if term not in self._around:
            reached = self._bits(self.lines_with.get(term, ()))
            for _ in range(REACH):
                reached |= (reached << 1) & self._follows | (reached & self._follows) >> 1
            self._around[term] = reached
        return self._around[term]

    @cached_property
    def _follows(self) -> int:
        """A bit for each position that comes soon after the one before, in the same file."""
        return self._bits(
            position
            for position, (one, other) in enumerate(pairwise(self.added), 1)
            if one.path == other.path and abs(other.line - one.line) <= REACH + 1
        )

    def _bits(self, positions: Iterable[int]) -> int:
        bits = bytearray(len(self.added) // 8 + 1)
        for position in positions:
            bits[position >> 3] |= 1 << (position & 7)
        return int.from_bytes(bits, "little")

    def _is_own(self, package: Package) -> bool:
        """Python imports a project's own modules just as it does others'."""
        path = package.place.path
        if package.is_declared or not path.endswith(".py"):
            return False
        sibling = f"{path[: path.rfind('/') + 1]}{package.name}.py"
        return package.name in self._top_folders or (sibling != path and sibling in self._paths)

    def _packages(self, code: Sequence[Addition], side: str) -> Iterator[Package]:
        for file in self._files:
            for number, text in getattr(file, side) if is_manifest(file.path) else ():
                place = Addition(file.path, number, text, text.strip())
                for name in declared_in(file.path, text[:LONGEST_LINE]):
                    yield Package(name, place, True)
        for line in code:
            if imported := imported_by(line.path, line.code):
                yield Package(imported, line, False)


def _added(files: Iterable[FilePatch]) -> Iterator[Addition]:
    for file in files:
        written = dict(file.added)
        for number, code in code_lines(file.added):
            yield Addition(file.path, number, code, written[number].strip())


def _squeezed(code: str) -> str:
    """Without what a formatter changes."""
    return "".join(code.split()).replace("'", '"').rstrip(",;")


def _in_order(lines: Sequence[str], fragments: Sequence[str]) -> bool:
    """Whether the first line holds the fragments, with the lines that its brackets run over."""
    code, start = "", 0
    for line in lines:
        code += line
        if code.count("(") <= code.count(")"):
            break
    for fragment in fragments:
        if (start := code.find(fragment, start)) < 0:
            return False
        start += len(fragment) - 1
    return True
