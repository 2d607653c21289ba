"""Records read from text rather than from the index: a message, a log, or a strict rereading."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.log_text import (
    Contents,
    LogEntry,
    LoggedFile,
    has_shortened_names,
    read_changes,
    read_entry,
)
from lorepipe.history.memory import Identity, Memory, identity
from lorepipe.history.read import declare_message, parse_message, parse_note, read_notes
from lorepipe.protocol.fold import fold_text, undone
from lorepipe.protocol.parse import may_hold_record, read_message, read_note, subject_of
from lorepipe.protocol.records import Block, Declaration, declare
from lorepipe.protocol.values import may_revert, reverted_commits, reverted_subject
from lorepipe.text import decode
from lorepipe.wire import Gap, Record, Source

_SHORTEST_ID = 4


def read_message_records(message: str, *, strict: bool, now: float) -> list[Record]:
    """Return the records of a message that is not yet a commit."""
    subject = subject_of(message)
    blocks = read_message(message, strict=strict, any_extension=True)
    return fold_text([declare(block, subject=subject) for block in blocks], now=now)


def read_strict_records(memory: Memory, shas: Collection[str], now: float) -> list[Record]:
    """Return the records of these commits as the grammar alone reads them.

    A damaged message may still end in a block that git reads. That block is kept, with the paths
    and lifecycle of the recovered record that it is part of.
    """
    records = memory.of_commits(shas)
    recovered = {identity(record): record for record in records if "recovered" in record.flags}
    sound = [record for record in records if identity(record) not in recovered]
    known = set(map(identity, sound))
    declarations = memory.declared_by(shas)
    damaged = [d for d in declarations if identity(d) in recovered]
    remnants = _remnants(memory, damaged, recovered, now)
    unread = _unread(memory, set(shas).difference(d.sha for d in declarations), now)
    return sound + [record for record in remnants if identity(record) not in known] + unread


class _Commit(Struct):
    """What is kept of an entry. Most commits need only their place in history."""

    sha: str | None
    position: int
    time: int | None
    parents: list[str]
    author: str | None = None
    subject: str = ""
    blocks: list[tuple[Source, Block]] = []
    changes: list[LoggedFile] = []
    reverts: list[tuple[str, str | None]] = []


class LoggedText:
    """Reads records from a log's text. It folds at the end: any commit may retire any record."""

    def __init__(self, *, strict: bool) -> None:
        self.gaps: list[Gap] = []
        self.without_body: set[str] = set()
        self._strict = strict
        self._commits: dict[str, _Commit] = {}
        self._is_series = False

    def __len__(self) -> int:
        return len(self._commits)

    def add(self, entry: LogEntry) -> None:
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
            if has_shortened_names(contents.diff):
                detail = f"--stat cut short the names of files in {entry.sha[:12]}"
                self.gaps.append(Gap("shortened-paths", f"{detail}; use git log --name-status"))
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

    def _read(self, commit: _Commit, contents: Contents, entry: LogEntry) -> None:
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
        """Whether the log is reversed, going by parents, numbers, then dates."""
        for commit in self._commits.values():
            for parent in filter(None, map(self._commits.get, commit.parents)):
                return parent.position < commit.position
        times = [commit.time for commit in self._commits.values() if commit.time is not None]
        return self._is_series or sum((a < b) - (a > b) for a, b in pairwise(times)) > 0

    def _declarations(self, newest_first: Iterable[_Commit]) -> list[list[Declaration]]:
        """Return each commit's declarations, under the log's last names for paths."""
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
        """Find what `read.moved_target` does, as far as a log can show."""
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


def _unread(memory: Memory, shas: set[str], now: float) -> list[Record]:
    """Return blocks of dialect keys that the grammar reads, and that recovery found too slight."""
    declarations = []
    for commit in read_commits(memory.repo, list(shas)):
        if isinstance(blocks := parse_message(commit, strict=True), list):
            declarations += declare_message(commit, blocks, ())
    return fold_text(declarations, now=now)


def _remnants(
    memory: Memory, damaged: list[Declaration], recovered: dict[Identity, Record], now: float
) -> Iterator[Record]:
    by_text: dict[tuple[str, Source], list[Declaration]] = {}
    for declaration in damaged:
        if declaration.sha:
            by_text.setdefault((declaration.sha, declaration.source), []).append(declaration)
    commits = read_commits(memory.repo, list({sha for sha, _ in by_text}))
    by_sha = {commit.sha: commit for commit in commits}
    annotated = [sha for sha, source in by_text if source == "note"]
    notes = (read_notes(memory.repo, annotated) if annotated else None) or {}
    for (sha, source), declarations in by_text.items():
        if source == "note":
            blocks = parse_note(sha, notes.get(sha), strict=True)
        else:
            blocks = parse_message(by_sha[sha], strict=True)
        for block in blocks if isinstance(blocks, list) else ():
            origin = _origin(block, declarations)
            part = replace(origin, ref=block.ref, id=block.id, trailers=block.trailers)
            (record,) = fold_text([replace(part, recovered=False, writers=[])], now=now)
            whole = recovered[identity(origin)]
            yield replace(
                record,
                paths=whole.paths,
                lifecycle=whole.lifecycle,
                superseded_by=whole.superseded_by,
                tier=whole.tier,
                flags=[flag for flag in whole.flags if flag != "recovered"],
            )


def _origin(block: Block, declarations: list[Declaration]) -> Declaration:
    """Return the declaration that holds most of a block's values. Its keys may be translated."""
    said = {trailer.value for trailer in block.trailers}
    return max(declarations, key=lambda d: sum(trailer.value in said for trailer in d.trailers))
