"""Reading commits in bulk, and their signatures."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from lorepipe.git.repository import Git, encode_lines
from lorepipe.text import decode

# Git ends a message at its first NUL, so no field can hold one.
_FORMAT = ("--format=%x00%ct %P%n%an <%ae>%n%B%x00", "--encoding=UTF-8")
_LATEST_TIME = 2**63 - 1  # Git's dates are unsigned, and SQLite's integers are not.


class Commit(Struct, gc=False):
    """A commit's id, parents, date, author and message."""

    sha: str
    parents: list[str]
    time: int
    """The committer's, in seconds since 1970."""
    author: str
    """`Name <address>`, as written: a mailmap could borrow a trusted name."""
    message: bytes

    @property
    def likeness(self) -> tuple[str, bytes]:
        """The author and message, which a rebase keeps and which so identify a copy."""
        return self.author, self.message.strip()


class Authorship(NamedTuple):
    """What an amend or a rebase keeps of a commit's header."""

    date: str
    """Seconds since 1970 and the offset, as in `1700000000 +0100`."""
    address: str
    subject: str


def walk(git: Git, tips: Sequence[str], known: Sequence[str] = ()) -> Iterator[Commit]:
    """Yield the commits that `tips` reach and `known` do not, parents first."""
    # A known commit may have been pruned since, but a missing tip is an error.
    hidden = ["--ignore-missing", "--not", *known] if known else []
    command = ("rev-list", "--topo-order", "--reverse", *_FORMAT, "--stdin", *hidden, "--")
    return _parse(git.stream(*command, stdin=encode_lines(tips)))


def read_commits(git: Git, shas: Sequence[str]) -> list[Commit]:
    """Read these commits, in the order given."""
    if not shas:
        return []
    listing = git.run(
        "rev-list", "--no-walk=unsorted", *_FORMAT, "--stdin", stdin=encode_lines(shas)
    )
    return list(_parse([listing]))


def find_commits(git: Git, names: Sequence[str]) -> dict[str, str]:
    """Map each of `names` that is a commit here to its full id."""
    if not names:
        return {}
    # Unlike cat-file, this does not die on an id that a partial clone would have to fetch.
    command = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--missing=allow-any")
    found = git.run(*command, "--stdin", stdin=encode_lines(names)).decode().split()
    full = {sha[:size]: sha for size in set(map(len, names)) for sha in found}
    return {name: full[name] for name in names if name in full}


def read_authorship(
    git: Git, tip: str, hidden: Sequence[str] = (), *, limit: int | None = None
) -> dict[str, Authorship]:
    """Return the authorship of each commit that `tip` reaches and `hidden` do not."""
    options = ["--ignore-missing", "--date=raw", "--format=%H%x00%ad%x00%ae%x00%s"]
    options += [f"--max-count={limit}"] if limit else []
    listing = git.text("log", *options, tip, *(f"^{sha}" for sha in hidden), "--")
    rows = (row.split("\0") for row in listing.split("\n") if row)
    return {sha: Authorship(*fields) for sha, *fields in rows}


def list_subjects(git: Git, tips: Sequence[str], *, limit: int) -> dict[str, str]:
    """Return the subject of each of the latest commits that are not merges."""
    options = (f"--max-count={limit}", "--no-merges", "--format=%H %s")
    rows = (row.partition(" ") for row in git.text("rev-list", *options, *tips, "--").split("\n"))
    return {sha: subject for sha, _, subject in rows if sha not in ("", "commit")}


def list_signers(git: Git, tip: str, *, limit: int = 1) -> list[str]:
    """Return the key's fingerprint for each of the latest commits that has a good signature."""
    # Not rev-list, which in git 2.39 reads no `gpg.*` setting and so verifies no SSH signature.
    options = (f"--max-count={limit}", "--no-show-signature", "--encoding=UTF-8")
    report = git.text("log", *options, "--format=%G? %GF", tip, "--", ok=(0, 128))
    return [row.removeprefix("G ") for row in report.split("\n") if row.startswith("G ")]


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
