"""Records that came on stdin, held against the repository if there is one.

From a path as a user or an agent gives it, to a repository and a name inside it.

Records that a file inherits from one that was split up, which would else be told nowhere.

The index says whether a file came of a split, so that any other file costs no parsing.

What to tell someone who asks about a path that history never held, or has moved.

`Follows` chains: the earlier decisions that a record builds on.

What no longer holds, and references that lead nowhere.
"""

import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.index import PARTIAL, SHALLOW
from lorepipe.history.memory import Memory, View
from lorepipe.protocol.fold import referred_to
from lorepipe.protocol.keys import ENUMS, REFERENCE_KEYS
from lorepipe.protocol.values import overlapping
from lorepipe.text import decode_path
from lorepipe.wire import Link, Notice, Record, Violation


def narrow(piped: list[Record], paths: Sequence[str], memory: Memory | None) -> list[Record]:
    """Those that cover any of `paths`, by their own word or by the repository's."""
    if not paths:
        return piped
    known = {record.ref for record in memory.for_paths(paths)} if memory else set()
    overlaps = overlapping(paths)
    return [record for record in piped if record.ref in known or any(map(overlaps, record.paths))]


def regrade(piped: Sequence[Record], memory: Memory | None) -> list[Record]:
    """Stdin can be forged: a directive stays one only if the repository says the same."""
    claimed = [record.ref for record in piped if record.trust == "directive"]
    ours = memory.by_refs(claimed) if memory else []
    genuine = {(r.ref, r.sha): r.trailers for r in ours if r.trust == "directive"}
    return [
        replace(r, trust="claim")
        if r.trust == "directive" and genuine.get((r.ref, r.sha)) != r.trailers
        else r
        for r in piped
    ]


def count_left_out(piped: list[Record], memory: Memory) -> int:
    """How many of the repository's active records the pipe did not bring."""
    others = memory.by_refs(memory.refs() - {record.ref for record in piped})
    return sum(record.lifecycle == "active" for record in others)


def locate(arguments: Sequence[str], base: str = ".") -> list[tuple[Repository, list[str]]]:
    """Group paths by the repository that owns each, which may be a submodule or another tree."""
    return locate_parts([(argument, "") for argument in arguments], base)


def locate_parts(
    arguments: Sequence[tuple[str, str]], base: str = "."
) -> list[tuple[Repository, list[str]]]:
    """As `locate`, where each path has a suffix, such as `#name`, that its names are to keep."""
    found: dict[str | None, tuple[Repository, list[str]]] = {}
    here = work_tree(os.path.realpath(base))
    for argument, suffix in arguments:
        if not argument:
            raise LorepipeError("a path is empty; write . for the current folder")
        for tree in _owners(os.path.join(base, argument), here):
            if tree not in found:
                found[tree] = _open(tree, here, base, argument), []
            repo, paths = found[tree]
            paths += (name + suffix for name in _names(repo, argument, base))
    return list(found.values())


def relative_path(repo: Repository, argument: str, base: str = ".") -> str:
    """The path from the root of `repo`, with symbolic links resolved."""
    return _names(repo, argument, base)[0]


def relative_paths(repo: Repository | None, arguments: Sequence[str]) -> list[str]:
    """Without a repository, paths are taken to start at the root, and `.` narrows nothing."""
    if repo:
        return [relative_path(repo, argument) for argument in arguments]
    names = [os.path.normpath(argument) for argument in arguments]
    return [] if os.curdir in names else names


def _owners(path: str, here: str | None) -> list[str | None]:
    """The work tree that `path` leads into, and ours if it is our link or submodule that does."""
    target = work_tree(os.path.realpath(path))
    folder, name = os.path.split(path)
    holder = work_tree(os.path.realpath(folder))
    if name in ("", os.curdir, os.pardir) or holder in (None, target):
        return [target]
    if target is None:
        return [holder]
    return [target, holder] if holder == here else [target]


def _open(tree: str | None, here: str | None, base: str, argument: str) -> Repository:
    if tree == here:
        return Repository(base)
    if tree is None:
        raise NoRepositoryError(f"{argument} is not in a git repository")
    return Repository(tree, inherit_location=False)


def work_tree(path: str) -> str | None:
    while not os.path.lexists(os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)):
            return None
    return path


def _names(repo: Repository, argument: str, base: str) -> list[str]:
    """What the path points to and then, if it is a symbolic link, the link itself."""
    if repo.root is None:
        candidates, root = [os.path.join(repo.git_dir, argument)], repo.git_dir
    else:
        given, root = os.path.join(base, argument), repo.root
        folder, name = os.path.split(given)
        candidates = [os.path.realpath(given), os.path.join(os.path.realpath(folder), name)]
    relative = (os.path.relpath(path, root).split(os.sep) for path in candidates)
    names = [_spell(repo, parts) for parts in relative if parts[0] != os.pardir]
    if not names:
        raise LorepipeError(f"{argument} is outside the repository at {root}")
    return list(dict.fromkeys(names))


def _spell(repo: Repository, parts: list[str]) -> str:
    name = decode_path(os.fsencode("/".join(part for part in parts if part != os.curdir)))
    if repo.config.flag("core.precomposeunicode"):
        from unicodedata import normalize

        return normalize("NFC", name)
    return name


_MOST_DELETED = 20  # More in one commit is a sweep, and no split.
_CREATED = "SELECT number FROM events WHERE kind = 'gained' AND path IN ({})"
_DELETED = "SELECT path FROM events WHERE kind = 'lost' AND number = ? LIMIT ?"


def with_inherited(
    memory: Memory, paths: Sequence[str], *, budget: float | None = None
) -> list[Record]:
    """The records of `paths`, newest first. `budget` is the most seconds to spend on parsing."""
    records = memory.for_paths(paths)
    if not (deleted := memory.ask(lambda view: _deleted_for(view, paths))):
        return records
    own = {(record.ref, record.sha) for record in records}
    others = [r for r in memory.for_paths(sorted(deleted)) if (r.ref, r.sha) not in own]
    if not others:
        return records
    from lorepipe.history.symbols.query import arrived

    records += arrived(memory, others, paths, budget=budget)
    return sorted(records, key=lambda record: record.committed_at or "", reverse=True)


def _deleted_for(view: View, paths: Sequence[str]) -> set[str]:
    """The files deleted by the commits that created these, under any name."""
    files = [path for path in paths if view.store.among(_CREATED, [path])]
    deleted: set[str] = set()
    for (number,) in view.store.among(_CREATED, view.renames.former_names(files)):
        if number in view.reach:
            rows = view.store.run(_DELETED, number, _MOST_DELETED + 1).fetchall()
            if len(rows) <= _MOST_DELETED:
                deleted.update(path for (path,) in rows)
    return deleted


def path_notices(memory: Memory, paths: Sequence[str]) -> Iterator[Notice]:
    for path in paths:
        if not memory.ever_held(path):
            detail = f"this history never held {path}"
            if any(gap in memory.gaps for gap in (SHALLOW, PARTIAL)):
                detail = f"{path} is not in the part of history that this clone can see"
            yield Notice("unknown-path", detail)
        elif names := memory.successors(path):
            yield Notice("renamed-path", f"{path} was renamed to {', '.join(names)}")


MAX_LINKS = 20
"""Without a limit, one long chain would make the answer grow with the square of its length."""


def attach_chains(memory: Memory, records: Sequence[Record]) -> None:
    """Fill in each record's `chain`, nearest first."""
    known = {record.ref: record for record in records}
    followers = frontier = [record for record in records if record.values("Follows")]
    for _ in range(MAX_LINKS):
        if not (wanted := {ref for r in frontier for ref in r.values("Follows")} - known.keys()):
            break
        frontier = memory.by_refs(wanted)
        known |= {record.ref: record for record in frontier}
    for record in followers:
        record.chain = [link_to(ref, known.get(ref)) for ref in _followed(record, known)]


def _followed(record: Record, known: dict[str, Record]) -> list[str]:
    refs = [record.ref]
    for ref in refs:
        if len(refs) > MAX_LINKS:
            break
        if current := record if ref == record.ref else known.get(ref):
            refs += [new for new in dict.fromkeys(current.values("Follows")) if new not in refs]
    return refs[1 : MAX_LINKS + 1]


def link_to(ref: str, record: Record | None) -> Link:
    if record is None:
        return Link(ref)
    return Link(ref, record.sha, record.subject, record.trailers, record.lifecycle, record.trust)


_HIDING_GAPS = ("shallow-clone", "notes-unfetched", "index-unfinished")
_LEAST_CERTAIN_FIRST = {value: rank for rank, value in enumerate(reversed(ENUMS["Certainty"]))}


def stale_records(records: Sequence[Record]) -> list[Record]:
    """Retired and flagged records, guesses first. `recovered` says nothing of whether one holds."""
    stale = (r for r in records if r.lifecycle != "active" or r.flags not in ([], ["recovered"]))
    return sorted(stale, key=_certainty)


def sure_dangling_references(records: Sequence[Record], memory: Memory) -> Iterator[Violation]:
    """None, if a reference may lead to what this clone cannot see, which a gap has said."""
    if not any(gap.reason in _HIDING_GAPS for gap in memory.gaps):
        wanted = (ref for record in records for ref in referred_to(record))
        yield from dangling_references(records, memory.refs_among(wanted))


def dangling_references(records: Sequence[Record], refs: set[str]) -> Iterator[Violation]:
    for record in records:
        for trailer in record.trailers:
            if trailer.key in REFERENCE_KEYS and trailer.value not in refs:
                yield Violation(
                    key=trailer.key,
                    value=trailer.value,
                    rule="dangling-ref",
                    got=trailer.value,
                    want="the id of a record in this history",
                    fix=f"{record.ref} refers to it; restore that record as a note on its commit",
                    sha=record.sha,
                )


def _certainty(record: Record) -> int:
    stated = record.values("Certainty")
    return _LEAST_CERTAIN_FIRST.get(stated[-1] if stated else "", len(_LEAST_CERTAIN_FIRST))
