"""Decides which rules apply to a commit: the older ones that it does not supersede."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from lorepipe.guard.proposal import Proposal
from lorepipe.history.memory import Memory
from lorepipe.protocol.keys import split_ruling, values
from lorepipe.protocol.records import Declaration, RuledOut
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.values import parse_moment
from lorepipe.text import decode
from lorepipe.wire import Record, Trailer

if TYPE_CHECKING:
    from lorepipe.git.commits import Commit


class Chronology:
    """The commits of one proposal, placed in history. Each is known by its name there."""

    def __init__(self, memory: Memory | None, proposal: Proposal) -> None:
        self._memory = memory
        self._proposal = proposal

    @cached_property
    def pending(self) -> list[Record]:
        """The records of the message that the proposal is about to be committed with."""
        if not self._proposal.message:
            return []
        from lorepipe.history.text_records import read_message_records

        return read_message_records(self._proposal.message, strict=False, now=time.time())

    def read_message(self, name: str | None) -> str:
        commit = self._commits.get(name or "")
        return decode(commit.message) if commit else self._proposal.message

    def retires(self, ref: str, name: str | None) -> bool:
        """Whether a commit, or else the pending message, declares or supersedes a record."""
        own: Sequence[Record | Declaration] = self.pending
        if self._memory and (commit := self._commits.get(name or "")):
            own = self._memory.declared_by([commit.sha])
        return any(ref in (each.ref, *values(each.trailers, "Supersedes")) for each in own)

    def binds(self, record: Record, rule: Trailer, name: str | None) -> bool:
        """Whether a rule applies to a commit. All apply to one that this repository lacks."""
        if self.retires(record.ref, name):
            return False
        if not self._memory or not (commit := self._commits.get(name or "")):
            return True
        stated = _list_statements(self._memory, record, rule)
        return any(_is_older(self._memory, sha, moment, commit) for sha, moment in stated)

    def binds_ruling(self, record: Record, ruling: RuledOut, name: str | None) -> bool:
        return self.binds(record, Trailer("Ruled-out", ruling.alternative), name)

    @cached_property
    def _commits(self) -> dict[str, "Commit"]:
        """The proposal's commits, by the names that it gives them."""
        names = sorted({file.commit for file in self._proposal.files if file.commit})
        if not names or not self._memory:
            return {}
        from lorepipe.git.commits import find_commits, read_commits

        shas = find_commits(self._memory.repo, names)
        found = {each.sha: each for each in read_commits(self._memory.repo, list(shas.values()))}
        return {name: found[sha] for name, sha in shas.items()}


def _list_statements(
    memory: Memory, record: Record, rule: Trailer
) -> list[tuple[str | None, float | None]]:
    """List where and when a rule was stated, since its record may have been declared again."""
    stated: list[tuple[str | None, float | None]] = [
        (declaration.sha, declaration.time)
        for declaration in memory.declarations([record.ref])
        for value in map(mask, values(declaration.trailers, rule.key))
        if rule.value in (value, split_ruling(value)[0])
    ]
    moment = parse_moment(record.committed_at) if record.committed_at else None
    return stated or [(record.sha, moment)]


def _is_older(memory: Memory, sha: str | None, moment: float | None, commit: "Commit") -> bool:
    if sha == commit.sha:
        return False
    if sha and len(memory.held([sha, commit.sha])) == 2:
        if memory.precedes(sha, commit.sha):
            return True
        if memory.precedes(commit.sha, sha):
            return False
    return moment is None or moment < commit.time
