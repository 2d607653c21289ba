"""What mining found at a tip, and the cache that keeps it. Hooks load this, and not the miners."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from lorepipe.cache import fingerprint
from lorepipe.files import LockBusyError, State, digest, locked, read_if_present, write_whole
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_shallow_edge
from lorepipe.mining.records import Mined
from lorepipe.wire import Gap

Progress = Callable[[int, int], None]

UNFINISHED = Gap("mining-unfinished", "history is still being mined; run cl-mine to wait for it")

_TIPS_KEPT = 6
_CATALOG, _STATE = ".catalog", ".state"


class Catalog(Struct):
    """The mined records of a tip, newest first, and what could not be read."""

    records: list[Mined] = []
    gaps: list[Gap] = []
    former: list[str] = []
    """The refs of records that are no longer listed, which a `Supersedes` may still name."""
    missing: list[str] = []
    """Some of the blobs that the clone lacked. Once it has one, it is mined afresh."""
    clues: Raw = Raw()
    """A list of `Clue`, which only the guard decodes."""

    def count(self) -> dict[str, int]:
        """Count the records of each origin."""
        return Counter(record.origin for record in self.records)


class Shelf:
    """The stored catalogs of a few recent tips, each with the state that mining goes on from."""

    def __init__(self, repo: Repository) -> None:
        self._folder = State.MINED.under(repo.common_dir)
        self.lock = os.path.join(self._folder, "lock")
        # Deepening a clone, or a graft, changes the history that a tip has.
        grafts = sorted(item for item in repo.refs.items() if item[0].startswith("refs/replace/"))
        history = digest(repr((sorted(read_shallow_edge(repo)), grafts)))
        self._prefix = f"{fingerprint('mining', 'english', 'git', 'protocol')}-{history}-"

    def list_tips(self) -> list[str]:
        """Return the stored tips, the latest to be stored first."""
        names = (name for name in self._list_files() if name.startswith(self._prefix))
        return [n[len(self._prefix) : -len(_CATALOG)] for n in names if n.endswith(_CATALOG)]

    def read_catalog(self, tip: str) -> Catalog | None:
        with suppress(OSError, ValueError):
            return msgspec.msgpack.decode(self._read(tip, _CATALOG), type=Catalog)
        return None

    def read_state(self, tip: str) -> bytes:
        return self._read(tip, _STATE)

    def store(self, tip: str, catalog: Catalog, state: bytes) -> None:
        """Keep what was mined, if there is room and we may write, and delete the oldest."""
        with suppress(OSError):
            for suffix, content in ((_STATE, state), (_CATALOG, msgspec.msgpack.encode(catalog))):
                sealed = _seal(content) + content
                write_whole(self._name(tip, suffix), sealed, durable=False)
            for name in self._list_files()[2 * _TIPS_KEPT :]:
                os.unlink(os.path.join(self._folder, name))

    def can_be_written(self) -> bool:
        with suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
        return os.access(self._folder, os.W_OK)

    def _name(self, tip: str, suffix: str) -> str:
        return os.path.join(self._folder, self._prefix + tip + suffix)

    def _read(self, tip: str, suffix: str) -> bytes:
        """Return a file's content, or nothing if it is absent or damaged."""
        sealed = read_if_present(self._name(tip, suffix)) or b""
        return sealed[4:] if sealed[:4] == _seal(sealed[4:]) else b""

    def _list_files(self) -> list[str]:
        with suppress(OSError), os.scandir(self._folder) as entries:
            ours = [entry for entry in entries if entry.name.endswith((_CATALOG, _STATE))]
            return [entry.name for entry in sorted(ours, key=lambda e: -e.stat().st_mtime_ns)]
        return []


def mine(
    repo: Repository,
    tip: str | None = None,
    *,
    use_cache: bool = True,
    progress: Progress | None = None,
) -> Catalog:
    """Return the catalog of a tip, HEAD by default. Only commits that are new to it are read."""
    if not (tip := tip or repo.head):
        return Catalog()
    shelf = Shelf(repo) if use_cache else None
    if shelf and (catalog := shelf.read_catalog(tip)) and not catalog.missing:
        return catalog
    from lorepipe.mining.miner import mine_tip

    return mine_tip(repo, tip, shelf, progress)


def peek(repo: Repository) -> Catalog:
    """Return the latest stored catalog at once. If it is not HEAD's, mine in the background."""
    if not repo.head:
        return Catalog()
    shelf = Shelf(repo)
    if catalog := shelf.read_catalog(repo.head):
        return catalog
    _start_miner(repo, shelf)
    stored = filter(None, map(shelf.read_catalog, shelf.list_tips()))
    return next(stored, None) or Catalog(gaps=[UNFINISHED])


def _start_miner(repo: Repository, shelf: Shelf) -> None:
    """Start one process that mines HEAD and exits, unless one is at work."""
    from subprocess import DEVNULL, Popen

    with suppress(OSError, LockBusyError):
        if shelf.can_be_written():
            with locked(shelf.lock, timeout=0):
                # With -P, no file of the repository can pass for a module.
                command = [sys.executable, "-P", "-m", "lorepipe.mining.miner", repo.directory]
                Popen(
                    command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
                )


def _seal(content: bytes) -> bytes:
    return crc32(content).to_bytes(4)
