"""A copy is read strictly and is never reverted. It must gain no power by either."""

import time
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from lorepipe.git.commits import existing_commits
from lorepipe.protocol.block import derived_id
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.screening import shown
from lorepipe.protocol.vocabulary import REFERENCE_KEYS, values
from lorepipe.survival.inheritance.heirs import Heir, Inheritance
from lorepipe.survival.inheritance.sources import Sources
from lorepipe.wire import Notice, Trailer

_DAY = 24 * 60 * 60


def keep_standing(found: Inheritance, onto: str | None) -> None:
    """Disarm recovered records, and make the reverted ones expired."""
    recovered = [heir for heir in found.heirs if heir.latest.recovered]
    refs = {heir.ref for heir in (*recovered, *found.reverted) if heir.latest.id}
    refs.update(ref for heir in recovered for ref in values(heir.said, "Supersedes"))
    elsewhere = _declared_elsewhere(found.sources, refs, onto)
    strict = {d.ref for d in (*elsewhere, *found.sources.declarations) if not d.recovered}
    for heir in recovered:
        _disarm(found, heir, strict)
    # To expire a reverted update would retire the record that it updated.
    updated = {declared.ref for declared in elsewhere}
    found.reverted = [heir for heir in found.reverted if heir.ref not in updated]
    for heir in found.reverted:
        _expire(heir, found.sources.reverted[heir.latest.sha or ""].time)


def with_reverted(found: Inheritance, quoted: Collection[str]) -> tuple[list[Heir], list[Notice]]:
    """What to write. A reverted record goes along only if it is `quoted` or referred to."""
    heirs, notices = list(found.heirs), []
    needed = {*quoted, *(t.value for h in heirs for t in h.said if t.key in REFERENCE_KEYS)}
    for heir in reversed(found.reverted):
        if heir.ref in needed:
            heirs.append(heir)
            needed.update(values(heir.said, "Follows"))
        fate = "kept as retired" if heir.ref in needed else "left out"
        notices.append(Notice("reverted", f"{heir.name} was reverted, so it is {fate}"))
    return heirs, notices


def successor(heir: Heir, said: list[Trailer]) -> Heir:
    """A record that supersedes `heir`, for when a message holds its id and a note cannot."""
    said = [*said, Trailer("Supersedes", heir.ref)]
    return Heir([replace(heir.latest, id=None, ref=derived_id(said))], said, heir.scopes)


def forgotten_reverts(sources: Sources, message: str) -> Iterator[Notice]:
    """Only a message can say that an earlier commit, and so its record, was reverted."""
    names = [name for name in sources.reverted if name not in sources]
    unsaid = [name for name in names if f"everts commit {name[:7]}" not in message]
    if shas := list(existing_commits(sources.repo, unsaid).values()):
        for sha in dict.fromkeys(d.sha for d in Sources(sources.repo, shas).declarations):
            detail = "records that these commits revert will count as current, unless the message"
            yield Notice("revert-lost", f"{detail} has the line: This reverts commit {sha}.")


def _disarm(found: Inheritance, heir: Heir, strict: Collection[str]) -> None:
    if heir.latest.id in strict:
        found.heirs.remove(heir)
        detail = f"{heir.name} is left out: git cannot read it, so it never updated that id"
        found.asides.append(Notice("recovered", detail))
        return
    for ref in dict.fromkeys(values(heir.said, "Supersedes")):
        if ref in strict:
            heir.said.remove(Trailer("Supersedes", ref))
            heir.said.append(Trailer("Follows", ref))
            detail = f"git cannot read {heir.name}, so it never retired {shown(ref)}"
            found.asides.append(Notice("recovered", f"{detail}; its copy only follows that record"))


def _expire(heir: Heir, reverted_at: int) -> None:
    last_day = time.gmtime(min(reverted_at, time.time()) - _DAY)
    heir.said = [t for t in heir.said if t.key not in ("Expires", "Supersedes")]
    heir.said.append(Trailer("Expires", time.strftime("%Y-%m-%d", last_day)))


def _declared_elsewhere(sources: Sources, refs: set[str], onto: str | None) -> list[Declaration]:
    parents = (p for commit in sources.commits for p in commit.parents if p not in sources)
    tips = list(dict.fromkeys([*parents, *([onto] if onto else [])])) if refs else []
    if not tips:
        return []
    from lorepipe.history.memory import Memory

    declarations = Memory.open(sources.repo, tips=tips).declarations(refs)
    return [declared for declared in declarations if (declared.sha or "") not in sources]
