"""One request's look at the repository. Nothing outlives it, so no answer can be out of date."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.locate import locate
from lorepipe.history.memory import Memory
from lorepipe.history.path_notices import path_notices
from lorepipe.history.symbols import Target, parse_target
from lorepipe.protocol.scope import ROOT
from lorepipe.server.installation import Installation
from lorepipe.wire import Gap, Notice

INDEXING_SECONDS = 20  # With a judge's time, still inside the minute that hosts give a tool.


class Project:
    """Where the server was started. It may become a repository later."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._home: tuple[str, str] | None = None

    def open(self) -> Repository:
        try:
            return Repository(self.directory)
        except NoRepositoryError as error:
            raise LorepipeError(f"{error}; start the server as cl-mcp -C DIR") from None

    def locate(self, path: str) -> list[tuple[Repository, list[str]]]:
        """A path may lead into a submodule or a linked worktree, but not to another project."""
        if "\0" in path:
            raise LorepipeError("a path cannot hold a NUL character")
        if self._home is None:
            home = self.open()
            self._home = home.directory, home.common_dir
        root, common_dir = self._home
        outside = LorepipeError(f"{path} is outside the repository at {root}")
        try:
            found = locate([path], root)
        except NoRepositoryError:
            raise outside from None
        ours = [
            (repo, paths)
            for repo, paths in found
            if repo.common_dir == common_dir or repo.directory.startswith(os.path.join(root, ""))
        ]
        if not ours:
            raise outside
        return ours


class Scope(NamedTuple):
    memory: Memory
    paths: list[str]


class Visit:
    """Opens memories for a request, and gathers what its answer must admit."""

    def __init__(self, project: Project, installation: Installation) -> None:
        self.installation = installation
        self.gaps: list[Gap] = []
        self.notices: list[Notice] = []
        self._project = project
        self._opened: list[Memory] = []

    @property
    def directory(self) -> str:
        """Where the server was started, in a repository or not."""
        return self._project.directory

    @property
    def has_looked(self) -> bool:
        return bool(self._opened)

    def repository(self, path: str | None = None) -> Repository:
        """The server's own, or the innermost that holds `path`."""
        if path is None:
            return self._project.open()
        [(repo, names), *_] = self._project.locate(path)
        # A mistyped work tree would otherwise be taken for a new file of this one.
        if not os.path.exists(os.path.join(repo.directory, names[0])):
            raise LorepipeError(f"{path} does not exist; name a work tree of {repo.directory}")
        return repo

    def memory(self, repo: Repository | None = None) -> Memory:
        return self._open(repo or self._project.open())

    def target(self, path: str) -> Target:
        """`path` apart from its `#symbol` or `:LINE`. A file that has such a name wins."""
        if "#" not in path and ":" not in path:
            return Target(path)
        memory = self.memory()

        def is_known(name: str) -> bool:
            location = os.path.join(memory.repo.directory, name)
            relative = os.path.relpath(location, memory.repo.directory)
            return os.path.lexists(location) or memory.ever_held(relative)

        return parse_target(path, is_known)

    def scopes(self, path: str | None) -> list[Scope]:
        """One scope, or two for a submodule: its own records and its holder's."""
        if path is None:
            return [Scope(self.memory(), [ROOT])]
        scopes = [Scope(self._open(repo), paths) for repo, paths in self._project.locate(path)]
        for scope in scopes:
            self.tell(path_notices(*scope))
        return scopes

    def tell(self, lines: Iterable[Gap | Notice]) -> None:
        for line in lines:
            if isinstance(line, Gap) and line not in self.gaps:
                self.gaps.append(line)
            elif isinstance(line, Notice) and line not in self.notices:
                self.notices.append(line)

    def close(self) -> None:
        """SQLite lets only the thread that opened a connection close it."""
        for memory in self._opened:
            memory.close()

    def _open(self, repo: Repository) -> Memory:
        memory = Memory.open(repo, budget=INDEXING_SECONDS)
        self._opened.append(memory)
        self.tell(memory.gaps)
        return memory
