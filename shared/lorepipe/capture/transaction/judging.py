"""Which drafts stand for a capture: the verifier's word, then the policy's."""

import os
from collections.abc import Sequence
from contextlib import closing
from hashlib import file_digest, sha256
from typing import NamedTuple

from lorepipe.capture import binding
from lorepipe.capture.drafts import finish
from lorepipe.capture.pending.store import Pending
from lorepipe.capture.policy import Policy
from lorepipe.capture.verifier import verify as verify_drafts
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Gap, Rejection


class Source(NamedTuple):
    """A conversation, and how to know it again. A file may grow between two steps."""

    conversation: Conversation
    path: str | None = None
    text: str | None = None

    @classmethod
    def of_file(cls, path: str) -> "Source":
        from lorepipe.transcripts.reading import open_transcript

        return cls(open_transcript(path), os.path.realpath(path) if os.path.isfile(path) else None)

    @classmethod
    def of_text(cls, text: str) -> "Source":
        from lorepipe.transcripts.reading import transcript_of

        return cls(transcript_of(text), text=text)

    def hash(self) -> str | None:
        if self.path is None:
            return None if self.text is None else sha256(self.text.encode()).hexdigest()
        with open(self.path, "rb") as file:
            return file_digest(file, "sha256").hexdigest()


class Outcome(NamedTuple):
    """`pending.drafts` are the records that stood."""

    pending: Pending
    rejections: list[Rejection]
    gaps: list[Gap]


def mismatch(pending: Pending, detail: str) -> Outcome:
    return Outcome(pending.enter("empty", detail), [Rejection("source-mismatch", detail)], [])


def judge(
    repo: Repository,
    pending: Pending,
    policy: Policy,
    drafts: Sequence[Draft | Rejection],
    source: Source,
    given_diff: str | None,
) -> Outcome:
    diff = binding.diff_of(repo, pending.commit)
    if given_diff and not binding.is_part_of(given_diff, diff):
        change = "the commit's" if pending.commit else "what is staged"
        return mismatch(pending, f"the diff is not {change}")
    rejections = [each for each in drafts if isinstance(each, Rejection)]
    candidates = [each for each in drafts if isinstance(each, Draft)]
    results: list[Draft | Rejection] = []
    gaps: list[Gap] = []
    if candidates:
        tips = [pending.commit] if pending.commit else None
        with closing(Memory.open(repo, tips=tips)) as memory:
            results = verify_drafts(candidates, source.conversation, diff, memory)
            gaps = [*source.conversation.gaps, *memory.gaps]
    rejections += [each for each in results if isinstance(each, Rejection)]
    stood: list[Draft] = []
    for draft in finished([each for each in results if isinstance(each, Draft)]):
        if draft.commit and not (pending.commit or "").startswith(draft.commit):
            detail = "it was drafted for another commit; name that one with --commit"
            rejections.append(Rejection("source-mismatch", detail, draft.trailers))
        elif len(stood) >= policy.max_records_per_commit:
            detail = f"the policy's max_records_per_commit is {policy.max_records_per_commit}"
            rejections.append(Rejection("too-many-records", detail, draft.trailers))
        else:
            stood.append(draft)
    pending.drafts = stood
    pending.enter("verified" if stood else "empty")
    return Outcome(pending, rejections, gaps)


def finished(drafts: Sequence[Draft]) -> list[Draft]:
    return [finish(draft, "drafted") for draft in drafts]
