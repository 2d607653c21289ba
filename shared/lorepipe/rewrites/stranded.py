"""The list of stranded records: those that HEAD no longer reaches, though their change is there.

`safety_net` finds them. This module keeps its answer until a ref moves, and remembers which
records the user has already heard of or settled. Queries import it, so it stays light.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from lorepipe.files import State, digest, read_if_present, write_whole
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_refs
from lorepipe.text import counted
from lorepipe.wire import Notice

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory

Verdict = Literal["named", "reported", "dismissed", "restored"]
"""A hook named it as stranded, or reported its loss as it happened; the user let it go, or got it
back."""

ADVICE = "to restore: commitlore recover (or, to let go: commitlore recover --dismiss)"
_INDEX_SECONDS = 3.0
_NAMED_AT_ONCE = 20


class Stranded(Struct):
    """A record whose commit was replaced by one that lacks it."""

    ref: str
    name: str
    """Its ref, and for one without an id its first words, screened for showing."""
    olds: list[str]
    """The commits that declare it, oldest first."""
    new: str
    """The commit of HEAD's history that has its change."""
    supersedes: list[str] = []
    """The stranded records that it retires, which are restored with it."""
    is_in_force: bool = True

    def describe(self) -> str:
        return (
            f"record {self.name} was left behind with commit {self.olds[-1][:12]},"
            f" though its change is in {self.new[:12]}"
        )


class Stranding(Struct):
    """What one search found."""

    stranded: list[Stranded] = []
    waiting: dict[str, list[str]] = {}
    """The other commits with a record that HEAD lacks, and the files that each changes."""
    unjudged: list[str] = []
    """Those of them that this clone lacks: pruned, or never fetched. Only their notes are here."""
    notices: list[Notice] = []
    """What the search could not look at."""
    is_final: bool = True
    """False while the index is being built."""
    refs: str = ""
    """A digest of the refs as they were at the search."""


def list_stranded(repo: Repository, memory: "Memory | None" = None) -> list[Stranded]:
    """Return the stranded records that are in force and not yet settled."""
    return [] if repo.is_rebasing else select_unsettled(repo, look_up(repo, memory).stranded)


def report_stranded(repo: Repository, memory: "Memory") -> list[Notice]:
    """Return a notice for each unsettled record, and for what could not be searched."""
    if repo.is_rebasing:
        return []  # Its hook carries the records at its end.
    found = look_up(repo, memory)
    details = (each.describe() for each in select_unsettled(repo, found.stranded))
    notices = [Notice("stranded", f"{detail}; run commitlore recover") for detail in details]
    return notices + found.notices


def announce(repo: Repository) -> list[str]:
    """Return the lines with which a hook names newly stranded records, each only once.

    This also tells the hook scripts when they next need to start Python: when HEAD moves other
    than by a commit, or a commit changes a file for which an unreached commit has a record.
    """
    found = look_up(repo, budget=_INDEX_SECONDS)
    if not (repo.head and found.is_final):
        return []
    heard = _read_verdicts(repo)
    news = [each for each in found.stranded if each.is_in_force and each.ref not in heard]
    write_verdicts(repo, "named", (each.ref for each in news))
    watched = {path for paths in found.waiting.values() for path in paths}
    for state, rows in ((State.WATCHED, sorted(watched)), (State.SEEN, [repo.head])):
        content = "".join(f"{row}\n" for row in rows).encode()
        write_whole(state.under(repo.git_dir), content, durable=False)
    lines = [f"lorepipe: warning: {each.describe()}" for each in news[:_NAMED_AT_ONCE]]
    if more := len(news) - len(lines):
        rest = counted(more, "more record")
        lines.append(f"lorepipe: warning: and {rest}; commitlore recover --dry-run lists them")
    return [*lines, f"  {ADVICE}"] if lines else []


def look_up(
    repo: Repository, memory: "Memory | None" = None, *, budget: float | None = None
) -> Stranding:
    """Return the last search's findings, or search again if any ref has moved since."""
    if repo.head is None:
        return Stranding()
    path, refs = State.STRANDED.under(repo.git_dir), _digest_refs(repo)
    last = Stranding()
    with suppress(OSError, msgspec.DecodeError):
        last = msgspec.json.decode(read_if_present(path) or b"", type=Stranding)
    if last.refs == refs:
        return last
    from lorepipe.rewrites.safety_net import search

    # A deleted branch takes its reflog with it, so the commits met before are looked at again.
    earlier = [*last.waiting, *(old for each in last.stranded for old in each.olds)]
    found = search(repo, memory, [*earlier, *repo.read_state(State.SEEN).split()], budget)
    if found.is_final and (memory is None or memory.cache_folder):
        found.refs = refs
        with suppress(OSError):  # The git directory may be read-only.
            write_whole(path, msgspec.json.encode(found), durable=False)
    return found


def select_unsettled(repo: Repository, stranded: Iterable[Stranded]) -> list[Stranded]:
    """Keep the records in force that no hook has reported and the user has not dismissed."""
    verdicts = _read_verdicts(repo)
    return [s for s in stranded if s.is_in_force and verdicts.get(s.ref, "named") == "named"]


def write_verdicts(repo: Repository, verdict: Verdict, refs: Iterable[str]) -> None:
    """Remember, for all work trees of this clone, what became of these records."""
    if rows := b"".join(msgspec.json.encode([ref, verdict]) + b"\n" for ref in refs):
        with open(State.SETTLED.under(repo.common_dir), "ab") as file:
            file.write(b"\n" + rows)  # A killed writer may have left half a line.


def forget_verdicts(repo: Repository, refs: Iterable[str]) -> None:
    """Treat these records as never lost, now that they have been restored."""
    write_verdicts(repo, "restored", _read_verdicts(repo).keys() & refs)


def _read_verdicts(repo: Repository) -> dict[str, str]:
    verdicts = {}
    for row in (read_if_present(State.SETTLED.under(repo.common_dir)) or b"").splitlines():
        # Without its row, a record is only listed again.
        with suppress(msgspec.DecodeError):
            ref, verdict = msgspec.json.decode(row, type=tuple[str, str])
            verdicts[ref] = verdict
    return {ref: verdict for ref, verdict in verdicts.items() if verdict != "restored"}


def _digest_refs(repo: Repository) -> str:
    """Digest all that a search starts from. HEAD's reflog grows with work on a detached HEAD."""
    reflog = os.path.join(repo.git_dir, "logs", "HEAD")
    size = os.path.getsize(reflog) if os.path.exists(reflog) else 0
    return digest(f"{repo.head} {size} {repo.is_shallow} {list_refs(repo)}")
