"""The records of some commits, written so that one other commit can hold them all.

A record on its way from some commits to another.

What a record covers, under the names that its files have once the commits are one.

A copy is read strictly and is never reverted. It must gain no power by either.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.git.commits import existing_commits
from lorepipe.git.repository import Repository
from lorepipe.history import index
from lorepipe.history.read import Sources
from lorepipe.history.renames import Event, events_between, find_events
from lorepipe.protocol import fold
from lorepipe.protocol.keys import REFERENCE_KEYS, values
from lorepipe.protocol.records import Declaration, derived_id
from lorepipe.protocol.screen import screen_text, shown
from lorepipe.protocol.secrets import find_secrets, mask
from lorepipe.protocol.values import folders_of, format_scope, parse_scope
from lorepipe.wire import Gap, Notice, Record, Trailer

Scope = tuple[str, str | None]
"""A path, and the symbol that it is narrowed to."""


class Trail:
    """The renames among the sources, then those that `onto` made since it parted from them."""

    def __init__(self, sources: Sources, onto: str | None = None) -> None:
        self._sources = sources
        self._moves: dict[str, list[tuple[int, str, str]]] = {}
        """For each former name: the move's place in order, its commit, and the new name."""
        self._steps = 0
        if not sources.declarations or sources.changes is None:
            return
        repo = sources.repo
        events, unsure = find_events(repo, sources.commits, sources.changes)
        if unsure:
            sources.gaps.append(index.PARTIAL)
        for commit in sources.commits:
            self._add(commit.sha, events.get(commit.sha, ()))
            inside = [parent for parent in commit.parents if parent in sources]
            # A merge of trunk brings renames that no source made.
            if inside and len(inside) < len(commit.parents):
                self._add(commit.sha, events_between(repo, inside[0], commit.sha))
        if onto:
            fork = repo.text("merge-base", sources.commits[-1].sha, onto, ok=(0, 1))
            if fork and fork != onto:
                self._add(onto, events_between(repo, fork, onto))

    def scopes(self, declarations: Sequence[Declaration]) -> list[Scope]:
        """Scopes accumulate, but on one commit an `X-Scope` replaces what the commit changed."""
        scoped = {declared.sha for declared in declarations if declared.scoped}
        found: set[Scope] = set()
        for declared in declarations:
            own: Iterable[Scope] = ()
            if declared.scoped:
                own = map(parse_scope, filter(None, values(declared.trailers, "X-Scope")))
            elif declared.sha not in scoped:
                own = ((path, None) for path in declared.paths)
            found.update((self.follow(path, declared.sha or ""), symbol) for path, symbol in own)
        return sorted(found, key=lambda scope: (scope[0], scope[1] or ""))

    def follow(self, path: str, since: str) -> str:
        """The last name of what was called `path` at commit `since`."""
        step = -1
        while self._moves and (move := self._next_move(path, since, step)):
            step, path = move
        return path

    def _next_move(self, path: str, since: str, after: int) -> tuple[int, str] | None:
        """Within a commit, a file's own move wins over its folder's."""
        containers = [path, f"{path}/", *(f"{folder}/" for folder in folders_of(path))]
        moves = (
            (step, target.removesuffix("/") + path[len(source.removesuffix("/")) :])
            for source in containers
            for step, sha, target in self._moves.get(source, ())
            if step > after and (sha == since or not self._sources.reaches(since, sha))
        )
        return min(moves, key=lambda move: move[0], default=None)

    def _add(self, sha: str, events: Iterable[Event]) -> None:
        self._steps += 1
        for event in events:
            if event.kind == "moved":
                self._moves.setdefault(event.path, []).append((self._steps, sha, event.target))


class Heir(Struct):
    """One record, with the declarations that count folded in."""

    declarations: list[Declaration]
    said: list[Trailer]
    """Its trailers, less its provenance and scope."""
    scopes: list[Scope]

    @property
    def latest(self) -> Declaration:
        return self.declarations[-1]

    @property
    def ref(self) -> str:
        return self.latest.ref

    @property
    def name(self) -> str:
        """For messages: an id is anyone's text."""
        return f"{shown(self.ref)} of {(self.latest.sha or '')[:12]}"

    @property
    def paths(self) -> set[str]:
        return {path for path, _ in self.scopes}

    @property
    def marks(self) -> list[Trailer]:
        """What inheritance adds. No inherited record is a directive, whoever commits it."""
        scopes = (Trailer("X-Scope", format_scope(*scope)) for scope in self.scopes)
        return [Trailer("Provenance", f"inherited {self.latest.sha}"), *scopes]

    @property
    def trailers(self) -> list[Trailer]:
        return [*self.said, *self.marks]

    def record(self, sha: str | None) -> Record:
        """As commit `sha` would state it, before the rest of history has a say."""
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
    """`asides` tells of each record that is not carried as it was written."""

    sources: Sources
    heirs: list[Heir] = []
    reverted: list[Heir] = []
    asides: list[Notice | Gap] = []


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
        elif fold.collide(heir.declarations):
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
        said = [t for t in fold.resolve(counted) if is_carried(t)]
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
