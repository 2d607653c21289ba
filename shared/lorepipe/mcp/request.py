"""An MCP tool as we define it, and one request's access to the repository.

A tool is a name, a Struct of arguments and a function; nothing here needs the SDK. Nothing that
a request opens outlives it, so no answer can be out of date.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from lorepipe.errors import LorepipeError
from lorepipe.files import relative_to
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.memory import Memory
from lorepipe.history.query import check_paths, locate
from lorepipe.history.symbols.target import Target, parse_target
from lorepipe.mining import catalog
from lorepipe.protocol.values import ROOT
from lorepipe.wire import Gap, Notice

INDEXING_SECONDS = 20  # With a judge's time, still inside the minute that hosts give a tool.
_MINING_SECONDS = 8

Json = dict[str, Any]

Path = Annotated[
    str, Meta(max_length=4096, description="A file or folder, from the root or absolute.")
]
Part = Annotated[
    str,
    Meta(max_length=4096, description="A file, a folder, FILE#name, FILE:LINE or FILE:FIRST-LAST."),
]
WorkTree = Annotated[
    str,
    Meta(min_length=1, max_length=4096, description="Your linked worktree or submodule, if any."),
]

_HOST_ARGUMENTS = frozenset({"wait_for_previous"})
"""What a host adds to every tool for its own bookkeeping: Gemini CLI's flag for ordering calls."""
_UNLISTED = ("title", "minLength", "maxLength", "maxItems")
"""Keywords that would cost tokens in every conversation. The bounds are enforced all the same."""


class Project:
    """The folder where the server was started. It may become a repository later."""

    def __init__(self, directory: str, mine: bool | None = None) -> None:
        self.directory = directory
        self.mine = mine
        self._home: tuple[str, str] | None = None

    def open(self) -> Repository:
        try:
            return Repository(self.directory)
        except NoRepositoryError as error:
            raise LorepipeError(f"{error}; start the server as cl-mcp -C DIR") from None

    def locate(self, path: str) -> list[tuple[Repository, list[str]]]:
        """Find the repositories that own a path: ours, a submodule or a linked worktree."""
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
    """A repository's memory, and the paths in it that a request asks about."""

    memory: Memory
    paths: list[str]


class Request:
    """One call of a tool: the memories that it opens, and the gaps and notices of its answer."""

    def __init__(self, project: Project) -> None:
        self._diagnostics: dict[tuple[type, str, str], Gap | Notice] = {}
        self._project = project
        self._opened: list[Memory] = []

    @property
    def directory(self) -> str:
        """Where the server was started, in a repository or not."""
        return self._project.directory

    @property
    def gaps(self) -> list[Gap]:
        return [line for line in self._diagnostics.values() if isinstance(line, Gap)]

    @property
    def notices(self) -> list[Notice]:
        return [line for line in self._diagnostics.values() if isinstance(line, Notice)]

    @property
    def has_read_records(self) -> bool:
        return bool(self._opened)

    def open_repository(self, path: str | None = None) -> Repository:
        """Open the server's own repository, or the innermost that holds `path`."""
        if path is None:
            return self._project.open()
        [(repo, names), *_] = self._project.locate(path)
        # A mistyped work tree would otherwise be taken for a new file of this one.
        if not os.path.exists(os.path.join(repo.directory, names[0])):
            raise LorepipeError(f"{path} does not exist; name a work tree of {repo.directory}")
        return repo

    def open_memory(self, repo: Repository | None = None) -> Memory:
        return self._open(repo or self._project.open())

    def parse_target(self, path: str) -> Target:
        """Split `path` from its `#symbol` or `:LINE`. A file that has such a name wins."""
        if "#" not in path and ":" not in path:
            return Target(path)
        return parse_target(path, partial(is_known, self.open_memory()))

    def open_scopes(self, path: str | None) -> list[Scope]:
        """Open the path's scope, or two for a submodule: its own and its superproject's."""
        if path is None:
            scopes = [Scope(self.open_memory(), [ROOT])]
        else:
            scopes = [Scope(self._open(repo), paths) for repo, paths in self._project.locate(path)]
        for scope in scopes:
            self.report(*check_paths(*scope))
        return scopes

    def report(self, *lines: Gap | Notice) -> None:
        """Add gaps and notices to the answer, each once."""
        self._diagnostics |= {(type(line), line.reason, line.detail): line for line in lines}

    def close(self) -> None:
        """Close the memories. SQLite lets only the thread that opened them do so."""
        for memory in self._opened:
            memory.close()

    def _open(self, repo: Repository) -> Memory:
        wanted = self._project.mine
        if is_mining := repo.config.flag("commitlore.mine") if wanted is None else wanted:
            _await_mining(repo)
        memory = Memory.open(repo, budget=INDEXING_SECONDS, mine=is_mining)
        self._opened.append(memory)
        self.report(*memory.gaps)
        return memory


class Arguments(Struct, forbid_unknown_fields=True, kw_only=True):
    """A tool's arguments. Unknown ones are refused: a misspelt `path` would mean everything."""


class InWorkTree(Arguments, kw_only=True):
    """The arguments of a tool that acts on one work tree."""

    work_tree: WorkTree | UnsetType = UNSET

    @property
    def named_tree(self) -> str | None:
        return None if self.work_tree is UNSET else self.work_tree


Given = TypeVar("Given", bound=Arguments)


class Operation(NamedTuple, Generic[Given]):
    """An MCP tool."""

    name: str
    title: str
    description: str
    arguments: type[Given]
    answer: Callable[[Request, Given], Json]
    only_reads: bool = True

    @property
    def schema(self) -> Json:
        """The JSON Schema of the arguments. It is flat, since some hosts cannot follow a `$ref`."""
        _, components = msgspec.json.schema_components([self.arguments])
        return _flatten(components[self.arguments.__name__], components)

    def read(self, given: Mapping[str, Any]) -> Given:
        """Check a call's arguments. The error lists those that the tool takes."""
        ours = {name: value for name, value in given.items() if name not in _HOST_ARGUMENTS}
        try:
            return msgspec.convert(ours, self.arguments)
        except msgspec.ValidationError as error:
            raise LorepipeError(f"{self.name} takes {self._signature()}: {error}") from None

    def _signature(self) -> str:
        schema = self.schema
        words = []
        for name, field in schema["properties"].items():
            kind = " | ".join(field.get("enum") or [field["type"]])
            words.append(f"{name} ({kind}{'' if name in schema['required'] else ', optional'})")
        return ", ".join(words) or "no arguments"


def is_known(memory: Memory, path: str) -> bool:
    """Whether a path, absolute or from the root, exists now or did in history."""
    location = os.path.join(memory.repo.directory, path)
    relative = relative_to(location, memory.repo.directory)
    return os.path.lexists(location) or memory.ever_held(relative)


def _await_mining(repo: Repository) -> None:
    """Wait a while for HEAD to be mined. If that takes longer, it goes on for a later request."""

    def work() -> None:
        with suppress(LorepipeError):  # The answer will have a gap.
            catalog.mine(repo)

    miner = Thread(target=work, daemon=True)
    miner.start()
    miner.join(_MINING_SECONDS)


def _flatten(schema: Json, components: Mapping[str, Json]) -> Json:
    """Inline a schema's references, and leave out what a model has no use for."""
    if reference := schema.get("$ref"):
        schema = components[reference.rpartition("/")[2]]
    flat = {key: value for key, value in schema.items() if key not in _UNLISTED}
    if flat.get("default") in ("", (), []):
        del flat["default"]
    if "items" in flat:
        flat["items"] = _flatten(flat["items"], components)
    if "properties" in flat:
        fields = flat["properties"]
        flat.pop("description", None)  # A Struct's docstring is for us.
        flat["properties"] = {
            name: _flatten(fields[name], components) for name in (*flat["required"], *fields)
        }
    return flat
