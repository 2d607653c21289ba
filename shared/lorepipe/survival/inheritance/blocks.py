"""The records of some commits, written so that one other commit can hold them all."""

from collections.abc import Collection, Iterator, Sequence

from lorepipe.git.repository import Repository
from lorepipe.protocol import redeclaration
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.screening import screen_text, shown
from lorepipe.protocol.secrets import find_secrets, mask
from lorepipe.survival.inheritance.heirs import Heir, Inheritance
from lorepipe.survival.inheritance.paths import Trail
from lorepipe.survival.inheritance.sources import Sources
from lorepipe.survival.inheritance.standing import keep_standing
from lorepipe.wire import Gap, Notice, Trailer

_REPLACED_KEYS = ("Provenance", "X-Scope")


def inherit(
    repo: Repository, shas: Sequence[str], *, onto: str | None = None, exclude: Collection[str] = ()
) -> Inheritance:
    """One heir for each id in the order first declared, then those without an id.

    `onto` is the commit that the result will follow, whose renames count too.
    """
    sources = Sources(repo, shas)
    found = Inheritance(sources)
    heirs = heirs_of(sources, onto)
    for ref in sorted(set(exclude) - {heir.ref for heir in heirs}):
        detail = f"no record of these commits is named {shown(ref)}, so it excludes nothing"
        found.asides.append(Notice("unknown-record", detail))
    for heir in heirs:
        if heir.ref in exclude:
            found.asides.append(Notice("excluded", f"{heir.name} is left out, as asked"))
        elif redeclaration.collide(heir.declarations):
            detail = f"{heir.name} is left out: one commit says two things under that id"
            found.asides.append(Gap("collision", f"{detail}; mend it, then run this again"))
        elif heir.latest.sha in sources.reverted:
            found.reverted.append(heir)
        else:
            found.heirs.append(heir)
    keep_standing(found, onto)
    found.asides += _screen([*found.heirs, *found.reverted])
    found.asides += {gap.detail: gap for gap in sources.gaps}.values()
    return found


def heirs_of(sources: Sources, onto: str | None = None) -> list[Heir]:
    """Equal words without an id become one record, which covers the paths of each."""
    trail = Trail(sources, onto)
    groups: dict[str, list[Declaration]] = {}
    for declaration in sources.declarations:
        groups.setdefault(declaration.ref, []).append(declaration)
    heirs = []
    for group in groups.values():
        counted = _counted(group, sources.reverted)
        said = [t for t in redeclaration.resolve(counted) if is_carried(t)]
        heirs.append(Heir(counted, said, trail.scopes(counted)))
    return sorted(heirs, key=lambda heir: heir.latest.id is None)


def is_carried(trailer: Trailer) -> bool:
    """Sign-offs and a review's id speak of their own commit, and would be false on another."""
    key = trailer.key.lower()
    is_the_commits = (key.endswith("-by") and not key.startswith("x-")) or key == "change-id"
    return trailer.key not in _REPLACED_KEYS and not is_the_commits


def _counted(group: list[Declaration], reverted: Collection[str]) -> list[Declaration]:
    """As readers do, but for words without an id, which are a record on each of their commits."""
    standing = [d for d in group if d.sha not in reverted] or group
    strict = {None if d.id else d.sha for d in standing if not d.recovered}
    return [d for d in standing if not d.recovered or (None if d.id else d.sha) not in strict]


def _screen(heirs: Sequence[Heir]) -> Iterator[Notice]:
    """No secret is copied, and no file's name may get a record withheld."""
    names = ";\n".join({path for heir in heirs for path in heir.paths})
    if screen_text(names) != names:
        for heir in heirs:
            heir.scopes = [(_safe_container(path), symbol) for path, symbol in heir.scopes]
    if find_secrets("\n".join(_line(t) for heir in heirs for t in heir.said)):
        for heir in heirs:
            masked = [Trailer(t.key, mask(_line(t)).partition(": ")[2]) for t in heir.said]
            if masked != heir.said:
                heir.said = masked
                yield Notice("secret", f"{heir.name} holds a secret, masked in the copy; revoke it")


def _safe_container(path: str) -> str:
    while screen_text(path) != path:
        path = path.rpartition("/")[0]
    return path


def _line(trailer: Trailer) -> str:
    return f"{trailer.key}: {trailer.value}"
