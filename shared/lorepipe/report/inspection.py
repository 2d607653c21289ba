"""A range put through validation, the guard and the gate, as their own tools would."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from lorepipe import wire
from lorepipe.decoding import decode_path
from lorepipe.git.ranges import resolve_range, shallow_edge
from lorepipe.git.repository import Repository
from lorepipe.guard import proposal as proposals
from lorepipe.guard.selection import choose_rulebook
from lorepipe.guard.verdict import Verdict
from lorepipe.history import review
from lorepipe.history.chains import attach_chains
from lorepipe.history.memory import Memory
from lorepipe.history.piped_records import narrow
from lorepipe.protocol.approval import approvals
from lorepipe.protocol.lifecycle import in_force
from lorepipe.report.spots import Spot, follow

OpenMemory = Callable[[Sequence[str]], Memory]
"""Opens the memory of some tips."""

# Raw entries start with a colon, so no file's name can pass for a commit's id.
_LIST_CHANGES = ("diff-tree", "--stdin", "--root", "--raw", "--no-renames", "-r", "-c", "-z")


class Inspection:
    def __init__(
        self,
        repo: Repository,
        text: str,
        piped: Sequence[wire.Record] | None = None,
        open_memory: OpenMemory | None = None,
    ) -> None:
        self._repo = repo
        self._text = text
        self._piped = None if piped is None else list(piped)
        self._span = resolve_range(repo, text)
        self._open = open_memory or (lambda tips: Memory.open(repo, tips=tips))
        self._memory = self._open([self._span.tip])

    @cached_property
    def changed(self) -> dict[str, list[str]]:
        """Each commit's files. For a merge, those that differ from all of its parents."""
        changed: dict[str, list[str]] = {sha: [] for sha in self._span.commits}
        # Git would show a commit at the edge of a shallow clone as adding every file.
        asked = "".join(f"{sha}\n" for sha in changed.keys() - shallow_edge(self._repo))
        fields = iter(self._repo.run(*_LIST_CHANGES, stdin=asked.encode()).split(b"\0")[:-1])
        paths: list[str] = []
        for field in fields:
            if field.startswith(b":"):
                paths.append(decode_path(next(fields)))
            else:
                paths = changed[field.decode()]
        return changed

    @cached_property
    def declared(self) -> list[wire.Record]:
        return self._memory.of_commits(self._span.commits)

    def lines(self) -> Iterator[wire.Line]:
        commits, memory = self._span.commits, self._memory
        yield from self._span.gaps
        checked = review.review_commits(
            self._repo, commits, review.rules_of(self._repo), lambda: memory
        )
        yield from (*checked.problems, *checked.gaps)
        yield from approvals(self.declared, memory.declared_by(commits))
        yield from self._guard()
        yield from self._records()

    def follow(self, matches: Sequence[wire.Match]) -> dict[Spot, Spot]:
        return follow(self._memory, self._span.tip, map(Spot.of, matches))

    def _guard(self) -> Iterator[wire.Line]:
        proposal = proposals.of_range(self._repo, self._text)
        memory = self._with(self._repo.head)
        yield from proposal.gaps
        yield from Verdict(proposal, choose_rulebook(self._piped, [], memory), memory).matches()

    def _records(self) -> Iterator[wire.Line]:
        # What the start has decided since the branch left it will bind the merged change too.
        start = self._repo.find_commit(self._text.partition("..")[0] or "HEAD")
        memory = self._with(start)
        yield from memory.gaps
        paths = sorted({path for paths in self.changed.values() for path in paths})
        if not paths:
            on_files = []
        elif self._piped is None:
            on_files = memory.for_paths(paths)
        else:
            on_files = narrow(self._piped, paths, memory)
        # A revert retires a record without naming it.
        lapsed = [record.ref for record in on_files if not in_force(record)]
        before = memory.seen_from([start]).by_refs(lapsed) if start and lapsed else []
        named = [ref for record in self.declared for ref in record.values("Supersedes")]
        ended = memory.by_refs([*named, *(record.ref for record in before if in_force(record))])
        retired = [record for record in ended if not in_force(record)]
        records = [*self.declared, *filter(in_force, on_files), *retired]
        attach_chains(memory, records)
        yield from records

    def _with(self, other: str | None) -> Memory:
        tip = self._span.tip
        if other is None or self._memory.held([other]):
            return self._memory
        return self._open([other, tip])
