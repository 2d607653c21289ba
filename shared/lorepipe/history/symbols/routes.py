"""Lines of commits through the graph, each the parent of the one before, to bisect along."""

from bisect import bisect_left, bisect_right
from functools import cached_property

import msgspec

from lorepipe.history.view import View

_read_numbers = msgspec.msgpack.Decoder(list[int]).decode


class Routes:
    """Commits are the numbers of one view. Routes depend on the graph's shape alone."""

    def __init__(self, view: View, tip: str) -> None:
        self.view = view
        self.tip = self.number(tip)
        self._shas: dict[int, str] = {}

    def number(self, sha: str) -> int:
        return self.view.graph.numbers([sha]).get(sha, 0)

    def sha(self, number: int) -> str:
        if number not in self._shas:
            query = "SELECT sha FROM commits WHERE number = ?"
            self._shas[number] = self.view.store.run(query, number).fetchone()[0].hex()
        return self._shas[number]

    def parents(self, number: int) -> list[int]:
        row = self.view.store.one("SELECT parents FROM runs WHERE start = ?", number)
        return _read_numbers(row[0]) if row else [number - 1]

    def first_parents(self, top: int, floor: int = 0) -> list[int]:
        """From `top` back to the root, or at least as far as `floor`."""
        starts, parents = self._runs
        line: list[int] = []
        while top and top >= floor:
            run = bisect_right(starts, top) - 1
            line += range(top, starts[run] - 1, -1)
            top = next(iter(_read_numbers(parents[run])), 0)
        return line

    def back_to(self, old: int, top: int) -> list[int]:
        """From `top` to an ancestor, leaving first parents as late as may be. Else empty."""

        def lacks_it(number: int) -> bool:
            return old not in self.view.graph.ancestors(number)

        route: list[int] = []
        line = self.mainline if top == self.tip else self.first_parents(top, old)
        while reaching := bisect_left(line, True, key=lacks_it):
            route += line[:reaching]
            if route[-1] == old:
                break
            side = next(parent for parent in self.parents(route[-1]) if not lacks_it(parent))
            line = self.first_parents(side, old)
        return route

    def fork(self, one: int, other: int) -> int | None:
        """Where the first parents of `one` join the ancestors of `other`."""
        line, ancestors = self.first_parents(one), self.view.graph.ancestors(other)
        joined = bisect_left(line, True, key=ancestors.__contains__)
        return line[joined] if joined < len(line) else None

    @cached_property
    def mainline(self) -> list[int]:
        return self.first_parents(self.tip)

    @cached_property
    def _runs(self) -> tuple[list[int], list[bytes]]:
        rows = self.view.store.run("SELECT start, parents FROM runs ORDER BY start").fetchall()
        return [start for start, _ in rows], [parents for _, parents in rows]
