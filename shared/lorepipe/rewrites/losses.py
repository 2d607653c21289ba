"""Finding the records that a rewrite left behind or put back in force, and wording the warning."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from lorepipe.git.commits import Commit, find_commits, read_commits
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import is_ancestor, list_commits
from lorepipe.history.read import find_reverted_copy
from lorepipe.protocol.parse import may_hold_record, read_message
from lorepipe.protocol.records import Block, substance
from lorepipe.protocol.values import reverted_commits
from lorepipe.rewrites.note_copies import read_note_parts
from lorepipe.rewrites.stranded import write_verdicts
from lorepipe.text import counted, decode_document, escape_controls

Cause = Literal["removed", "dropped", "uncommitted", "differs", "secret", "unreverted"]
_RESTORE = "to restore it: cl-squash-preserve '{old}^!' --target {new}"
_WORDING: dict[Cause, tuple[str, str]] = {
    "removed": ("is no longer in the message of {new}", _RESTORE),
    "dropped": ("was left behind with commit {old}", _RESTORE),
    "uncommitted": ("of the undone commit {old} waits for its changes to be committed", _RESTORE),
    "differs": ("lost the later wording that {old} gave it", "to read that: git show -s {old}"),
    "secret": ("was left behind, since it holds a secret", "to read it: git show -s {old}"),
    "unreverted": (
        "is in force again, since its revert, {old}, does not name {new}",
        "to fix it, reword the revert to say: This reverts commit {new}.",
    ),
}
_COMMITS_SHOWN = 20
_EXCERPT = 60
_SENTENCES = ("Limit", "Ruled-out", "Warn")


class Loss(NamedTuple):
    """A record that a rewrite did not carry as it was."""

    block: Block
    cause: Cause
    old: str
    new: str
    """Where it would be restored."""


def read_records(commit: Commit) -> list[Block]:
    """Read the records of a commit's message."""
    return read_message(decode_document(commit.message)) if may_hold_record(commit.message) else []


def read_all_records(repo: Repository, shas: Sequence[str]) -> list[tuple[str, Block]]:
    """Read the records of these commits' messages and notes, each with its commit."""
    notes = read_note_parts(repo, set(shas)) if shas else {}
    return [
        (commit.sha, block)
        for commit in read_commits(repo, shas)
        for block in (*read_records(commit), *(p.block for p in notes.get(commit.sha, ())))
        if block
    ]


def find_left_behind(repo: Repository, shas: Sequence[str], cause: Cause, since: str) -> list[Loss]:
    """Return the records of dropped commits, less those that `since..HEAD` also has."""
    assert repo.head
    records = read_all_records(repo, shas)
    if not records:
        return []
    kept: dict[str, list[Block]] = {}
    for _, block in read_all_records(repo, list_commits(repo, [repo.head], [since])):
        kept.setdefault(block.ref, []).append(block)
    return [
        Loss(block, cause, sha, repo.head)
        for sha, block in records
        if not any(says_all_of(other, block) for other in kept.get(block.ref, ()))
    ]


def check_reworded_revert(repo: Repository, new: str, proposed: bytes) -> list[Loss]:
    """Check a commit made after `revert --no-commit` against git's proposed message."""
    targets = find_commits(repo, _reverted_names(proposed)).values()
    return find_unnamed_reverts(repo, read_commits(repo, [new])[0], targets)


def find_unnamed_reverts(repo: Repository, revert: Commit, targets: Iterable[str]) -> list[Loss]:
    """Return the records of `targets` that are in force since `revert` omits them."""
    names = tuple(_reverted_names(revert.message))
    found = find_reverted_copy(repo, revert) if names else None
    missed = [
        sha
        for sha in dict.fromkeys(targets)
        if sha not in (revert.sha, found) and not sha.startswith(names)
        if is_ancestor(repo, sha, revert.sha)
    ]
    # Opened again, to see the notes that were just carried.
    records = read_all_records(Repository(repo.directory), missed) if missed else []
    return [Loss(block, "unreverted", revert.sha, sha) for sha, block in records]


def says_all_of(one: Block, other: Block) -> bool:
    """Whether `one` has every trailer of `other`, apart from provenance and scope."""
    missing = substance(other.trailers) - substance(one.trailers)
    return all(trailer.key == "Provenance" for trailer in missing)


def share_a_sentence(one: Block, other: Block) -> bool:
    """Whether two records have a line of decision in common, as an edit of one would."""
    return any(
        each.key in _SENTENCES for each in substance(one.trailers) & substance(other.trailers)
    )


def report(repo: Repository, losses: Sequence[Loss]) -> list[str]:
    """Return the warnings for these losses, and remember that the user has had them."""
    final = (loss for loss in losses if loss.cause not in ("uncommitted", "unreverted"))
    write_verdicts(repo, "reported", (loss.block.ref for loss in final))
    return list(_describe(losses))


def name_record(block: Block) -> str:
    """Name a record. Agents read a hook's output, so it is quoted only if readers would."""
    from lorepipe.protocol.screen import screen_text, shown, spoken

    name = escape_controls(shown(block.ref))
    if block.id or screen_text(spoken(block.trailers)) is None:
        return name
    first = escape_controls(shown(f"{block.trailers[0].key}: {block.trailers[0].value}"))
    return f"{name} ({first[:_EXCERPT]}{'...' if len(first) > _EXCERPT else ''})"


def _describe(losses: Iterable[Loss]) -> Iterator[str]:
    """Yield a warning for each record, and one command for each commit."""
    groups: dict[tuple[Cause, str, str], dict[str, Block]] = {}
    for block, cause, old, new in losses:
        groups.setdefault((cause, old[:12], new[:12]), {})[block.ref] = block
    listed = list(groups.items())
    for (cause, old, new), blocks in listed[:_COMMITS_SHOWN]:
        fate, advice = (text.format(old=old, new=new) for text in _WORDING[cause])
        yield from (f"lorepipe: warning: record {name_record(b)} {fate}" for b in blocks.values())
        yield f"  {advice}"
    if more := sum(len(blocks) for _, blocks in listed[_COMMITS_SHOWN:]):
        yield (
            f"lorepipe: warning: and {counted(more, 'more record')};"
            " to list them: cl-validate --conserve ORIG_HEAD HEAD"
        )


def _reverted_names(message: bytes) -> list[str]:
    return [name for name, _ in reverted_commits(decode_document(message))]
