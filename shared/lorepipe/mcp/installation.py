"""The code that a server runs, which an upgrade may replace on disk at any time."""

import functools
import importlib
import os
import pkgutil
import sys

import lorepipe
from lorepipe.cache import checksum_part, fingerprint
from lorepipe.history.index import INDEX_CODE
from lorepipe.mcp.request import Arguments, Json, Operation, Request
from lorepipe.wire import Notice

_NOT_PRELOADED = (
    # No request reaches these.
    *("ci", "cli", "doctor", "hooks", "hosts", "render", "report", "setup"),
    # It needs the semantic extra, which is slow to load or absent.
    "search/embeddings",
)


class Installation:
    """The release that is running, loaded whole so that lazy imports cannot mix in another.

    Each cache is named after the code that fills it. With those names fixed at the start, an old
    server keeps to its own caches and leaves the new release's alone.
    """

    def __init__(self) -> None:
        self.version = lorepipe.__version__
        self.entrypoint = os.path.abspath(sys.argv[0])
        self.root = lorepipe.__path__[0]
        self.index_version = fingerprint(*INDEX_CODE)
        _preload(self.root)
        ours = [m for name, m in sys.modules.items() if name.partition(".")[0] == "lorepipe"]
        # Every request checks these. An installer replaces all files, but a checkout only some.
        if os.path.basename(os.path.dirname(self.root)) == "site-packages":
            ours = [lorepipe]
        self._stamps = {module.__file__: _stamp(module.__file__) for module in ours}

    def check_skew(self) -> Notice | None:
        """Return a notice if the files on disk are no longer the code that is running."""
        if all(_stamp(path) == stamp for path, stamp in self._stamps.items()):
            return None
        detail = (
            f"lorepipe was upgraded or removed after this server started; it still runs version"
            f" {self.version} as it was then, so restart the MCP server"
        )
        return Notice("version-skew", detail)


def _stamp(path: str | None) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path or "")
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@functools.cache
def load_installation() -> Installation:
    """Return this process's installation, and load its code on the first call."""
    return Installation()


def _preload(folder: str, prefix: str = "") -> None:
    """Import the modules in `folder`, and take the checksums that name their caches."""
    for module in pkgutil.iter_modules([folder]):
        if (name := prefix + module.name) not in _NOT_PRELOADED:
            importlib.import_module(f"lorepipe.{name.replace('/', '.')}")
            checksum_part(name if module.ispkg else f"{name}.py")
            if module.ispkg:
                _preload(os.path.join(folder, module.name), f"{name}/")


def _identify(request: Request, given: Arguments) -> Json:
    running = load_installation()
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
    _identify,
)
