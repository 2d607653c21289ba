"""The records for some paths: the one query behind every tool, hook, report and MCP call.

It starts from a path as a user or an agent gives it, and finds the repository and the name inside.
"""

import os
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from lorepipe.errors import LorepipeError
from lorepipe.files import find_work_tree, relative_to
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.index import PARTIAL, SHALLOW
from lorepipe.history.memory import Memory
from lorepipe.history.symbols.moves import moved_in
from lorepipe.history.view import View, sort_newest_first
from lorepipe.protocol.screen import shown
from lorepipe.protocol.values import overlapping
from lorepipe.text import decode_path
from lorepipe.wire import Gap, Notice, Record

_FOLLOWING_SECONDS = 3.0  # What was followed by then is cached, and the next query goes on.

Report = Callable[[Gap | Notice], None]
"""Takes what the reader should know about an answer."""


def records_for_paths(
    memory: Memory,
    paths: Sequence[str],
    *,
    budget: float | None = None,
    report: Report = lambda line: None,
) -> list[Record]:
    """Return the records of files or folders, newest first and of every lifecycle.

    Paths are named from the root. Records follow renames, and follow functions that moved here
    from other files. `budget` is the most seconds to spend on the latter, three by default, and
    `report` hears if that was not enough.
    """
    own = memory.for_paths(paths)
    if unpaired := memory.ask(lambda view: _find_unpaired(view, paths)):
        detail = (
            f"{unpaired} arrived in a commit whose renames git cannot find (too many files, or a"
            " missing one), so records under an old name may be left out; ask for that name too"
        )
        report(Gap("renames-unread", detail))
    seconds = _FOLLOWING_SECONDS if budget is None else budget
    if not (others := moved_in(memory, paths, own, budget=seconds, report=report)):
        return own
    return sort_newest_first(own + others)


def check_paths(memory: Memory, paths: Sequence[str]) -> Iterator[Notice]:
    """Yield a notice for each path that history never held or has renamed, and for no records."""
    for path in paths:
        if not memory.ever_held(path):
            detail = f"this history never held {path}"
            if any(gap in memory.gaps for gap in (SHALLOW, PARTIAL)):
                detail = f"{path} is not in the part of history that this clone can see"
            yield Notice("unknown-path", detail)
        elif names := memory.successors(path):
            yield Notice("renamed-path", f"{path} was renamed to {', '.join(names)}")
    yield from suggest_mining(memory)


def suggest_mining(memory: Memory) -> list[Notice]:
    """Return a pointer to `--mine` if history has no records at all and mining is off."""
    if memory.catalog or not memory.tips or memory.ask(View.first_declared) or memory.gaps:
        return []
    detail = (
        "this history has no records; --mine finds its reverted changes, dropped dependencies and"
        " decision documents"
    )
    return [Notice("try-mine", detail)]


def narrow(piped: list[Record], paths: Sequence[str], memory: Memory | None) -> list[Record]:
    """Keep the piped records that cover any of `paths`, by their own word or the repository's."""
    if not paths:
        return piped
    known = {record.ref for record in records_for_paths(memory, paths)} if memory else set()
    overlaps = overlapping(paths)
    return [record for record in piped if record.ref in known or any(map(overlaps, record.paths))]


def regrade(piped: Sequence[Record], memory: Memory | None) -> list[Record]:
    """Lower each piped directive to a claim unless the repository says the same."""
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
    """Count the repository's active records that the pipe did not bring."""
    others = memory.by_refs(memory.refs() - {record.ref for record in piped})
    return sum(record.lifecycle == "active" for record in others)


def locate(arguments: Sequence[str], base: str = ".") -> list[tuple[Repository, list[str]]]:
    """Group paths by the repository that owns each, which may be a submodule or another tree."""
    return locate_parts([(argument, "") for argument in arguments], base)


def locate_parts(
    arguments: Sequence[tuple[str, str]], base: str = "."
) -> list[tuple[Repository, list[str]]]:
    """Group paths as `locate` does, where each has a suffix, such as `#name`, to keep."""
    found: dict[str | None, tuple[Repository, list[str]]] = {}
    here = _find_root(os.path.realpath(base))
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
    """Return a path's name from the root of `repo`, with symbolic links resolved."""
    return _names(repo, argument, base)[0]


def relative_paths(repo: Repository | None, arguments: Sequence[str]) -> list[str]:
    """Return each path's name from the root. With no repository, `.` narrows nothing."""
    if repo:
        return [relative_path(repo, argument) for argument in arguments]
    names = [os.path.normpath(argument) for argument in arguments]
    return [] if os.curdir in names else names


def _find_unpaired(view: View, paths: Sequence[str]) -> str | None:
    """Return a file that may have been renamed unseen, after a record could have named it."""
    arrivals = view.renames.find_unpaired(path for path in paths if path)
    first = view.first_declared() if arrivals else None
    return min((shown(path) for path, number in arrivals if first and first < number), default=None)


def _owners(path: str, here: str | None) -> list[str | None]:
    """Return the work tree that `path` leads into, and ours if it is our link or submodule."""
    target = _find_root(os.path.realpath(path))
    folder, name = os.path.split(path)
    holder = _find_root(os.path.realpath(folder))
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


def _find_root(path: str) -> str | None:
    tree = find_work_tree(path)
    return tree.root if tree else None


def _names(repo: Repository, argument: str, base: str) -> list[str]:
    """Return the name of what a path points to and, if it is a symbolic link, its own name."""
    if repo.root is None:
        candidates, root = [os.path.join(repo.git_dir, argument)], repo.git_dir
    else:
        given, root = os.path.join(base, argument), repo.root
        folder, name = os.path.split(given)
        candidates = [os.path.realpath(given), os.path.join(os.path.realpath(folder), name)]
    relative = (relative_to(path, root) for path in candidates)
    inner = (path.split(os.sep) for path in relative if not os.path.isabs(path))
    names = [_spell(repo, parts) for parts in inner if parts[0] != os.pardir]
    if not names:
        raise LorepipeError(f"{argument} is outside the repository at {root}")
    return list(dict.fromkeys(names))


def _spell(repo: Repository, parts: list[str]) -> str:
    name = decode_path(os.fsencode("/".join(part for part in parts if part != os.curdir)))
    if repo.config.flag("core.precomposeunicode"):
        from unicodedata import normalize

        return normalize("NFC", name)
    return name
