"""What set-up changed and what was there before, so that it can be undone exactly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct, field

from lorepipe.errors import LorepipeError
from lorepipe.storage import PRIVATE, read_if_present, write_whole

VERSION = 1


class Contents(Struct):
    """None is no file."""

    before: bytes | None
    after: bytes | None


class _Versioned(Struct):
    version: int = VERSION


class Receipt(_Versioned):
    """Files are on the receipt of their work tree; config is on that of the common directory."""

    files: dict[str, Contents] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    config_added: set[tuple[str, str]] = field(default_factory=set)
    config_removed: set[tuple[str, str]] = field(default_factory=set)


def receipt_path(git_dir: str) -> str:
    return os.path.join(git_dir, "lorepipe", "setup.json")


def read_receipt(git_dir: str) -> Receipt:
    """Without one that can be read, our entries can still be told from the user's."""
    path = receipt_path(git_dir)
    raw = read_if_present(path) or b"{}"
    try:
        if msgspec.json.decode(raw, type=_Versioned).version > VERSION:
            raise LorepipeError(f"a newer lorepipe wrote {path}; upgrade this one")
        return msgspec.json.decode(raw, type=Receipt)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Receipt()


@contextmanager
def amending(git_dir: str) -> Iterator[Receipt]:
    receipt = read_receipt(git_dir)
    yield receipt
    if receipt == Receipt():
        with suppress(FileNotFoundError):
            os.unlink(receipt_path(git_dir))
    else:
        # Private, since settings files hold keys.
        write_whole(receipt_path(git_dir), msgspec.json.encode(receipt), mode=PRIVATE)
