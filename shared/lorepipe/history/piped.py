"""Reading a piped `git log` as records.

A log has no notes, often no paths, and may be forged. So where the repository holds its commits,
they only select records from the index. The text is read for the rest.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from lorepipe.errors import LorepipeError
from lorepipe.git.commits import find_commits, read_commits
from lorepipe.git.log_text import (
    FULL_ID_LENGTHS,
    LogEntry,
)
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_parents
from lorepipe.history.memory import Identity, Memory, identity
from lorepipe.wire import Gap, Record

if TYPE_CHECKING:
    from lorepipe.history.text_records import LoggedText


class PipedLog:
    """Reads one log. `open_memory` is called at the first commit that `repo` holds, if any."""

    def __init__(
        self,
        repo: Repository | None,
        open_memory: Callable[[Repository], Memory],
        *,
        strict: bool,
        now: float,
    ) -> None:
        self._repo, self._open_memory, self._strict, self._now = repo, open_memory, strict, now
        self._memory: Memory | None = None
        self._selected: set[str] = set()
        self._unreached: set[str] = set()
        self._waiting: list[str] = []
        self._served: set[Identity] = set()
        self._text: LoggedText | None = None

    @property
    def commit_count(self) -> int:
        return len(self._selected) + len(self._text or ())

    @property
    def record_count(self) -> int:
        return len(self._served)

    def read(self, batches: Iterable[list[LogEntry]]) -> Iterator[Sequence[Record | Gap]]:
        """Yield lines to write, as soon as no later part of the log can change them."""
        for batch in batches:
            yield self._once(self._take(batch))
        if self._memory and self._waiting:
            view = self._memory.seen_from(_tips(self._memory.repo, self._unreached))
            yield self._once(self._select(view, self._waiting))
            yield view.gaps
        if self._text is not None:
            yield self._text.gaps + self._missing_bodies(self._text.without_body)
            yield self._once(self._text.records(self._now))

    def _take(self, batch: list[LogEntry]) -> list[Record]:
        held = self._memory.held([entry.sha for entry in batch]) if self._memory else set()
        found = self._find([entry for entry in batch if entry.sha not in held])
        if found and self._repo:
            self._memory = self._memory or self._open_memory(self._repo)
            held |= self._memory.held(found.values())
        ready: list[str] = []
        for entry in batch:
            sha = entry.sha if entry.sha in held else found.get(entry.sha)
            if sha is None:
                self._add_text(entry)
            elif sha not in self._selected:
                self._selected.add(sha)
                if sha not in held:
                    self._unreached.add(sha)
                # Another branch may retire HEAD's records, so from here on all wait for its tips.
                (self._waiting if self._unreached else ready).append(sha)
        return self._select(self._memory, ready) if self._memory and ready else []

    def _add_text(self, entry: LogEntry) -> None:
        if self._text is None:
            # The usual log is the repository's own, and needs no parser.
            from lorepipe.history.text_records import LoggedText

            self._text = LoggedText(strict=self._strict)
        self._text.add(entry)

    def _find(self, entries: list[LogEntry]) -> dict[str, str]:
        """Return the full id of each entry that is a commit of the repository."""
        if not self._repo:
            return {}
        found = find_commits(self._repo, [entry.sha for entry in entries])
        short = [e for e in entries if e.sha in found and len(e.sha) not in FULL_ID_LENGTHS]
        for namesake in _namesakes(self._repo, [entry for entry in short if entry.text], found):
            found.pop(namesake, None)
        return found

    def _select(self, memory: Memory, shas: list[str]) -> list[Record]:
        position: dict[str | None, int] = {sha: number for number, sha in enumerate(shas)}
        if self._strict:
            from lorepipe.history.text_records import read_strict_records

            records = read_strict_records(memory, set(shas), self._now)
        else:
            records = memory.of_commits(shas)
        return sorted(records, key=lambda record: position.get(record.sha, -1))

    def _once(self, records: list[Record]) -> list[Record]:
        fresh = []
        for record in records:
            if (key := identity(record)) not in self._served:
                self._served.add(key)
                fresh.append(record)
        return fresh

    def _missing_bodies(self, missing: set[str]) -> list[Gap]:
        if not missing:
            return []
        remedy = "pipe plain git log, or run this inside the log's repository without --no-repo"
        if not self.commit_count:
            raise LorepipeError(f"this log holds no message bodies, as with --oneline; {remedy}")
        detail = f"the log has no message body for {len(missing)} commit(s) that are not here"
        return [Gap("no-bodies", f"{detail}; {remedy}")]


def _tips(repo: Repository, unreached: set[str]) -> list[str]:
    """Return HEAD, and the fewest other commits that reach all of `unreached`."""
    head = [repo.head] if repo.head else []
    parents = set().union(*list_parents(repo, unreached, head).values())
    return head + sorted(unreached - parents)


def _namesakes(repo: Repository, entries: list[LogEntry], found: dict[str, str]) -> Iterator[str]:
    """Yield abbreviated ids from another repository that happen to fit a commit of this one."""
    commits = {c.sha: c for c in read_commits(repo, [found[entry.sha] for entry in entries])}
    for entry in entries:
        subject = commits[found[entry.sha]].message.lstrip().partition(b"\n")[0]
        # The log may have another encoding, and its tabs expanded.
        if not all(word in entry.text for word in subject.split() if word.isalnum()):
            yield entry.sha
