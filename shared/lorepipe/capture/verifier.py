"""The one verifier: every draft passes here on its way into git, whoever wrote it."""

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING

from lorepipe.capture import shape
from lorepipe.capture.grounding import Grounds
from lorepipe.capture.rejections import reject
from lorepipe.capture.standing import Standing
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Rejection

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory


def verify(
    drafts: Iterable[Draft | Rejection],
    conversation: Conversation,
    diff: str,
    memory: "Memory | None",
) -> list[Draft | Rejection]:
    """An outcome for each draft, in order. One fault drops a record, and rejections pass through.

    The conversation is read once, or not at all if no draft has the right shape.
    """
    outcomes = [shape.check(each) if isinstance(each, Draft) else each for each in drafts]
    shapely = [each for each in outcomes if isinstance(each, Draft)]
    if not shapely:
        return outcomes
    grounds, standing = Grounds(shapely, conversation, diff), Standing(shapely, memory)

    def judge(draft: Draft) -> Draft | Rejection:
        conflicts = standing.faults(draft, quotes_person=grounds.quotes_person(draft))
        if fault := next(chain(grounds.faults(draft), conflicts), None):
            return reject(draft, fault)
        standing.admit(draft)
        return grounds.located(draft)

    return [judge(each) if isinstance(each, Draft) else each for each in outcomes]
