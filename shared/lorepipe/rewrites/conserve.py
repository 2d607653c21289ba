"""Whether a rewrite kept every record, and kept it for the right paths."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.git.repository import Repository
from lorepipe.history.read import Sources
from lorepipe.protocol.keys import is_ours
from lorepipe.protocol.records import substance
from lorepipe.protocol.screen import screen_problem
from lorepipe.protocol.values import with_folders
from lorepipe.rewrites.inherit import Heir, heirs_of
from lorepipe.wire import Caution, Gap, Problem, Trailer, Violation

_PATHS_SHOWN = 5


class Conserved(NamedTuple):
    problems: list[Problem]
    gaps: list[Gap]
    records: int


def lost(repo: Repository, old_shas: Sequence[str], new_shas: Sequence[str]) -> list[Heir]:
    """The records of the old commits that no new one declares, in its message or its note.

    A record that keeps its id may change its text. One that was reverted is no loss.
    """
    pairs = _paired(Sources(repo, old_shas), Sources(repo, new_shas))
    return [before for before, after in pairs if after is None]


def check(repo: Repository, old_shas: Sequence[str], new_shas: Sequence[str]) -> Conserved:
    """A violation for each record that is gone, or gone from a file that is still changed."""
    old, new = Sources(repo, old_shas), Sources(repo, new_shas)
    pairs = list(_paired(old, new))
    changed = {path for paths in new.paths.values() for path in paths} if pairs else set()
    # One diff of the whole rewrite may see a rename where its commits, one by one, show none.
    unmoved = {heir.ref: heir for heir in heirs_of(old)}
    problems: list[Problem] = []
    for before, after in pairs:
        if after is None:
            problems.append(_loss(before, new))
        else:
            drift = list(_drift(before, after, changed))
            without_renames = list(_drift(unmoved[before.ref], after, changed))
            problems += drift if len(drift) <= len(without_renames) else without_renames
    return Conserved(list(map(screen_problem, problems)), old.gaps + new.gaps, len(pairs))


def _paired(old: Sources, new: Sources) -> Iterator[tuple[Heir, Heir | None]]:
    if not old.declarations:
        return
    survivors = {heir.ref: heir for heir in heirs_of(new)}
    saying: dict[Trailer, list[Heir]] = {}
    for heir in survivors.values():
        for trailer in substance(heir.said):
            saying.setdefault(trailer, []).append(heir)
    for before in heirs_of(old, new.commits[-1].sha if new.commits else None):
        if before.latest.sha in old.reverted:
            continue
        after = survivors.get(before.ref)
        # Without an id, a record lives on in any that says all that it said.
        if after is None and before.latest.id is None and (said := substance(before.said)):
            candidates = min((saying.get(trailer, []) for trailer in said), key=len)
            after = next((heir for heir in candidates if said <= substance(heir.said)), None)
        yield before, after


def _loss(before: Heir, new: Sources) -> Problem:
    sha = (before.latest.sha or "")[:12]
    target = new.commits[-1].sha[:12] if new.commits else "HEAD"
    got = next((f"{t.key}: {t.value}" for t in before.said if is_ours(t.key)), "")
    fix = f"The rewrite lost it. To restore it: cl-squash-preserve {sha}^! --target {target}"
    return _problem(Violation, before, "lost-record", got, "the record, in a message or note", fix)


def _drift(before: Heir, after: Heir, changed: set[str]) -> Iterator[Problem]:
    sha, target = ((heir.latest.sha or "")[:12] for heir in (before, after))
    mend = f"cl-squash-preserve {sha}^! --target {target}"
    paths = _listed(before.paths)
    if missed := _outside(before.paths & changed, after.paths):
        fix = f"It no longer covers {_listed(missed)}. To restore that: {mend}"
        yield _problem(Violation, before, "lost-paths", _listed(after.paths), paths, fix)
    elif before.paths and (gained := _outside(after.paths, before.paths)):
        fix = f"It now covers {_listed(gained)} too. To give it back its own paths: {mend}"
        yield _problem(Caution, before, "wider-paths", _listed(after.paths), paths, fix)
    if dropped := substance(before.said) - substance(after.said):
        keys = ", ".join(sorted({trailer.key for trailer in dropped}))
        fix = f"{target} changes or drops what it said under: {keys}. Compare with: git show {sha}"
        yield _problem(Caution, before, "changed-record", keys, "the same text", fix)


def _outside(paths: set[str], scopes: set[str]) -> set[str]:
    return {path for path in paths - scopes if scopes.isdisjoint(with_folders([path]))}


def _listed(paths: set[str]) -> str:
    more = len(paths) - _PATHS_SHOWN
    return ", ".join(sorted(paths)[:_PATHS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _problem(kind: type[Problem], heir: Heir, rule: str, got: str, want: str, fix: str) -> Problem:
    sha = heir.latest.sha
    return kind(key="Record-Id", value=heir.ref, rule=rule, got=got, want=want, fix=fix, sha=sha)
