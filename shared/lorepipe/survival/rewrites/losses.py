"""Telling the user which records a rewrite left behind, and how to get them back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from lorepipe.decoding import decode_document
from lorepipe.git.commits import Commit, read_commits
from lorepipe.git.repository import Repository
from lorepipe.printable import counted, one_line
from lorepipe.protocol.block import Block, substance
from lorepipe.protocol.messages import may_hold_record, read_message
from lorepipe.survival.rewrites.passages import read_notes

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
        "to mend it, reword the revert to say: This reverts commit {new}.",
    ),
}
_COMMITS_SHOWN = 20
_EXCERPT = 60


class Loss(NamedTuple):
    block: Block
    cause: Cause
    old: str
    new: str
    """Where it would be restored."""


def records_of(commit: Commit) -> list[Block]:
    return read_message(decode_document(commit.message)) if may_hold_record(commit.message) else []


def left_behind(
    repo: Repository, shas: Sequence[str], cause: Cause, gained: Sequence[str]
) -> list[Loss]:
    """The records of commits that became no other, unless the range `gained` has them too."""
    assert repo.head
    records = records_at(repo, shas)
    if not records:
        return []
    kept: dict[str, list[Block]] = {}
    for _, block in records_at(repo, repo.text("rev-list", *gained, "--").split()):
        kept.setdefault(block.ref, []).append(block)
    return [
        Loss(block, cause, sha, repo.head)
        for sha, block in records
        if not any(says_all_of(other, block) for other in kept.get(block.ref, ()))
    ]


def says_all_of(one: Block, other: Block) -> bool:
    missing = substance(other.trailers) - substance(one.trailers)
    return all(trailer.key == "Provenance" for trailer in missing)


def describe(losses: Iterable[Loss]) -> Iterator[str]:
    """A line for each record, and one command for each commit."""
    groups: dict[tuple[Cause, str, str], dict[str, Block]] = {}
    for block, cause, old, new in losses:
        groups.setdefault((cause, old[:12], new[:12]), {})[block.ref] = block
    listed = list(groups.items())
    for (cause, old, new), blocks in listed[:_COMMITS_SHOWN]:
        fate, mend = (text.format(old=old, new=new) for text in _WORDING[cause])
        yield from (f"lorepipe: warning: record {_name(b)} {fate}" for b in blocks.values())
        yield f"  {mend}"
    if more := sum(len(blocks) for _, blocks in listed[_COMMITS_SHOWN:]):
        yield (
            f"lorepipe: warning: and {counted(more, 'more record')};"
            " to list them: cl-validate --conserve ORIG_HEAD HEAD"
        )


def records_at(repo: Repository, shas: Sequence[str]) -> list[tuple[str, Block]]:
    notes = read_notes(repo, set(shas)) if shas else {}
    return [
        (commit.sha, block)
        for commit in read_commits(repo, shas)
        for block in (*records_of(commit), *(p.block for p in notes.get(commit.sha, ())))
        if block
    ]


def _name(block: Block) -> str:
    """Agents read a hook's output too, so a record is quoted only if readers would quote it."""
    from lorepipe.protocol.screening import screen_text, shown, spoken

    name = one_line(shown(block.ref))
    if block.id or screen_text(spoken(block.trailers)) is None:
        return name
    first = one_line(shown(f"{block.trailers[0].key}: {block.trailers[0].value}"))
    return f"{name} ({first[:_EXCERPT]}{'...' if len(first) > _EXCERPT else ''})"
