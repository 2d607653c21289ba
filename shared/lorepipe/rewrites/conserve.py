"""Checking that a rewrite kept every record, and kept it for the right paths."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.git.repository import Repository
from lorepipe.history.read import CommitSet
from lorepipe.protocol.keys import is_ours
from lorepipe.protocol.records import substance
from lorepipe.protocol.screen import screen_problem
from lorepipe.protocol.values import with_folders
from lorepipe.rewrites.inherit import CarriedRecord, fold_records
from lorepipe.wire import Caution, Gap, Problem, Trailer, Violation

_PATHS_SHOWN = 5


class Conserved(NamedTuple):
    """The outcome of comparing two sides of a rewrite, and how many records were compared."""

    problems: list[Problem]
    gaps: list[Gap]
    records: int


def find_lost(
    repo: Repository, old_shas: Sequence[str], new_shas: Sequence[str]
) -> list[CarriedRecord]:
    """Return the old commits' records that no new commit declares in its message or note.

    A record that keeps its id may change its text. One that was reverted is no loss.
    """
    pairs = _pair_up(CommitSet(repo, old_shas), CommitSet(repo, new_shas))
    return [before for before, after in pairs if after is None]


def check(repo: Repository, old_shas: Sequence[str], new_shas: Sequence[str]) -> Conserved:
    """Report each record that is gone, or gone from a file that the new commits still change."""
    old, new = CommitSet(repo, old_shas), CommitSet(repo, new_shas)
    pairs = list(_pair_up(old, new))
    changed = {path for paths in new.paths.values() for path in paths} if pairs else set()
    # One diff of the whole rewrite may see a rename where its commits, one by one, show none.
    unmoved = {record.ref: record for record in fold_records(old)}
    problems: list[Problem] = []
    for before, after in pairs:
        if after is None:
            problems.append(_report_loss(before, new))
        else:
            drift = list(_report_drift(before, after, changed))
            without_renames = list(_report_drift(unmoved[before.ref], after, changed))
            problems += drift if len(drift) <= len(without_renames) else without_renames
    return Conserved(list(map(screen_problem, problems)), old.gaps + new.gaps, len(pairs))


def _pair_up(
    old: CommitSet, new: CommitSet
) -> Iterator[tuple[CarriedRecord, CarriedRecord | None]]:
    """Yield each old record with its counterpart among the new ones, or with None."""
    if not old.declarations:
        return
    survivors = {record.ref: record for record in fold_records(new)}
    saying: dict[Trailer, list[CarriedRecord]] = {}
    for record in survivors.values():
        for trailer in substance(record.content):
            saying.setdefault(trailer, []).append(record)
    for before in fold_records(old, new.commits[-1].sha if new.commits else None):
        if before.latest.sha in old.reverted:
            continue
        after = survivors.get(before.ref)
        # Without an id, a record lives on in any that says all that it said.
        if after is None and before.latest.id is None and (content := substance(before.content)):
            candidates = min((saying.get(trailer, []) for trailer in content), key=len)
            after = next(
                (record for record in candidates if content <= substance(record.content)), None
            )
        yield before, after


def _report_loss(before: CarriedRecord, new: CommitSet) -> Problem:
    sha = (before.latest.sha or "")[:12]
    target = new.commits[-1].sha[:12] if new.commits else "HEAD"
    got = next((f"{t.key}: {t.value}" for t in before.content if is_ours(t.key)), "")
    fix = f"The rewrite lost it. To restore it: cl-squash-preserve {sha}^! --target {target}"
    return _make_problem(
        Violation, before, "lost-record", got, "the record, in a message or note", fix
    )


def _report_drift(
    before: CarriedRecord, after: CarriedRecord, changed: set[str]
) -> Iterator[Problem]:
    sha, target = ((record.latest.sha or "")[:12] for record in (before, after))
    command = f"cl-squash-preserve {sha}^! --target {target}"
    paths = _format_paths(before.paths)
    if missed := _outside(before.paths & changed, after.paths):
        fix = f"It no longer covers {_format_paths(missed)}. To restore that: {command}"
        yield _make_problem(Violation, before, "lost-paths", _format_paths(after.paths), paths, fix)
    elif before.paths and (gained := _outside(after.paths, before.paths)):
        fix = f"It now covers {_format_paths(gained)} too. To give it back its own paths: {command}"
        yield _make_problem(Caution, before, "wider-paths", _format_paths(after.paths), paths, fix)
    if dropped := substance(before.content) - substance(after.content):
        keys = ", ".join(sorted({trailer.key for trailer in dropped}))
        fix = f"{target} changes or drops what it said under: {keys}. Compare with: git show {sha}"
        yield _make_problem(Caution, before, "changed-record", keys, "the same text", fix)


def _outside(paths: set[str], scopes: set[str]) -> set[str]:
    """Return the paths that none of the scopes covers."""
    return {path for path in paths - scopes if scopes.isdisjoint(with_folders([path]))}


def _format_paths(paths: set[str]) -> str:
    more = len(paths) - _PATHS_SHOWN
    return ", ".join(sorted(paths)[:_PATHS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _make_problem(
    kind: type[Problem], record: CarriedRecord, rule: str, got: str, want: str, fix: str
) -> Problem:
    sha = record.latest.sha
    return kind(key="Record-Id", value=record.ref, rule=rule, got=got, want=want, fix=fix, sha=sha)
