"""From a folder of Lore's decisions to notes, with a word on each file that gave none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from lorepipe.capture.lore import translation
from lorepipe.capture.lore.decision import Decision, UnusableError, read_decision
from lorepipe.capture.lore.folder import is_yaml, shown_name
from lorepipe.capture.lore.scopes import scopes_of
from lorepipe.capture.rejections import Fault, excerpt, reject
from lorepipe.git.commits import existing_commits, lines
from lorepipe.git.repository import Repository
from lorepipe.history.annotating import annotate
from lorepipe.history.memory import Memory
from lorepipe.printable import counted
from lorepipe.protocol.screening import shown
from lorepipe.wire import Draft, Gap, Line, Notice, Rejection, Trailer

_SAID = ("Limit", "Ruled-out", "X-Summary", "X-Why")
_PLACEHOLDER = (
    "it holds Lore's placeholder text (if you have filled it in, delete Option A and Option B)"
)
_REATTACH = "if it was amended, rebased or squashed, put its successor in commit_hash"


class Entry(NamedTuple):
    """A file that has something to say."""

    path: str
    decision: Decision
    statements: list[Trailer]


class LoreImport:
    """One run. The notes are written in one commit, so a kill leaves all of them or none."""

    def __init__(self, memory: Memory, *, dry_run: bool) -> None:
        self.drafts: list[Draft] = []
        self._memory = memory
        self._repo = memory.repo
        self._dry_run = dry_run
        self._files = 0
        self._present = 0

    def run(self, found: Iterable[str | Gap], advance: Callable[[int], None]) -> list[Line]:
        entries: list[Entry] = []
        report: list[Line] = []
        for path in found:
            self._files += isinstance(path, str)
            outcome = _read(path) if isinstance(path, str) else path
            if isinstance(outcome, Entry):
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

    def _admit(self, entries: Sequence[Entry], advance: Callable[[int], None]) -> Iterator[Line]:
        commits = existing_commits(self._repo, [entry.decision.commit_hash for entry in entries])
        lost = _unreachable(self._repo, commits.values())
        named = [commits.get(e.decision.commit_hash, e.decision.commit_hash) for e in entries]
        reachable = set(commits.values()) - lost
        held = self._imported(named, reachable)
        taken: dict[str, Entry] = {}
        for entry, commit in zip(entries, named, strict=True):
            advance(1)
            try:
                if first := taken.get(commit):
                    yield _duplicate(entry, first)
                    continue
                # Asked first, since a rebase carries the note off the commit that the file names.
                if said := held.get(translation.record_id(commit)):
                    _check_unchanged(entry, commit, said)
                    self._present += 1
                elif commit in reachable:
                    yield from self._take(entry, commit)
                else:
                    raise self._homeless(commit, exists=commit in lost)
                taken[commit] = entry
            except UnusableError as error:
                yield _rejection(entry.path, error.fault, commit)

    def _imported(self, commits: list[str], reachable: set[str]) -> dict[str, set[Trailer]]:
        """What the records of an earlier run say, by id, on whichever branch they are."""
        memory = self._memory
        if beyond := sorted(reachable - memory.held(reachable)):
            memory = memory.seen_from([*memory.tips, *beyond])
        held: dict[str, set[Trailer]] = {}
        for declared in memory.declarations(map(translation.record_id, commits)):
            said = (trailer for trailer in declared.trailers if trailer.key in _SAID)
            held.setdefault(declared.ref, set()).update(said)
        return held

    def _take(self, entry: Entry, commit: str) -> Iterator[Line]:
        """Add its draft, and say what of it was lost on the way."""
        scopes = scopes_of(self._repo, commit, entry.decision)
        trailers = [
            *entry.statements,
            Trailer("Record-Id", translation.record_id(commit)),
            Trailer("Provenance", "reconstructed"),
            *scopes.trailers,
        ]
        translation.check_record(trailers)
        self.drafts.append(Draft(trailers, [], commit))
        if unknown := entry.decision.unknown_fields:
            detail = f"left out {excerpt(', '.join(unknown))}: Lore has no such field"
            yield _notice("unknown-field", entry.path, detail)
        if scopes.is_guess:
            detail = "this partial clone lacks its sources, so it covers whole files"
            yield Gap("partial-clone", f"{shown_name(entry.path)}: {detail}")

    def _homeless(self, commit: str, *, exists: bool) -> UnusableError:
        if exists:
            detail = f"no branch or tag reaches {commit[:12]}; {_REATTACH}"
            return UnusableError("unreachable-commit", detail)
        fetch = "run git fetch --unshallow" if self._repo.is_shallow else "fetch it"
        detail = f"{commit[:12]} names no commit here; {fetch}, or {_REATTACH}"
        return UnusableError("unknown-commit", detail)


def _read(path: str) -> Entry | Line:
    if not is_yaml(path):
        return _notice("skipped", path, "skipped, since it is not a .yaml file")
    try:
        decision = read_decision(path)
    except UnusableError as error:
        return _rejection(path, error.fault)
    if translation.is_placeholder(decision):
        return _notice("placeholder", path, f"skipped, since {_PLACEHOLDER}")
    if statements := translation.statements(decision):
        return Entry(path, decision, statements)
    return _notice("skipped", path, "skipped, since it has no summary, reason or constraint")


def _unreachable(repo: Repository, commits: Iterable[str]) -> set[str]:
    """Nobody would ever be shown a note on one of these."""
    tips = ("--branches", "--remotes", "--tags", *([repo.head] if repo.head else []))
    listing = repo.run("rev-list", "--stdin", "--not", *tips, "--", stdin=lines(commits))
    return set(listing.decode().split())


def _check_unchanged(entry: Entry, commit: str, held: set[Trailer]) -> None:
    """A second text under the id would collide with the first, and both would be withheld."""
    if not held.issuperset(entry.statements):
        raise UnusableError(
            "already-imported",
            f"it differs from {translation.record_id(commit)}, which an earlier run wrote; delete"
            f" that with git notes --ref=commitlore edit {commit[:12]}, and run this again",
        )


def _duplicate(entry: Entry, first: Entry) -> Notice:
    is_same = set(entry.statements) == set(first.statements)
    relation = "says the same" if is_same else "is about the same commit, and comes first"
    return _notice("duplicate", entry.path, f"skipped, since {shown_name(first.path)} {relation}")


def _notice(reason: str, path: str, detail: str) -> Notice:
    return Notice(reason, shown(f"{shown_name(path)}: {detail}"))


def _rejection(path: str, fault: Fault, commit: str | None = None) -> Rejection:
    detail = f"{shown(shown_name(path))}: {shown(fault.detail)}"
    return reject(Draft([], [], commit), Fault(fault.reason, detail))
