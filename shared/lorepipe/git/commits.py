"""Reading commits and other objects in bulk.

Commit ranges as users and CI systems write them.

Choosing commits as `git log` does.

Reading files out of commits one at a time, when each answer decides the next question.

Which files and folders some commits hold.

The commits that a user means by the arguments of a squash or a comparison.
"""

import os
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import IO, NamedTuple

from msgspec import Struct

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import TRUNK_REFS, Git, GitError, Repository
from lorepipe.text import decode, decode_path, encode_path
from lorepipe.wire import Gap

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


_FULL_ID_LENGTHS = (40, 64)


class Range(NamedTuple):
    tip: str
    commits: list[str]
    """Parents before children."""
    gaps: list[Gap]


def resolve_range(repo: Repository, text: str) -> Range:
    """`A..B`, or `A...B`, which means what it does in a pull request: B's own commits."""
    start, dots, end = text.partition("..." if "..." in text else "..")
    if not dots:
        example = f"{text}..HEAD" if text and repo.find_commit(text) else "origin/main..HEAD"
        given = text or "an empty value"
        raise LorepipeError(f"{given} is not a range; write it as A..B, such as {example}")
    tip = repo.commit(end or "HEAD")
    gaps = []
    if _is_lost_id(repo, start):
        base = _fork_point(repo, tip)
        checked = "the commits since trunk were" if base else "the last commit alone was"
        detail = (
            f"the range starts at {start[:12]}, which this clone does not hold (a new branch, a"
            f" force push or a shallow clone), so {checked} checked; fetch it or name another start"
        )
        gaps.append(Gap("unknown-range-start", detail))
        walk = [tip, f"^{base}"] if base else ["--max-count=1", tip]
    else:
        walk = [tip, f"^{repo.commit(start or 'HEAD')}"]
    commits = repo.text("rev-list", "--topo-order", "--reverse", *walk, "--").split()
    if repo.is_shallow and not shallow_edge(repo).isdisjoint(commits):
        detail = f"{text} reaches past the end of this shallow clone; run git fetch --unshallow"
        gaps.append(Gap("shallow-range", detail))
    return Range(tip, commits, gaps)


def find_trunk(repo: Repository) -> str | None:
    """The name of the branch that work is merged into."""
    if configured := repo.config.get("commitlore.trunk"):
        if not repo.find_commit(configured):
            raise LorepipeError(f"commitlore.trunk is {configured}, which names no commit")
        return configured
    return next((name for name, ref in TRUNK_REFS.items() if ref in repo.refs), None)


def shallow_edge(repo: Repository) -> set[str]:
    """The commits whose parents a shallow clone left behind."""
    if not repo.is_shallow:
        return set()
    with open(f"{repo.common_dir}/shallow", encoding="ascii") as file:
        return set(file.read().split())


def _is_lost_id(repo: Repository, name: str) -> bool:
    is_id = len(name) in _FULL_ID_LENGTHS and not name.lower().strip("0123456789abcdef")
    return is_id and not repo.find_commit(name)


def _fork_point(repo: Repository, tip: str) -> str | None:
    trunk = find_trunk(repo)
    base = trunk and repo.text("merge-base", repo.commit(trunk), tip, ok=(0, 1))
    return base if base and base != tip else None


def resolve_revisions(repo: Repository, word: str) -> list[str] | None:
    """The commits that a revision or range names, with `^` before those that it excludes."""
    if not word or word.startswith("-"):
        return None
    try:
        names = repo.text("rev-parse", word, "--").split()[:-1]
    except GitError:
        return None
    return ["^" * name.startswith("^") + repo.commit(name.removeprefix("^")) for name in names]


def branch_tips(repo: Repository) -> list[str]:
    """HEAD and what every branch, remote branch and tag points to. Notes and stashes are not."""
    refs = ("--branches", "--remotes", "--tags", *filter(None, [repo.head]))
    return repo.text("rev-list", "--no-walk", *refs, "--").split()


def check_date(repo: Repository, text: str) -> None:
    """`git log` takes any words that it cannot read for the present moment."""
    try:
        repo.run("config", "--type=expiry-date", f"--default={text}", "--get", "lorepipe.unset")
    except GitError:
        raise LorepipeError(f"'{text}' is not a date; write 2026-12-31 or '2 weeks ago'") from None


def select(
    repo: Repository, revisions: Sequence[str], options: Sequence[str]
) -> Iterator[list[str]]:
    """Commits in `git log`'s order, a few at a time, so that a reader may stop early."""
    if not revisions:
        return
    rest = b""
    with closing(repo.stream("rev-list", *options, *revisions, "--")) as chunks:
        for chunk in chunks:
            whole, _, rest = (rest + chunk).rpartition(b"\n")
            yield whole.decode().split()


class Blobs:
    """Keeps a `git cat-file` running. Raises GitError for what the clone lacks."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def find(self, commit: str, path: str) -> str | None:
        """The id of the file at `path`, if the commit has one."""
        name = encode_path(path)
        # To cat-file, a file that a partial clone lacks is the same as no file.
        if self._repo.is_partial or b"\n" in name or name.endswith(b"\r"):
            return self.listed(commit, path)
        header, _ = self._ask("--batch-check", commit.encode() + b":" + name)
        return header[0].decode() if len(header) == 3 and header[1] == b"blob" else None

    def listed(self, commit: str, path: str) -> str | None:
        """As `find`, but slower, and from the trees alone."""
        entry = self._repo.run("ls-tree", "-z", commit, "--", os.fsdecode(encode_path(path)))
        columns = entry.partition(b"\t")[0].split()
        return columns[2].decode() if columns and columns[1] == b"blob" else None

    def read(self, blob: str) -> bytes:
        header, answer = self._ask("--batch", blob.encode())
        if len(header) != 3:
            raise GitError(f"this clone lacks the object {blob}")
        return answer.read(int(header[2]) + 1)[:-1]

    def close(self) -> None:
        for mode in list(self._processes):
            self._stop(mode)

    def _ask(self, mode: str, request: bytes) -> tuple[list[bytes], IO[bytes]]:
        if mode not in self._processes:
            running = self._repo.start(
                ["cat-file", mode], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            self._processes[mode] = running.process
        process = self._processes[mode]
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(request + b"\n")
            process.stdin.flush()
        if not (header := process.stdout.readline()):
            self._stop(mode)
            raise GitError("git cat-file failed: an object is missing or damaged")
        return [] if header.endswith(b" missing\n") else header.split(), process.stdout

    def _stop(self, mode: str) -> None:
        with suppress(BrokenPipeError):
            self._processes.pop(mode).communicate()


_LS_TREE = ("ls-tree", "-z", "-t", "--name-only", "--full-tree")
_MOST_NAMED = 200  # Git tries each name on each entry, so for more a whole listing is quicker.
_LONGEST_NAMED = 500
_MOST_QUESTIONS = 8  # A hook asks fewer. Whoever asks more is better served by a whole listing.


class Listing:
    """Git is asked about a name once, and reads trees alone, which a blobless clone has."""

    def __init__(self, git: Git, commits: Sequence[str]) -> None:
        self._git = git
        self._commits = commits
        self._held = {""}
        self._asked = {""}
        self._questions = 0
        self._is_whole = False

    def holding(self, paths: Collection[str]) -> set[str]:
        """Those of `paths` that any of the commits holds."""
        if not self._is_whole and (fresh := set(paths) - self._asked):
            self._questions += 1
            is_few = len(fresh) <= _MOST_NAMED and self._questions <= _MOST_QUESTIONS
            by_name = is_few and all(map(_can_be_named, fresh))
            names = [os.fsdecode(path.encode()) for path in fresh] if by_name else []
            for commit in self._commits:
                found = self._git.run(*_LS_TREE, *([] if names else ["-r"]), commit, "--", *names)
                self._held.update(decode_path(found).split("\0"))
            self._asked |= fresh
            self._is_whole = not names
        return self._held.intersection(paths)


def _can_be_named(path: str) -> bool:
    """Whether git reads this argument as the very name."""
    is_plain = path.isprintable() and "\\" not in path
    return is_plain and len(path) <= _LONGEST_NAMED and {"", ".", ".."}.isdisjoint(path.split("/"))


_ALONE = "^!"


def squashed_range(repo: Repository, text: str) -> Range:
    """`A..B`, or git's `COMMIT^!` for one commit, which may be a merge or have no parent."""
    if text.endswith(_ALONE):
        sha = repo.commit(text.removesuffix(_ALONE))
        return Range(sha, [sha], [])
    # A guess at a missing start would carry, or compare, the wrong commits' records.
    found = resolve_range(repo, text)
    if any(gap.reason == "unknown-range-start" for gap in found.gaps):
        raise LorepipeError(f"{text} starts at a commit that this clone lacks; fetch it first")
    return found


def sides_of_rewrite(repo: Repository, old: str, new: str) -> tuple[Range, Range]:
    """Each side is a range, or a tip that stands for the commits which the other lacks."""
    ranges = {text: squashed_range(repo, text) for text in (old, new) if _is_range(text)}
    before, after = (ranges[t].tip if t in ranges else repo.commit(t) for t in (old, new))
    return (
        ranges.get(old) or resolve_range(repo, f"{after}..{before}"),
        ranges.get(new) or resolve_range(repo, f"{before}..{after}"),
    )


def _is_range(text: str) -> bool:
    return ".." in text or text.endswith(_ALONE)
