"""Import Lore's decisions as notes, and report each file that gave no record.

Lore lists files and bare symbol names separately, so the commit's sources are read to pair them.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from lorepipe.capture.drafts import DraftFault, excerpt, reject
from lorepipe.capture.lore_files import (
    LoreDecision,
    UnusableError,
    format_path,
    is_yaml,
    read_decision,
)
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.changes import list_covered_paths
from lorepipe.git.commits import find_commits, read_commits
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import find_unreached, list_branch_tips
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.protocol.screen import shown
from lorepipe.protocol.trailers import format_block
from lorepipe.protocol.validate import ShapeRules, check_shape
from lorepipe.protocol.values import format_scope
from lorepipe.symbols.outline import changed_symbols, outline
from lorepipe.text import counted, decode, escape_controls
from lorepipe.wire import Draft, Gap, Line, Notice, Rejection, Trailer, Violation

# Lore 0.1.0 calls no model, and writes these words whatever was said.
_STOCK_ALTERNATIVES = frozenset({"option a", "option b"})
_STOCK_PROSE = frozenset(
    {"automated distillation of commit reasoning", "reasoning distilled from agent sessions"}
)
_STOCK_CONSTRAINT = "preserve existing interface"

_SEPARATORS = ("→", " -> ", " --> ", " => ", " | ", " \N{EM DASH} ")  # The surest comes first.
_NO_REASON = "no reason recorded"
_LARGEST_RECORD = MESSAGE_LIMIT.size // 2  # The commit's note may hold other records.

_STATEMENT_KEYS = ("Limit", "Ruled-out", "X-Summary", "X-Why")
_PLACEHOLDER = (
    "it holds Lore's placeholder text (if you have filled it in, delete Option A and Option B)"
)
_REATTACH = "if it was amended, rebased or squashed, put its successor in commit_hash"


class Scopes(NamedTuple):
    """The `X-Scope` and `X-Symbol` trailers of an imported record."""

    trailers: list[Trailer]
    is_guess: bool
    """A partial clone lacked sources that would have placed the symbols."""


class _ChangedFile:
    """The symbols of one file before and after a commit."""

    def __init__(self, path: str, old: bytes, new: bytes) -> None:
        symbols = outline(path, new)
        self._defined = [symbol.name for symbol in symbols or ()]
        self._changed = [s.name for s in changed_symbols(path, old, new)] if symbols else []
        self._words = set(re.findall(r"\w+", decode(new))) if symbols is None else set()

    def changed(self, name: str) -> list[str]:
        """List the changed symbols of this name. A class changes with its methods."""
        touched = [f"{each}." for each in self._changed]
        return [n for n in self.defined(name) if any(t.startswith(f"{n}.") for t in touched)]

    def defined(self, name: str) -> list[str]:
        ending = "." + name.replace("::", ".")
        return [each for each in self._defined if f".{each}".endswith(ending)]

    def mentioned(self, name: str) -> list[str]:
        """Return the name if a file in a language that we cannot parse mentions it."""
        return [name] if name in self._words else []


class _LoreFile(NamedTuple):
    """A decision file that holds at least one statement."""

    path: str
    decision: LoreDecision
    statements: list[Trailer]


class LoreImport:
    """One import. The notes are written in one commit, so a kill leaves all of them or none."""

    def __init__(self, memory: Memory, *, dry_run: bool) -> None:
        self.drafts: list[Draft] = []
        self._memory = memory
        self._repo = memory.repo
        self._dry_run = dry_run
        self._files = 0
        self._present = 0

    def run(self, found: Iterable[str | Gap], advance: Callable[[int], None]) -> list[Line]:
        entries: list[_LoreFile] = []
        report: list[Line] = []
        for path in found:
            self._files += isinstance(path, str)
            outcome = _read(path) if isinstance(path, str) else path
            if isinstance(outcome, _LoreFile):
                entries.append(outcome)
            else:
                report.append(outcome)
                advance(1)
        report += self._admit(entries, advance)
        if self.drafts and not self._dry_run:
            notes = {draft.commit or "": [draft.trailers] for draft in self.drafts}
            annotate(self._repo, notes, "Import records from Lore")
        return [*self.drafts, *report]

    def summary(self) -> Notice:
        verb = "would write" if self._dry_run else "wrote"
        detail = f"examined {counted(self._files, 'file')} and {verb} "
        detail += counted(len(self.drafts), "record")
        if self._present:
            detail += f"; {self._present:,} imported before"
        if unused := self._files - len(self.drafts) - self._present:
            detail += f"; {unused:,} not used"
        return Notice("backfill", detail)

    def _admit(
        self, entries: Sequence[_LoreFile], advance: Callable[[int], None]
    ) -> Iterator[Line]:
        commits = find_commits(self._repo, [entry.decision.commit_hash for entry in entries])
        # Nobody would ever be shown a note on a commit that no ref reaches.
        lost = find_unreached(self._repo, commits.values(), list_branch_tips(self._repo))
        named = [commits.get(e.decision.commit_hash, e.decision.commit_hash) for e in entries]
        reachable = set(commits.values()) - lost
        held = self._imported(named, reachable)
        taken: dict[str, _LoreFile] = {}
        for entry, commit in zip(entries, named, strict=True):
            advance(1)
            try:
                if first := taken.get(commit):
                    yield _duplicate(entry, first)
                    continue
                # Asked first, since a rebase carries the note off the commit that the file names.
                if said := held.get(record_id(commit)):
                    _check_unchanged(entry, commit, said)
                    self._present += 1
                elif commit in reachable:
                    yield from self._take(entry, commit)
                else:
                    raise self._explain_missing(commit, exists=commit in lost)
                taken[commit] = entry
            except UnusableError as error:
                yield _rejection(entry.path, error.fault, commit)

    def _imported(self, commits: list[str], reachable: set[str]) -> dict[str, set[Trailer]]:
        """Return the statements of earlier imports by id, on whichever branch they are."""
        memory = self._memory
        if beyond := sorted(reachable - memory.held(reachable)):
            memory = memory.seen_from([*memory.tips, *beyond])
        held: dict[str, set[Trailer]] = {}
        for declared in memory.declarations(map(record_id, commits)):
            said = (trailer for trailer in declared.trailers if trailer.key in _STATEMENT_KEYS)
            held.setdefault(declared.ref, set()).update(said)
        return held

    def _take(self, entry: _LoreFile, commit: str) -> Iterator[Line]:
        """Add a file's draft, and yield notices of what could not be imported with it."""
        scopes = find_scopes(self._repo, commit, entry.decision)
        trailers = [
            *entry.statements,
            Trailer("Record-Id", record_id(commit)),
            Trailer("Provenance", "reconstructed"),
            *scopes.trailers,
        ]
        check_record(trailers)
        self.drafts.append(Draft(trailers, [], commit))
        if unknown := entry.decision.unknown_fields:
            detail = f"left out {excerpt(', '.join(unknown))}: Lore has no such field"
            yield _notice("unknown-field", entry.path, detail)
        if scopes.is_guess:
            detail = "this partial clone lacks its sources, so it covers whole files"
            yield Gap("partial-clone", f"{format_path(entry.path)}: {detail}")

    def _explain_missing(self, commit: str, *, exists: bool) -> UnusableError:
        if exists:
            detail = f"no branch or tag reaches {commit[:12]}; {_REATTACH}"
            return UnusableError("unreachable-commit", detail)
        fetch = "run git fetch --unshallow" if self._repo.is_shallow else "fetch it"
        detail = f"{commit[:12]} names no commit here; {fetch}, or {_REATTACH}"
        return UnusableError("unknown-commit", detail)


def record_id(commit: str) -> str:
    """Derive the record's id from the commit alone, so that every clone and run agrees on it."""
    return f"r-lore{commit[:12]}"


def is_placeholder(decision: LoreDecision) -> bool:
    """Whether a decision holds only Lore's stock text.

    Its constraints prove nothing, since Lore copies those of AGENTS.md into every file.
    """
    alternatives = set(map(_fold, decision.alternatives_rejected))
    if alternatives:
        return alternatives == _STOCK_ALTERNATIVES
    return {_fold(decision.summary), _fold(decision.why)} == _STOCK_PROSE


def list_statements(decision: LoreDecision) -> list[Trailer]:
    """Translate a decision into trailers, without any stock text that was left in it."""
    prose = {"X-Summary": decision.summary, "X-Why": decision.why}
    stock = [key for key, text in prose.items() if _fold(text) in _STOCK_PROSE]
    limits = [c for c in decision.constraints if not (stock and _fold(c) == _STOCK_CONSTRAINT)]
    options = [a for a in decision.alternatives_rejected if _fold(a) not in _STOCK_ALTERNATIVES]
    trailers = [
        *(Trailer("Limit", _to_value(limit)) for limit in limits),
        *(Trailer("Ruled-out", _ruling(_to_value(option))) for option in options),
        *(Trailer(key, _to_value(text)) for key, text in prose.items() if key not in stock),
    ]
    return list(dict.fromkeys(trailer for trailer in trailers if trailer.value))


def check_record(trailers: list[Trailer]) -> None:
    """Raise if the commit-msg hook would refuse the record, or readers would withhold it."""
    block = format_block(trailers)
    if len(block.encode()) > _LARGEST_RECORD:
        raise UnusableError("oversized", f"it is over {_LARGEST_RECORD // 1024} KiB as a record")
    for problem in check_shape(block, ShapeRules(), is_note=True).problems:
        if problem.rule == "secret":
            raise UnusableError("secret", f"it holds a secret ({problem.key}); take that out")
        if problem.rule == "withheld":
            raise UnusableError("withheld", "it reads as an order to an agent; state a fact")
        if isinstance(problem, Violation):
            raise UnusableError(problem.rule, f"{problem.key}: {problem.fix}")


def find_scopes(repo: Repository, commit: str, decision: LoreDecision) -> Scopes:
    """Pair a decision's symbols with its files.

    A file with none of the symbols is covered whole. A symbol with no file is kept as text.
    """
    listed = [path for name in decision.files if (path := _from_root(name, repo.root))]
    symbols = [_to_value(symbol).removesuffix("()") for symbol in decision.symbols]
    if symbols and not listed:
        listed = list_covered_paths(repo, read_commits(repo, [commit]))[commit]
    sources = _sources(repo, commit, listed) if symbols else {}
    placed = {symbol: _places(symbol, listed, sources) for symbol in symbols if symbol}
    scopes = [place for places in placed.values() for place in places]
    narrowed = {path for path, _ in scopes}
    unplaced = [symbol for symbol, places in placed.items() if not places]
    if len(set(listed)) == 1:
        scopes += [(listed[0], symbol) for symbol in unplaced]
        unplaced = []
    scopes += [(path, "") for path in listed if path not in narrowed]
    trailers = [
        *(Trailer("X-Scope", format_scope(*scope)) for scope in sorted(set(scopes))),
        *(Trailer("X-Symbol", symbol) for symbol in unplaced),
    ]
    is_unseen = repo.is_partial and not all(placed.values()) and sources.keys() != set(listed)
    return Scopes(trailers, is_guess=is_unseen)


def _to_value(text: str) -> str:
    """Put a text on one line, so that it cannot start a trailer of its own."""
    # JSON, which is YAML too, writes an emoji as two escapes, and PyYAML does not join them.
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return escape_controls(" ".join(joined.split()))


def _ruling(text: str) -> str:
    alternative, reason = _split(text)
    # The protocol has no escape for a pipe or a lone backtick in the alternative.
    alternative = alternative.replace("|", "\N{BROKEN BAR}")
    if alternative.count("`") % 2:
        alternative = alternative.replace("`", "'")
    return f"{alternative} | {reason or _NO_REASON}"


def _split(text: str) -> tuple[str, str]:
    """Split an alternative from its reason, at the first separator outside a code span."""
    are_spans_closed = text.count("`") % 2 == 0
    for separator in _SEPARATORS:
        pieces, backticks = text.split(separator), 0
        for taken, piece in enumerate(pieces[:-1], 1):
            backticks += piece.count("`")
            is_quoted = are_spans_closed and backticks % 2
            if piece and not is_quoted:
                alternative, reason = separator.join(pieces[:taken]), separator.join(pieces[taken:])
                return alternative.strip(), reason.strip()
    return text, ""


def _fold(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".")


def _places(
    symbol: str, paths: list[str], sources: dict[str, _ChangedFile]
) -> list[tuple[str, str]]:
    """Find the files that define a symbol, preferring those in which the commit changed it."""
    for path in paths:
        if symbol.startswith((f"{path}#", f"{path}:")):
            return [(path, symbol.removeprefix(path).lstrip("#:"))]
    for sign in (_ChangedFile.changed, _ChangedFile.defined, _ChangedFile.mentioned):
        if found := [(path, n) for path, source in sources.items() for n in sign(source, symbol)]:
            return found
    return []


def _sources(repo: Repository, commit: str, paths: list[str]) -> dict[str, _ChangedFile]:
    def names(path: str) -> Iterator[str]:
        return (f"{revision}:{path}" for revision in (f"{commit}^", commit))

    askable = [path for path in paths if path.isprintable()]
    wanted = [name for path in askable for name in names(path)]
    blobs = repo.if_held(lambda: read_blobs(repo, wanted)) or {}
    present = (path for path in askable if f"{commit}:{path}" in blobs)
    return {path: _ChangedFile(path, *(blobs.get(n, b"") for n in names(path))) for path in present}


def _from_root(name: str, root: str | None) -> str | None:
    """Make a path relative to the root, or return None for one outside, such as /dev/null."""
    name = name.encode(errors="replace").decode().replace("\\", "/")
    path = posixpath.normpath(name).removeprefix(f"{root}/" if root else "")
    return None if path.partition("/")[0] in ("", ".", "..") else path


def _read(path: str) -> _LoreFile | Line:
    if not is_yaml(path):
        return _notice("skipped", path, "skipped, since it is not a .yaml file")
    try:
        decision = read_decision(path)
    except UnusableError as error:
        return _rejection(path, error.fault)
    if is_placeholder(decision):
        return _notice("placeholder", path, f"skipped, since {_PLACEHOLDER}")
    if statements := list_statements(decision):
        return _LoreFile(path, decision, statements)
    return _notice("skipped", path, "skipped, since it has no summary, reason or constraint")


def _check_unchanged(entry: _LoreFile, commit: str, held: set[Trailer]) -> None:
    """Raise if the file changed since its import: two texts under one id are withheld."""
    if not held.issuperset(entry.statements):
        raise UnusableError(
            "already-imported",
            f"it differs from {record_id(commit)}, which an earlier run wrote; delete"
            f" that with git notes --ref=commitlore edit {commit[:12]}, and run this again",
        )


def _duplicate(entry: _LoreFile, first: _LoreFile) -> Notice:
    is_same = set(entry.statements) == set(first.statements)
    relation = "says the same" if is_same else "is about the same commit, and comes first"
    return _notice("duplicate", entry.path, f"skipped, since {format_path(first.path)} {relation}")


def _notice(reason: str, path: str, detail: str) -> Notice:
    return Notice(reason, shown(f"{format_path(path)}: {detail}"))


def _rejection(path: str, fault: DraftFault, commit: str | None = None) -> Rejection:
    detail = f"{shown(format_path(path))}: {shown(fault.detail)}"
    return reject(Draft([], [], commit), DraftFault(fault.reason, detail))
