"""Finding and restoring stranded records, from the repository's state alone.

Any tool may rewrite history without running a hook. Its old commits stay within reach of other
refs, the reflogs or their notes, so they are compared with HEAD afterwards.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache
from typing import NamedTuple, TypeVar

from lorepipe.git.changes import list_changes
from lorepipe.git.commits import find_commits, read_commits
from lorepipe.git.note_refs import list_notes_tips
from lorepipe.git.notes import list_note_versions
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import GitError, Repository
from lorepipe.git.revisions import list_commits, read_reflog
from lorepipe.history import index
from lorepipe.history.memory import Memory
from lorepipe.history.read import CommitSet, parse_message, parse_note, read_notes
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Block, Declaration, declare
from lorepipe.protocol.values import end_of_day, parse_scope
from lorepipe.rewrites.inherit import CarriedRecord, is_carried
from lorepipe.rewrites.landings import SEARCHED, Unreached, find_landings
from lorepipe.rewrites.losses import name_record, says_all_of, share_a_sentence
from lorepipe.rewrites.squash import Preserved, add_to_note, preserve
from lorepipe.rewrites.stranded import Stranded, Stranding
from lorepipe.wire import Gap, Notice, Trailer

_REFLOG_READ = 1000

Item = TypeVar("Item")
Key = TypeVar("Key")


class _Candidate(NamedTuple):
    """A record as an unreachable commit declares it."""

    old: str
    block: Block
    is_in_note: bool


def search(
    repo: Repository, memory: Memory | None, earlier: Sequence[str], budget: float | None
) -> Stranding:
    """Find the stranded records. `earlier` are commits that refs once held.

    Without a `memory`, one is opened within `budget` seconds, and only if there is need.
    """
    if memory:
        earlier = [*earlier, *(memory.index.store.get("tips") or "").split()]
    try:
        with ExitStack() as stack:

            @cache
            def open_memory() -> Memory:
                if memory:
                    return memory
                return stack.enter_context(closing(Memory.open(repo, budget=budget, mine=False)))

            return _search(repo, open_memory, earlier)
    except GitError as error:
        # A damaged commit that HEAD does not even reach must not fail a query.
        return Stranding(notices=[_unsearched(str(error))])


def restore(
    repo: Repository, chosen: Sequence[Stranded], found: Stranding, *, dry_run: bool
) -> dict[str, Preserved]:
    """Copy the chosen records into the notes of the commits that have their changes.

    A copy is inherited, and so at most a claim. Returns what each of those commits was given.
    """
    by_ref = {each.ref: each for each in found.stranded}
    wanted = list(chosen)
    for each in wanted:
        # A `Supersedes` must name a record that history has.
        wanted += (by_ref[r] for r in each.supersedes if r in by_ref and by_ref[r] not in wanted)
    given = {}
    for new, group in _group(wanted, lambda each: each.new).items():
        olds = [old for each in group for old in each.olds]
        refs = {each.ref for each in group}
        if held := list(find_commits(repo, olds)):
            given[new] = preserve(repo, held, new, only=refs, dry_run=dry_run)
        else:
            records = list(_read_pruned(repo, olds, refs))
            given[new] = Preserved(records, written=records)
            if not dry_run:
                add_to_note(repo, new, records)
    return given


def _read_pruned(
    repo: Repository, olds: Sequence[str], refs: Collection[str]
) -> Iterator[CarriedRecord]:
    """Read records from the notes of commits that git no longer has."""
    for old, text in (read_notes(repo, olds) or {}).items():
        for _, block, _ in _wrap(old, parse_note(old, text), True):
            if block.ref in refs:
                content = list(filter(is_carried, block.trailers))
                scopes = list(map(parse_scope, values(block.trailers, "X-Scope")))
                yield CarriedRecord([declare(block, sha=old, source="note")], content, scopes)


def _search(
    repo: Repository, open_memory: Callable[[], Memory], earlier: Sequence[str]
) -> Stranding:
    assert repo.head
    annotated = set(list_note_versions(repo, list_notes_tips(repo)))
    # Git would walk all the way down to the oldest note in order to say this.
    annotated -= open_memory().held(annotated) if annotated else set()
    held = find_commits(repo, [*annotated, *earlier])
    shas = list_commits(
        repo,
        ["ORIG_HEAD", *held],
        [repo.head, *list_notes_tips(repo)],
        everywhere=True,
        ignore_missing=True,
        limit=SEARCHED,
        oldest_first=True,
    )
    commits = read_commits(repo, shas)
    mapped = _read_commit_map(repo, annotated)
    lacking = annotated - held.keys()
    notes = (read_notes(repo, [*shas, *mapped, *lacking]) if annotated else None) or {}
    candidates = [
        *(c for commit in commits for c in _wrap(commit.sha, parse_message(commit), False)),
        *(c for sha, text in notes.items() for c in _wrap(sha, parse_note(sha, text), True)),
    ]
    if not candidates:
        return Stranding()
    if index.UNFINISHED in open_memory().gaps:
        return Stranding(is_final=False)
    unreached = Unreached(open_memory(), commits)
    found = _compare(unreached, candidates, mapped)
    found.unjudged = sorted(lacking.intersection(found.waiting))
    if unreached.lacks_files:
        found.notices.append(_unsearched("this clone lacks some of the files to compare"))
    if len(shas) == SEARCHED or unreached.is_cut_short:
        found.notices.append(_unsearched(f"only the latest {SEARCHED:,} commits were read"))
    return found


def _compare(
    unreached: Unreached, candidates: Sequence[_Candidate], mapped: Mapping[str, str]
) -> Stranding:
    memory = unreached.memory
    missing = list(_select_missing(unreached, candidates))
    if not missing:
        return Stranding()
    olds = {each.old for each in missing}
    sources = CommitSet(memory.repo, unreached.list_family(olds))
    held = memory.held(mapped.values())
    landings = find_landings(unreached, sources, olds & unreached.commits.keys())
    landings |= {old: new for old, new in mapped.items() if new in held}
    waiting = {old: sources.paths.get(old, []) for old in sorted(olds - landings.keys())}
    landed = [each for each in missing if each.old in landings]
    if not landed:
        return Stranding(waiting=waiting)
    retired = _list_superseded(memory) | _list_deleted(memory.repo)
    successors = _group(memory.declared_by(landings.values()), lambda d: d.sha)
    lost = [
        each
        for each in landed
        if each.block.ref not in retired
        if not _was_edited(each, successors.get(landings[each.old], ()))
    ]
    return Stranding(list(_fold(lost, landings, sources)), waiting)


def _select_missing(unreached: Unreached, candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
    """Drop the records that HEAD has: under their ref in a later commit, or whole in any."""
    declared = unreached.memory.declarations(each.block.ref for each in candidates)
    by_ref = _group(declared, lambda d: d.ref)
    for each in candidates:
        if not any(
            (each.block.id and says_all_of(Block(other.trailers), each.block))
            or not unreached.descends_from(each.old, other.sha or "")
            for other in by_ref.get(each.block.ref, ())
        ):
            yield each


def _was_edited(candidate: _Candidate, successors: Iterable[Declaration]) -> bool:
    """Whether a record without an id lives on in the new commit, under another ref."""
    if candidate.block.id:
        return False
    is_alike = says_all_of if candidate.is_in_note else share_a_sentence
    return any(is_alike(Block(other.trailers), candidate.block) for other in successors)


def _fold(
    lost: Sequence[_Candidate], landings: Mapping[str, str], sources: CommitSet
) -> Iterator[Stranded]:
    """Yield each record once, as its latest commit has it. Amends leave several versions."""
    moves = read_reflog(sources.repo, limit=_REFLOG_READ) if lost else []
    visits = {sha: place for place, (sha, _) in enumerate(reversed(moves))}
    ranks = {c.sha: (c.time, visits.get(c.sha, -1)) for c in sources.commits}
    superseded = {ref for each in lost for ref in values(each.block.trailers, "Supersedes")}
    for ref, versions in _group(lost, lambda each: each.block.ref).items():
        olds = list(dict.fromkeys(each.old for each in versions))
        tips = [o for o in olds if not any(sources.reaches(n, o) for n in olds if n != o)]
        latest = max(tips, key=lambda old: ranks.get(old, (0, 0)))
        olds = [*(old for old in olds if old != latest and sources.reaches(latest, old)), latest]
        blocks = [each.block for each in versions if each.old in olds]
        trailers = [trailer for block in blocks for trailer in block.trailers]
        yield Stranded(
            ref,
            name_record(blocks[-1]),
            olds,
            landings[latest],
            supersedes=values(trailers, "Supersedes"),
            is_in_force=ref not in superseded and not _has_expired(trailers),
        )


def _has_expired(trailers: Sequence[Trailer]) -> bool:
    ends = [end_of_day(value) for value in values(trailers, "Expires")]
    return bool(ends and ends[-1] and ends[-1] < time.time())


def _list_superseded(memory: Memory) -> set[str]:
    successors = memory.declarations(memory.refs_with("Supersedes"))
    return {ref for each in successors for ref in values(each.trailers, "Supersedes")}


def _list_deleted(repo: Repository) -> set[str]:
    """Return the refs of the records that anyone has ever deleted from a note."""
    history = list_commits(repo, list_notes_tips(repo), merges=False)
    changed = list_changes(repo, history)
    edits: list[tuple[str, str]] = []
    for sha in history:
        # Git moves notes into subfolders as they grow in number, which is no edit.
        sides = [(each.path.replace("/", ""), each) for each in changed.of(sha)]
        after = {name: each.after for name, each in sides if each.status != "D"}
        before = {name: each.before for name, each in sides if each.status != "A"}
        edits += ((blob, after.get(n, "")) for n, blob in before.items() if blob != after.get(n))
    texts = read_blobs(repo, list({blob for edit in edits for blob in edit if blob}))
    refs = {
        blob: {each.block.ref for each in _wrap(blob, parse_note(blob, text), True)}
        for blob, text in texts.items()
    }
    return {ref for old, new in edits for ref in refs.get(old, set()) - refs.get(new, set())}


def _read_commit_map(repo: Repository, annotated: Collection[str]) -> dict[str, str]:
    """Read what `git filter-repo` made of each annotated commit. It prunes the old ones."""
    rows = map(str.split, repo.read_state("filter-repo/commit-map").splitlines())
    pairs = {row[0]: row[1] for row in rows if len(row) == 2 and row[0] != row[1]}
    return {old: pairs[old] for old in sorted(annotated) if old in pairs}


def _wrap(old: str, blocks: list[Block] | Gap, is_in_note: bool) -> list[_Candidate]:
    return [] if isinstance(blocks, Gap) else [_Candidate(old, b, is_in_note) for b in blocks]


def _group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _unsearched(reason: str) -> Notice:
    return Notice("unsearched", f"records that a rewrite left behind may be missed: {reason}")
