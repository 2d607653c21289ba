"""Choosing commits: ancestry, refs, the reflog, and ranges as users and CI systems write them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import TRUNK_REFS, Git, GitError, Repository, encode_lines
from lorepipe.wire import Gap

_FULL_ID_LENGTHS = (40, 64)
_ALONE = "^!"


class Range(NamedTuple):
    """The commits of a range, and what kept us from seeing all of it."""

    tip: str
    commits: list[str]
    """Parents before children."""
    gaps: list[Gap]


class ReflogEntry(NamedTuple):
    """One move of a ref: where it went, and what git says moved it."""

    sha: str
    action: str


def list_commits(
    git: Git,
    tips: Iterable[str],
    hidden: Iterable[str] = (),
    *,
    limit: int | None = None,
    oldest_first: bool = False,
    first_parent: bool = False,
    merges: bool | None = None,
    ignore_missing: bool = False,
    everywhere: bool = False,
) -> list[str]:
    """List the commits that `tips` reach and `hidden` do not, children before parents.

    `limit` keeps the newest. `merges` keeps only merges if true, and leaves them out if false.
    With `everywhere`, every ref, work tree and reflog entry is a tip too.
    """
    options = ["--reverse"] * oldest_first + ["--first-parent"] * first_parent
    options += [] if limit is None else [f"--max-count={limit}"]
    options += [] if merges is None else ["--merges" if merges else "--no-merges"]
    options += ["--ignore-missing"] * ignore_missing + ["--all", "--reflog"] * everywhere
    # Any order makes git walk the whole history before it prints, and one line needs none.
    options += [] if limit == 1 or first_parent else ["--topo-order"]
    return _rev_list(git, tips, hidden, *options).split()


def list_by_date(git: Git, tips: Iterable[str], *, limit: int | None = None) -> list[str]:
    """List the commits that `tips` reach, newest first. With a `limit`, only those are walked."""
    return _rev_list(git, tips, (), f"--max-count={limit}" if limit else "--date-order").split()


def list_parents(git: Git, tips: Iterable[str], hidden: Iterable[str] = ()) -> dict[str, list[str]]:
    """Map each commit that `tips` reach and `hidden` do not to its parents, oldest first."""
    options = ("--parents", "--topo-order", "--reverse", "--ignore-missing")
    rows = map(str.split, _rev_list(git, tips, hidden, *options).splitlines())
    return {sha: parents for sha, *parents in rows}


def list_roots(git: Git, tips: Iterable[str], hidden: Iterable[str] = ()) -> list[str]:
    """List the commits with no parent that `tips` reach and `hidden` do not."""
    return _rev_list(git, tips, hidden, "--max-parents=0").split()


def count_commits(git: Git, tips: Iterable[str]) -> int:
    return int(_rev_list(git, tips, (), "--count"))


def find_by_message(
    git: Git, tip: str, hidden: Iterable[str], patterns: Sequence[str]
) -> str | None:
    """Return the newest commit whose message has a line for each basic regular expression."""
    greps = [f"--grep={pattern}" for pattern in patterns]
    options = ("-1", "--ignore-missing", "--basic-regexp", "--all-match", *greps)
    return _rev_list(git, [tip], hidden, *options).strip() or None


def rewind(git: Git, tips: Sequence[str], moment: float) -> list[str]:
    """Return where each tip stood at a moment, by first parents, if history goes back so far."""
    since = f"--max-age={max(int(moment), 0) + 1}"
    rows = map(
        str.split, _rev_list(git, tips, (), "--first-parent", "--parents", since).split("\n")
    )
    later = {row[0]: row[1:2] for row in rows if row}
    parents = {parent for first in later.values() for parent in first}
    return [sha for sha in dict.fromkeys([*tips, *sorted(parents)]) if sha not in later]


def is_ancestor(git: Git, commit: str, tip: str) -> bool:
    """Whether `commit` is `tip` or one of its ancestors."""
    return not list_commits(git, [commit], [tip], limit=1)


def find_unreached(git: Git, shas: Collection[str], tips: Iterable[str]) -> set[str]:
    """Return those of `shas`, all commits that we hold, that none of `tips` reaches."""
    beyond = _rev_list(git, shas, tips, "--ignore-missing", "--missing=allow-any")
    return set(beyond.split()).intersection(shas)


def merge_base(git: Git, one: str, other: str) -> str | None:
    """Return the best common ancestor of two commits, if they have one."""
    return git.text("merge-base", one, other, ok=(0, 1)) or None


def list_shared_tips(git: Git, tips: Sequence[str], other: str) -> set[str]:
    """Return commits that together reach all the history which `tips` share with `other`."""
    beyond = list_parents(git, tips, [other])
    return set(tips).union(*beyond.values()) - beyond.keys()


def abbreviate(git: Git, sha: str) -> str:
    """Shorten an id to 12 digits, or as many more as make it unique."""
    return git.text("rev-parse", "--short=12", sha)


def read_ref(git: Git, ref: str) -> str | None:
    """Return what a ref points to right now, if it exists."""
    return git.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)) or None


def list_refs(git: Git, *prefixes: str, containing: str | None = None) -> dict[str, str]:
    """Map the refs under any of `prefixes`, or all refs, to what they point to."""
    only = [f"--contains={containing}"] if containing else []
    rows = git.text("for-each-ref", "--format=%(refname) %(objectname)", *only, *prefixes)
    return dict(row.split(" ") for row in rows.split("\n") if row)


def update_ref(git: Git, ref: str, sha: str, *, old: str | None = None) -> None:
    """Point a ref at `sha`. Given `old`, fail unless it is there now; "" means absent."""
    git.run("update-ref", ref, sha, *([] if old is None else [old]))


def delete_ref(git: Git, ref: str) -> None:
    git.run("update-ref", "-d", ref)


def current_branch(git: Git) -> str | None:
    """Return the name of the branch that is checked out, or None if HEAD is detached."""
    ref = git.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    return ref.removeprefix("refs/heads/") or None


def read_reflog(git: Git, ref: str = "HEAD", *, limit: int) -> list[ReflogEntry]:
    """Return a ref's latest moves, newest first. Empty if it has no reflog."""
    options = ("--walk-reflogs", f"--max-count={limit}", "--ignore-missing", "--format=%H %gs")
    rows = git.text("log", *options, ref, "--", ok=(0, 128)).split("\n")
    return [ReflogEntry(*row.partition(" ")[::2]) for row in rows if row]


def find_in_reflog(git: Git, words: str) -> str | None:
    """Return where HEAD went in its latest move whose action holds `words`."""
    search = ("--walk-reflogs", "--max-count=1", "--fixed-strings", f"--grep-reflog={words}")
    return git.text("log", *search, "--format=%H", "HEAD", "--") or None


def list_next_parents(repo: Repository) -> list[str]:
    """Return the parents that the next commit will have: HEAD, and whatever is being merged."""
    merged = map(repo.find_commit, repo.read_state("MERGE_HEAD").split())
    return list(filter(None, [repo.head, *merged]))


def list_branch_tips(repo: Repository) -> list[str]:
    """Return HEAD and the commit of every branch, remote branch and tag."""
    refs = ("--branches", "--remotes", "--tags", *filter(None, [repo.head]))
    return repo.text("rev-list", "--no-walk", *refs, "--").split()


def find_trunk(repo: Repository) -> str | None:
    """Return the name of the branch that work is merged into."""
    if configured := repo.config.get("commitlore.trunk"):
        if not repo.find_commit(configured):
            raise LorepipeError(f"commitlore.trunk is {configured}, which names no commit")
        return configured
    return next((name for name, ref in TRUNK_REFS.items() if ref in repo.refs), None)


def read_shallow_edge(repo: Repository) -> set[str]:
    """Return the commits whose parents a shallow clone lacks."""
    if not repo.is_shallow:
        return set()
    with open(f"{repo.common_dir}/shallow", encoding="ascii") as file:
        return set(file.read().split())


def resolve_range(repo: Repository, text: str) -> Range:
    """Resolve `A..B`, or `A...B`, which means B's own commits, as in a pull request."""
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
    else:
        base = repo.commit(start or "HEAD")
    commits = list_commits(repo, [tip], [base], oldest_first=True) if base else [tip]
    if repo.is_shallow and not read_shallow_edge(repo).isdisjoint(commits):
        detail = f"{text} reaches past the end of this shallow clone; run git fetch --unshallow"
        gaps.append(Gap("shallow-range", detail))
    return Range(tip, commits, gaps)


def resolve_squashed_range(repo: Repository, text: str) -> Range:
    """Resolve `A..B`, or `COMMIT^!` for one commit, which may be a merge or a root."""
    if text.endswith(_ALONE):
        sha = repo.commit(text.removesuffix(_ALONE))
        return Range(sha, [sha], [])
    # A guess at a missing start would carry, or compare, the wrong commits' records.
    found = resolve_range(repo, text)
    if any(gap.reason == "unknown-range-start" for gap in found.gaps):
        raise LorepipeError(f"{text} starts at a commit that this clone lacks; fetch it first")
    return found


def resolve_rewrite(repo: Repository, old: str, new: str) -> tuple[Range, Range]:
    """Resolve a rewrite's two sides. A bare tip means the commits that the other lacks."""
    ranges = {text: resolve_squashed_range(repo, text) for text in (old, new) if _is_range(text)}
    before, after = (ranges[t].tip if t in ranges else repo.commit(t) for t in (old, new))
    return (
        ranges.get(old) or resolve_range(repo, f"{after}..{before}"),
        ranges.get(new) or resolve_range(repo, f"{before}..{after}"),
    )


def resolve_revisions(repo: Repository, word: str) -> list[str] | None:
    """Resolve a revision or range to commits, with `^` before those that it excludes."""
    if not word or word.startswith("-"):
        return None
    try:
        names = repo.text("rev-parse", word, "--").split()[:-1]
    except GitError:
        return None
    return ["^" * name.startswith("^") + repo.commit(name.removeprefix("^")) for name in names]


def check_date(repo: Repository, text: str) -> None:
    """Raise unless git can read `text` as a date. `git log` would take it for the present."""
    try:
        repo.run("config", "--type=expiry-date", f"--default={text}", "--get", "lorepipe.unset")
    except GitError:
        raise LorepipeError(f"'{text}' is not a date; write 2026-12-31 or '2 weeks ago'") from None


def select(
    repo: Repository, revisions: Sequence[str], options: Sequence[str]
) -> Iterator[list[str]]:
    """Yield commits in `git log`'s order, a few at a time, so that a reader may stop early."""
    if not revisions:
        return
    rest = b""
    listing = repo.stream("rev-list", *options, "--stdin", "--", stdin=encode_lines(revisions))
    with closing(listing) as chunks:
        for chunk in chunks:
            whole, _, rest = (rest + chunk).rpartition(b"\n")
            yield whole.decode().split()


def _is_lost_id(repo: Repository, name: str) -> bool:
    is_id = len(name) in _FULL_ID_LENGTHS and not name.lower().strip("0123456789abcdef")
    return is_id and not repo.find_commit(name)


def _fork_point(repo: Repository, tip: str) -> str | None:
    trunk = find_trunk(repo)
    base = trunk and merge_base(repo, repo.commit(trunk), tip)
    return base if base and base != tip else None


def _is_range(text: str) -> bool:
    return ".." in text or text.endswith(_ALONE)


def _rev_list(git: Git, tips: Iterable[str], hidden: Iterable[str], *options: str) -> str:
    """Run `rev-list`. Revisions go by stdin, since there may be more than fit a command line."""
    if not (wanted := list(tips)):
        return "0" if "--count" in options else ""
    revisions = encode_lines([*wanted, *(f"^{sha}" for sha in hidden)])
    return git.run("rev-list", *options, "--stdin", "--", stdin=revisions).decode()
