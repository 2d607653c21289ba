"""The guard's verdict on an edit: what denies it, and what the agent should know."""

from collections.abc import Sequence

from lorepipe.errors import MIB
from lorepipe.git.patch import FilePatch
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import Rulebook
from lorepipe.guard.verdict import Verdict
from lorepipe.history.gaps import UNFINISHED
from lorepipe.history.memory import Memory
from lorepipe.protocol.screening import shown
from lorepipe.wire import Match

_MOST_WEIGHED = MIB  # More would outlast a host's patience, and is no one's hand-written code.


def guard(
    memory: Memory, patches: Sequence[FilePatch], *, tripwires_only: bool
) -> tuple[list[Match], list[Match]]:
    """The matches that may deny the edit, and all matches."""
    if not (files := [patch for patch in patches if patch.added]):
        return [], []
    size = sum(len(line.text) for file in files for line in file.added)
    if tripwires_only or size > _MOST_WEIGHED:
        book = Rulebook([], memory.by_refs, forbidding=memory.refs_with("X-Forbid"))
    else:
        book = Rulebook.of_memory(memory)
    found = Verdict(Proposal("the edit", files=files), book, memory).matches()
    matches = list({(m.record_id, m.alternative, m.path): m for m in found}.values())
    # The part of history that is still unread may retire the record.
    if UNFINISHED in memory.gaps:
        return [], matches
    return [match for match in matches if _denies(match, files)], matches


def _denies(match: Match, files: Sequence[FilePatch]) -> bool:
    """A line that already held the forbidden text may still be edited."""
    if match.basis != "tripwire" or match.trust != "directive":
        return False
    own = [file for file in files if shown(file.path) == match.path]
    added = sum(line.text.count(match.alternative) for file in own for line in file.added)
    removed = sum(line.text.count(match.alternative) for file in own for line in file.removed)
    return added > removed
