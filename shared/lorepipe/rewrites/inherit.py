"""Folding the records of several commits so that one other commit can hold them all.

A copy is read strictly and is never reverted, and must gain no power from either fact.
"""

import time
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.git.commits import find_commits
from lorepipe.git.repository import Repository
from lorepipe.history.read import CommitSet
from lorepipe.protocol import fold
from lorepipe.protocol.keys import REFERENCE_KEYS, values
from lorepipe.protocol.records import Declaration, derive_id
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.protocol.secrets import find_secrets, mask
from lorepipe.protocol.values import format_scope
from lorepipe.rewrites.scopes import RenameTrail, Scope, fit_scopes
from lorepipe.text import counted
from lorepipe.wire import Gap, Notice, Record, Trailer

_DAY = 24 * 60 * 60
_REPLACED_KEYS = ("Provenance", "X-Scope")


class CarriedRecord(Struct):
    """One record on its way to another commit, with its declarations folded in."""

    declarations: list[Declaration]
    content: list[Trailer]
    """Its trailers, less its provenance and scope."""
    scopes: list[Scope]
    decided_by: str | None = None
    """Its author, if the commit that it goes to is someone else's."""

    @property
    def latest(self) -> Declaration:
        return self.declarations[-1]

    @property
    def ref(self) -> str:
        return self.latest.ref

    @property
    def name(self) -> str:
        """The record's ref and commit, screened for use in a message."""
        return f"{shown(self.ref)} of {(self.latest.sha or '')[:12]}"

    @property
    def paths(self) -> set[str]:
        return {path for path, _ in self.scopes}

    @property
    def marks(self) -> list[Trailer]:
        """The trailers that a copy gains: its origin, which makes it a claim, and its scope."""
        scopes = (Trailer("X-Scope", format_scope(*scope)) for scope in self.scopes)
        return [Trailer("Provenance", f"inherited {self.latest.sha}"), *scopes]

    @property
    def trailers(self) -> list[Trailer]:
        credit = [Trailer("X-Decided-By", self.decided_by)] if self.decided_by else []
        return [*self.content, *credit, *self.marks]

    def record(self, sha: str | None) -> Record:
        """Return the record as commit `sha` would declare it, apart from other history."""
        return Record(
            id=self.latest.id,
            ref=self.ref,
            sha=sha,
            subject=self.latest.subject,
            source="note" if sha else "commit",
            trailers=self.trailers,
            paths=sorted(self.paths),
        )


class Inheritance(Struct):
    """The records that some commits pass on, and the reverted ones that they may not."""

    sources: CommitSet
    records: list[CarriedRecord] = []
    reverted: list[CarriedRecord] = []
    notices: list[Notice | Gap] = []
    """One for each record that is not carried as it was written."""


def inherit(
    repo: Repository,
    shas: Sequence[str],
    *,
    onto: str | None = None,
    exclude: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Inheritance:
    """Collect the records that these commits pass on, or `only` some, less those in `exclude`.

    `onto` is the commit that the result will follow, whose renames count too.
    """
    sources = CommitSet(repo, shas)
    found = Inheritance(sources)
    records = [r for r in fold_records(sources, onto) if only is None or r.ref in only]
    for ref in sorted(set(exclude) - {record.ref for record in records}):
        detail = f"no record of these commits is named {shown(ref)}, so it excludes nothing"
        found.notices.append(Notice("unknown-record", detail))
    for record in records:
        if record.ref in exclude:
            found.notices.append(Notice("excluded", f"{record.name} is left out, as asked"))
        elif fold.collide(record.declarations):
            detail = f"{record.name} is left out: one commit says two things under that id"
            found.notices.append(Gap("collision", f"{detail}; fix it, then run this again"))
        elif record.latest.sha in sources.reverted:
            found.reverted.append(record)
        else:
            found.records.append(record)
    _limit_powers(found, onto)
    found.notices += _widen([*found.records, *found.reverted])
    found.notices += _screen([*found.records, *found.reverted])
    found.notices += {gap.detail: gap for gap in sources.gaps}.values()
    return found


def fold_records(sources: CommitSet, onto: str | None = None) -> list[CarriedRecord]:
    """Fold the sources' declarations into records: by id in order, then those with none.

    Equal words without an id become one record, which covers the paths of each.
    """
    trail = RenameTrail.through(sources, onto)
    groups: dict[str, list[Declaration]] = {}
    for declaration in sources.declarations:
        groups.setdefault(declaration.ref, []).append(declaration)
    records = []
    for group in groups.values():
        kept = _select_counted(group, sources.reverted)
        content = [t for t in fold.resolve(kept) if is_carried(t)]
        records.append(CarriedRecord(kept, content, trail.follow_scopes(kept)))
    return sorted(records, key=lambda record: record.latest.id is None)


def select_for_writing(
    found: Inheritance, quoted: Collection[str]
) -> tuple[list[CarriedRecord], list[Notice]]:
    """Choose the records to write: a reverted one only if `quoted` or referred to."""
    records, notices = list(found.records), []
    needed = {*quoted, *(t.value for h in records for t in h.content if t.key in REFERENCE_KEYS)}
    for record in reversed(found.reverted):
        if record.ref in needed:
            records.append(record)
            needed.update(values(record.content, "Follows"))
        fate = "kept as retired" if record.ref in needed else "left out"
        notices.append(Notice("reverted", f"{record.name} was reverted, so it is {fate}"))
    return records, notices


def make_successor(record: CarriedRecord, content: list[Trailer]) -> CarriedRecord:
    """Return a record that supersedes this one, for a note whose message holds the id."""
    content = [*content, Trailer("Supersedes", record.ref)]
    return CarriedRecord(
        [replace(record.latest, id=None, ref=derive_id(content))], content, record.scopes
    )


def find_unstated_reverts(sources: CommitSet, message: str) -> Iterator[Notice]:
    """Yield a notice for each revert of an earlier record that `message` omits."""
    names = [name for name in sources.reverted if name not in sources]
    unsaid = [name for name in names if f"everts commit {name[:7]}" not in message]
    if shas := list(find_commits(sources.repo, unsaid).values()):
        for sha in dict.fromkeys(d.sha for d in CommitSet(sources.repo, shas).declarations):
            detail = "records that these commits revert will count as current, unless the message"
            yield Notice("revert-lost", f"{detail} has the line: This reverts commit {sha}.")


def is_carried(trailer: Trailer) -> bool:
    """Whether a copy keeps this trailer. A sign-off or review id is true of one commit only."""
    key = trailer.key.lower()
    is_the_commits = (key.endswith("-by") and not key.startswith("x-")) or key == "change-id"
    return trailer.key not in _REPLACED_KEYS and not is_the_commits


def _limit_powers(found: Inheritance, onto: str | None) -> None:
    """Disarm the recovered records, and give the reverted ones an expiry in the past."""
    recovered = [record for record in found.records if record.latest.recovered]
    refs = {record.ref for record in (*recovered, *found.reverted) if record.latest.id}
    refs.update(ref for record in recovered for ref in values(record.content, "Supersedes"))
    elsewhere = _find_declared_elsewhere(found.sources, refs, onto)
    strict = {d.ref for d in (*elsewhere, *found.sources.declarations) if not d.recovered}
    for record in recovered:
        _disarm(found, record, strict)
    # To expire a reverted update would retire the record that it updated.
    updated = {declared.ref for declared in elsewhere}
    found.reverted = [record for record in found.reverted if record.ref not in updated]
    for record in found.reverted:
        _expire(record, found.sources.reverted[record.latest.sha or ""].time)


def _disarm(found: Inheritance, record: CarriedRecord, strict: Collection[str]) -> None:
    """Keep a recovered record's copy from updating or retiring a strict record."""
    if record.latest.id in strict:
        found.records.remove(record)
        detail = f"{record.name} is left out: git cannot read it, so it never updated that id"
        found.notices.append(Notice("recovered", detail))
        return
    for ref in dict.fromkeys(values(record.content, "Supersedes")):
        if ref in strict:
            record.content.remove(Trailer("Supersedes", ref))
            record.content.append(Trailer("Follows", ref))
            detail = f"git cannot read {record.name}, so it never retired {shown(ref)}"
            found.notices.append(
                Notice("recovered", f"{detail}; its copy only follows that record")
            )


def _expire(record: CarriedRecord, reverted_at: int) -> None:
    last_day = time.gmtime(min(reverted_at, time.time()) - _DAY)
    record.content = [t for t in record.content if t.key not in ("Expires", "Supersedes")]
    record.content.append(Trailer("Expires", time.strftime("%Y-%m-%d", last_day)))


def _find_declared_elsewhere(
    sources: CommitSet, refs: set[str], onto: str | None
) -> list[Declaration]:
    parents = (p for commit in sources.commits for p in commit.parents if p not in sources)
    tips = list(dict.fromkeys([*parents, *([onto] if onto else [])])) if refs else []
    if not tips:
        return []
    from lorepipe.history.memory import Memory

    declarations = Memory.open(sources.repo, tips=tips, mine=False).declarations(refs)
    return [declared for declared in declarations if (declared.sha or "") not in sources]


def _select_counted(group: list[Declaration], reverted: Collection[str]) -> list[Declaration]:
    """Keep the declarations that readers count, judging those without an id by commit."""
    unreverted = [d for d in group if d.sha not in reverted] or group
    strict = {None if d.id else d.sha for d in unreverted if not d.recovered}
    return [d for d in unreverted if not d.recovered or (None if d.id else d.sha) not in strict]


def _widen(records: Sequence[CarriedRecord]) -> Iterator[Notice]:
    """Give folders in place of files to the records whose paths would not fit in a note."""
    for record, scopes in zip(records, fit_scopes([each.scopes for each in records]), strict=True):
        if scopes != record.scopes:
            files = counted(len(record.scopes), "file")
            record.scopes = list(scopes)
            yield Notice(
                "widened", f"{record.name} covers {files}, so its copy covers their folders"
            )


def _screen(records: Sequence[CarriedRecord]) -> Iterator[Notice]:
    """Mask secrets, and widen any scope whose file name would get the record withheld."""
    names = ";\n".join({path for record in records for path in record.paths})
    if screen_text(names) != names:
        for record in records:
            record.scopes = [(_safe_container(path), symbol) for path, symbol in record.scopes]
    if find_secrets("\n".join(_as_line(t) for record in records for t in record.content)):
        for record in records:
            masked = [Trailer(t.key, mask(_as_line(t)).partition(": ")[2]) for t in record.content]
            if masked != record.content:
                record.content = masked
                yield Notice(
                    "secret", f"{record.name} holds a secret, masked in the copy; revoke it"
                )


def _safe_container(path: str) -> str:
    while screen_text(path) != path:
        path = path.rpartition("/")[0]
    return path


def _as_line(trailer: Trailer) -> str:
    return f"{trailer.key}: {trailer.value}"
