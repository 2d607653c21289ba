"""The records that a log's text holds, for commits that no repository here can vouch for."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import pairwise

from msgspec import Struct

from lorepipe.decoding import decode
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.log_text.changes import Change, read_changes
from lorepipe.git.log_text.contents import Contents, read_entry
from lorepipe.git.log_text.entries import Entry
from lorepipe.protocol.block import Block
from lorepipe.protocol.declaration import Declaration, declare
from lorepipe.protocol.lifecycle import fold_text, undone
from lorepipe.protocol.messages import may_hold_record, read_message, read_note, subject_of
from lorepipe.protocol.reverts import may_revert, reverted_commits, reverted_subject
from lorepipe.wire import Gap, Record, Source

_SHORTEST_ID = 4


def message_records(message: str, *, strict: bool, now: float) -> list[Record]:
    """The records of a message that is not yet a commit."""
    subject = subject_of(message)
    blocks = read_message(message, strict=strict)
    return fold_text([declare(block, subject=subject) for block in blocks], now=now)


class _Commit(Struct):
    """What is kept of an entry. Most commits need only their place in history."""

    sha: str | None
    position: int
    time: int | None
    parents: list[str]
    author: str | None = None
    subject: str = ""
    blocks: list[tuple[Source, Block]] = []
    changes: list[Change] = []
    reverts: list[tuple[str, str | None]] = []


class LoggedText:
    """Gathers entries, and folds them at the end, since any commit may retire any record."""

    def __init__(self, *, strict: bool) -> None:
        self.gaps: list[Gap] = []
        self.without_body: set[str] = set()
        self._strict = strict
        self._commits: dict[str, _Commit] = {}
        self._is_series = False

    def __len__(self) -> int:
        return len(self._commits)

    def add(self, entry: Entry) -> None:
        contents = read_entry(entry)
        if contents.message is None:
            self.without_body.add(entry.sha)
            return
        self._is_series |= contents.number is not None
        if contents.number == 0:
            return
        # `format-patch --zero-commit` gives every commit the same id.
        sha = entry.sha if entry.sha.strip("0") else None
        key = sha or f"#{len(self)}"
        # A merge comes once a parent with `-m`, and a commit once a visit with `-g`.
        if (commit := self._commits.get(key)) is None:
            commit = self._commits[key] = _Commit(sha, len(self), contents.time, contents.parents)
            self._read(commit, contents, entry)
        if commit.blocks:
            commit.changes += read_changes(contents.diff)
        elif contents.diff:
            commit.changes += (c for c in read_changes(contents.diff) if c.renamed_from)

    def records(self, now: float) -> list[Record]:
        commits = list(self._commits.values())
        step = -1 if self._is_oldest_first() else 1
        declared = self._declarations(commits[::step])[::step]
        ancestors = cache(self._ancestors)
        has_parents = any(commit.parents for commit in commits)

        def precedes(older: str, newer: str) -> bool:
            if has_parents:
                return older in ancestors(newer)
            old, new = self._commits[older], self._commits[newer]
            return (old.time or 0, -old.position * step) < (new.time or 0, -new.position * step)

        declarations = [declaration for group in declared for declaration in group]
        return fold_text(declarations, now=now, precedes=precedes, reverted=self._reverted())

    def _read(self, commit: _Commit, contents: Contents, entry: Entry) -> None:
        message = self._within_limit(contents.message or b"", f"the message of {entry.sha[:12]}")
        note = self._within_limit(contents.note, f"the note on {entry.sha[:12]}")
        if entry.clipped and message:
            detail = f"the entry for {entry.sha[:12]} is too long to read to its end"
            self.gaps.append(Gap("oversized", f"{detail}; run this inside its repository"))
        if may_hold_record(message):
            blocks = read_message(decode(message), strict=self._strict)
            commit.blocks += (("commit", block) for block in blocks)
        if note:
            blocks = read_note(decode(note), strict=self._strict)
            commit.blocks += (("note", block) for block in blocks)
        if commit.blocks or may_revert(message):
            commit.author, commit.subject = contents.author, subject_of(decode(message))
        if may_revert(message):
            commit.reverts = reverted_commits(decode(message))

    def _within_limit(self, text: bytes, name: str) -> bytes:
        if len(text) <= MESSAGE_LIMIT.size:
            return text
        self.gaps.append(Gap("oversized", f"{name} is over {MESSAGE_LIMIT}, and was skipped"))
        return b""

    def _is_oldest_first(self) -> bool:
        """As with `--reverse`. Parents tell best, then a series' numbers, then most dates."""
        for commit in self._commits.values():
            for parent in filter(None, map(self._commits.get, commit.parents)):
                return parent.position < commit.position
        times = [commit.time for commit in self._commits.values() if commit.time is not None]
        return self._is_series or sum((a < b) - (a > b) for a, b in pairwise(times)) > 0

    def _declarations(self, newest_first: Iterable[_Commit]) -> list[list[Declaration]]:
        """Each commit's declarations, with its paths under the last names that the log shows."""
        last_name: dict[str, str] = {}
        declared = []
        for commit in newest_first:
            paths = sorted({last_name.get(path, path) for path, _ in commit.changes})
            last_name |= {old: last_name.get(new, new) for new, old in commit.changes if old}
            declared.append([_declare(commit, *block, paths) for block in commit.blocks])
        return declared

    def _ancestors(self, sha: str) -> set[str]:
        found: set[str] = set()
        unvisited = [sha]
        while unvisited:
            if commit := self._commits.get(unvisited.pop()):
                unvisited += set(commit.parents) - found
                found.update(commit.parents)
        return found

    @cached_property
    def _by_subject(self) -> dict[str, list[_Commit]]:
        by_subject = defaultdict(list)
        for commit in self._commits.values():
            by_subject[commit.subject].append(commit)
        return by_subject

    def _moved_target(self, revert: _Commit) -> set[str]:
        """As `moved_reverts` finds it, as far as a log can show."""
        subject = reverted_subject(revert.subject)
        namesakes = self._by_subject.get(subject, []) if subject else []
        if len(namesakes) != 1 or (namesakes[0].time or 0) > (revert.time or 0):
            return set()
        done, undone = ({path for path, _ in c.changes} for c in (namesakes[0], revert))
        return {namesakes[0].sha} if namesakes[0].sha and undone <= done else set()

    def _reverted(self) -> frozenset[str]:
        by_prefix = defaultdict(list)
        for sha in self._commits:
            by_prefix[sha[:_SHORTEST_ID]].append(sha)

        def named(name: str) -> set[str]:
            # Either the log or the revert's message may abbreviate.
            near = by_prefix[name[:_SHORTEST_ID]]
            found = {sha for sha in near if sha.startswith(name) or name.startswith(sha)}
            return found if len(found) == 1 else set()

        reverts = defaultdict(list)
        for sha, commit in self._commits.items():
            for name, kept_parent in commit.reverts:
                targets = named(name) or (set() if kept_parent else self._moved_target(commit))
                for kept in named(kept_parent) if kept_parent and targets else ():
                    targets |= self._ancestors(*targets) - self._ancestors(kept) - {kept}
                for target in targets:
                    reverts[target].append(sha)
        return frozenset(undone(reverts))


def _declare(commit: _Commit, source: Source, block: Block, paths: list[str]) -> Declaration:
    return declare(
        block,
        sha=commit.sha,
        author=commit.author,
        time=commit.time,
        subject=commit.subject,
        source=source,
        paths=paths,
    )
