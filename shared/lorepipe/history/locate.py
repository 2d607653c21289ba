"""From a path as a user or an agent gives it, to a repository and a name inside it."""

import os
from collections.abc import Sequence

from lorepipe.decoding import decode_path
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import NoRepositoryError, Repository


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
