"""Writing files so that a kill or a full disk leaves the old content or the new, never half."""

import os
import stat
from contextlib import suppress
from zlib import adler32, crc32

PRIVATE = 0o600


def digest(text: str) -> str:
    """A file name for anyone's text. Importing hashlib would cost more than a hook's work does."""
    raw = text.encode(errors="replace")
    return f"{crc32(raw):08x}{adler32(raw):08x}"


def is_project_file(path: str, root: str) -> bool:
    """Whether `path` leads to a place in the work tree. A clone's links are anyone's choice."""
    inside = os.path.join(os.path.realpath(root), "")
    target = os.path.realpath(path)
    return target.startswith(inside) and ".git" not in target[len(inside) :].lower().split(os.sep)


def read_if_present(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_whole(
    path: str, content: bytes, *, mode: int | None = None, durable: bool = True
) -> None:
    """Replace the file, or what it links to. Without `mode`, it keeps the one that it has."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if mode is None:
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(os.stat(path).st_mode)
    partial = f"{path}.{os.urandom(4).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            if mode is not None:
                os.chmod(partial, mode)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(partial)
        if isinstance(error, OSError):
            error.filename, error.filename2 = path, None
        raise
