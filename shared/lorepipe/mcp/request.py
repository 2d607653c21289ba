"""One request's look at the repository. Nothing outlives it, so no answer can be out of date.

What an MCP tool is to us: a name, a Struct of arguments and a function. No SDK here.

The code that a server runs, which an upgrade may replace on disk at any time.

The tool that says which installation is answering.
"""

import importlib
import os
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

import lorepipe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.index import code_fingerprint
from lorepipe.history.memory import Memory
from lorepipe.history.query import locate, path_notices
from lorepipe.history.symbols.target import Target, parse_target
from lorepipe.protocol.values import ROOT
from lorepipe.wire import Gap, Notice

_PACKAGES_IN_USE = ("git", "protocol", "history", "guard", "english", "transcripts", "capture")
_NEEDS_THE_SEMANTIC_EXTRA = "lorepipe.guard.paraphrases"


class Installation:
    """Loads now what the library would import lazily, so that two releases never mix.

    The index is named after the code that fills it. With that name fixed at the start, an old
    server keeps to its own index and leaves the new release's alone.
    """

    def __init__(self) -> None:
        self.version = lorepipe.__version__
        self.entrypoint = os.path.abspath(sys.argv[0])
        self.root = lorepipe.__path__[0]
        self.index_version = code_fingerprint()
        for package in _PACKAGES_IN_USE:
            folder = os.path.join(self.root, package)
            for module in pkgutil.walk_packages([folder], f"lorepipe.{package}."):
                if module.name != _NEEDS_THE_SEMANTIC_EXTRA:
                    importlib.import_module(module.name)
        ours = (m for name, m in sys.modules.items() if name.partition(".")[0] == "lorepipe")
        self._stamps = {module.__file__: _stamp(module.__file__) for module in ours}

    def skew(self) -> Notice | None:
        if all(_stamp(path) == stamp for path, stamp in self._stamps.items()):
            return None
        detail = (
            f"lorepipe was upgraded or removed after this server started; it still runs version"
            f" {self.version} as it was then, so restart the MCP server"
        )
        return Notice("version-skew", detail)


def _stamp(path: str | None) -> tuple[int, int] | None:
    try:
        status = os.stat(path or "")
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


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


Json = dict[str, Any]

Path = Annotated[
    str,
    Meta(
        max_length=4096,
        description="A file or folder, from the repository's root or absolute; . is everything.",
    ),
]
Part = Annotated[
    str,
    Meta(
        max_length=4096,
        description="A file or folder, from the repository's root or absolute; . is everything."
        " FILE#name, FILE:LINE or FILE:FIRST-LAST narrows it to a function or class.",
    ),
]


class Arguments(Struct, forbid_unknown_fields=True, kw_only=True):
    """A misspelt `path` must be an error, or it would ask about the whole repository."""


Given = TypeVar("Given", bound=Arguments)


class Operation(NamedTuple, Generic[Given]):
    name: str
    title: str
    description: str
    arguments: type[Given]
    answer: Callable[[Visit, Given], Json]
    only_reads: bool = True

    @property
    def schema(self) -> Json:
        """Flat, since some hosts cannot follow a `$ref`."""
        _, components = msgspec.json.schema_components([self.arguments])
        schema: Json = components[self.arguments.__name__]
        required, fields = schema["required"], schema["properties"]
        return {
            "type": "object",
            "properties": {name: fields[name] for name in (*required, *fields)},
            "required": required,
            "additionalProperties": False,
        }

    def read(self, given: Mapping[str, Any]) -> Given:
        try:
            return msgspec.convert(given, self.arguments)
        except msgspec.ValidationError as error:
            raise LorepipeError(f"{self.name} takes {self._signature()}: {error}") from None

    def _signature(self) -> str:
        schema = self.schema
        words = []
        for name, field in schema["properties"].items():
            kind = " | ".join(field.get("enum") or [field["type"]])
            words.append(f"{name} ({kind}{'' if name in schema['required'] else ', optional'})")
        return ", ".join(words) or "no arguments"


def runtime_identity(visit: Visit, given: Arguments) -> Json:
    running = visit.installation
    return {
        "version": running.version,
        "entrypoint": running.entrypoint,
        "packageRoot": running.root,
        "indexSchemaVersion": running.index_version,
    }


RUNTIME_IDENTITY = Operation(
    "commitlore_runtime_identity",
    "This server's version",
    "The version and location of the running server, for when it disagrees with the command line.",
    Arguments,
    runtime_identity,
)
