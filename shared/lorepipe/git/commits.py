"""Reading commits and other objects in bulk."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from lorepipe.decoding import decode, encode_path
from lorepipe.git.process import Git

# Git ends a message at its first NUL, so no field can hold one.
_FORMAT = ("--format=%x00%ct %P%n%an <%ae>%n%B%x00", "--encoding=UTF-8")
_LATEST_TIME = 2**63 - 1  # Git's dates are unsigned, and SQLite's integers are not.


class Commit(Struct, gc=False):
    sha: str
    parents: list[str]
    time: int
    """The committer's, in seconds since 1970."""
    author: str
    """`Name <address>`, as written: a mailmap could borrow a trusted name."""
    message: bytes

    @property
    def likeness(self) -> tuple[str, bytes]:
        """What a rebase keeps of a commit, and so how its copy is known."""
        return self.author, self.message.strip()


def walk(git: Git, tips: Sequence[str], known: Sequence[str] = ()) -> Iterator[Commit]:
    """The commits that `tips` reach and `known` do not, parents first."""
    # A known commit may have been pruned since, but a missing tip is an error.
    hidden = ["--ignore-missing", "--not", *known] if known else []
    order = ("--topo-order", "--reverse")
    return _parse(git.stream("rev-list", *order, *_FORMAT, *tips, *hidden, "--"))


def read_commits(git: Git, shas: Sequence[str]) -> list[Commit]:
    if not shas:
        return []
    listing = git.run("rev-list", "--no-walk=unsorted", *_FORMAT, "--stdin", stdin=lines(shas))
    return list(_parse([listing]))


def existing_commits(git: Git, names: Sequence[str]) -> dict[str, str]:
    """The full id of each of `names` that is a commit here."""
    if not names:
        return {}
    # Unlike cat-file, this does not die on an id that a partial clone would have to fetch.
    command = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--missing=allow-any")
    found = git.run(*command, "--stdin", stdin=lines(names)).decode().split()
    full = {sha[:size]: sha for size in set(map(len, names)) for sha in found}
    return {name: full[name] for name in names if name in full}


def read_blobs(git: Git, ids: Sequence[str]) -> dict[str, bytes]:
    """The content of each object, by the name it was asked for. Missing ones are left out."""
    output = git.run("cat-file", "--batch", stdin=lines(ids)) if ids else b""
    blobs, start = {}, 0
    for name in ids:
        body = output.index(b"\n", start) + 1
        size = output[start:body].split()[-1]
        start = body
        if size.isdigit():
            blobs[name] = output[body : body + int(size)]
            start += int(size) + 1
    return blobs


def lines(names: Iterable[str]) -> bytes:
    """Input for a `--stdin` or `--batch` command."""
    return encode_path("".join(f"{name}\n" for name in names))


def _parse(chunks: Iterable[bytes]) -> Iterator[Commit]:
    pending: list[bytes] = []
    for chunk in chunks:
        pending.append(chunk)
        if b"\0" not in chunk:
            continue
        fields = b"".join(pending).split(b"\0")
        whole = (len(fields) - 1) // 2 * 2
        pending = [b"\0".join(fields[whole:])]
        for header, body in zip(fields[0:whole:2], fields[1:whole:2], strict=True):
            numbers, author, message = body.split(b"\n", 2)
            time, _, parents = numbers.decode().partition(" ")
            sha = header.split()[-1].decode()
            yield Commit(
                sha, parents.split(), min(int(time or 0), _LATEST_TIME), decode(author), message
            )
