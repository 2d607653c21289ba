"""The journal's traces in time order: which still count, and what each of them cites."""

from collections.abc import Iterable
from functools import cached_property

from lorepipe.journal.chronology import in_time_order
from lorepipe.journal.rows import Row


def claim_key(claim: str) -> str:
    return " ".join(claim.lower().split())


class Traces:
    """A trace is known by its place in `rows`."""

    def __init__(self, rows: Iterable[Row]) -> None:
        # A merge by union repeats a row that both sides picked.
        distinct = {row.uid or id(row): row for row in rows if row.kind == "trace"}
        self.rows = in_time_order(list(distinct.values()))
        self.names = [row.trace_id or row.uid for row in self.rows]
        self.keys = [claim_key(row.claim) for row in self.rows]
        self.latest = list(range(len(self.rows)))
        """For each trace, the last one of the same claim."""
        self.live: list[int] = []
        """Those that no later retraction withdrew."""
        self.edges: dict[int, list[int]] = {}
        self.dangling: list[tuple[int, str]] = []
        self.ambiguous: list[tuple[int, str]] = []
        self._follow_claims()
        self._follow_citations()

    def _follow_claims(self) -> None:
        last: dict[str, int] = {}
        retracted = set()
        for trace in reversed(range(len(self.rows))):
            key = self.keys[trace]
            if key not in retracted:
                self.live.append(trace)
            if key:
                self.latest[trace] = last.setdefault(key, trace)
                if self.rows[trace].outcome == "retracted":
                    retracted.add(key)
        self.live.reverse()

    def _follow_citations(self) -> None:
        citing = [trace for trace in self.live if self.rows[trace].depends_on]
        for trace in citing:
            row, targets = self.rows[trace], []
            # Once someone has edited one of the two lists, the uids no longer line up.
            are_paired = len(row.depends_on_uids) == len(row.depends_on)
            for place, cited in enumerate(row.depends_on):
                if are_paired and (uid := row.depends_on_uids[place]):
                    target = self._by_uid.get(uid)
                elif cited in self._shared_ids:
                    self.ambiguous.append((trace, cited))
                    continue
                elif (target := self._by_id.get(cited)) is None:
                    target = self._by_uid.get(cited)
                if target is None:
                    self.dangling.append((trace, cited))
                else:
                    targets.append(target)
            if targets:
                self.edges[trace] = targets

    @cached_property
    def _by_uid(self) -> dict[str, int]:
        return {row.uid: trace for trace, row in enumerate(self.rows) if row.uid}

    @cached_property
    def _by_id(self) -> dict[str, int]:
        """The first of each, or a trace that reuses an id and cites it would cite itself."""
        return dict(zip(reversed(self.names), reversed(range(len(self.names))), strict=True))

    @cached_property
    def _shared_ids(self) -> set[str]:
        """Those that different claims have. Within one claim, it is all the same which is meant."""
        if len(self._by_id) == len(self.names):
            return set()
        claims = zip(self.names, self.latest, strict=True)
        return {name for name, latest in claims if self.latest[self._by_id[name]] != latest}
