"""The code that a server runs, which an upgrade may replace on disk at any time."""

import importlib
import os
import pkgutil
import sys

import lorepipe
from lorepipe.history.index import code_fingerprint
from lorepipe.wire import Notice

_PACKAGES_IN_USE = ("git", "protocol", "history", "guard", "delivery", "transcripts", "capture")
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
