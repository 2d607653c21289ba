"""The MCP tools that take a decision from the conversation to the next commit.

The agent may have moved to another work tree since the server started, so each tool first works
out which one the capture belongs to.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from lorepipe.capture import pending
from lorepipe.capture import stage as transaction
from lorepipe.capture.drafts import read_drafts
from lorepipe.capture.pending import Pending, find, open_store
from lorepipe.capture.quoted import QuotedTrailer, record_quoted
from lorepipe.errors import LorepipeError
from lorepipe.files import State
from lorepipe.git.changes import list_staged
from lorepipe.git.repository import Repository
from lorepipe.git.worktree import find_hooks_folder, list_work_trees
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.mcp.replies import (
    PAGE_BYTES,
    Paged,
    clip,
    clip_message,
    format_accepted,
    format_match,
    format_rejected,
    format_trailer,
    take_page,
)
from lorepipe.mcp.request import Arguments, InWorkTree, Json, Operation, Request
from lorepipe.wire import Notice, Rejection

_MOST_PATHS = 5
_DISCLOSURE = (
    "Advice only: matches are the ruled-out alternatives that the staged change may revive."
    " Matching goes by words and can miss one, so an empty list is no approval."
)

Nonce = Annotated[
    str, Meta(pattern="^[0-9a-f]{32}$", description="From commitlore_prepare_capture.")
]
Transcript = Annotated[
    str,
    Meta(
        description="The conversation as text, word for word, with each turn starting a line with"
        " User: or Assistant:. The turns that hold the decision are enough."
    ),
]


class PrepareArguments(InWorkTree, kw_only=True):
    transcript: Transcript
    unattended: Annotated[
        bool, Meta(description="Nobody will be asked. Refused unless the policy allows it.")
    ] = False


class VerifyArguments(InWorkTree, kw_only=True):
    nonce: Nonce
    draft: Annotated[str, Meta(description='JSON text: {"records": [...]}, or the array alone.')]
    transcript: Annotated[str, Meta(description="The same text that you gave to prepare.")]
    diff: Annotated[str, Meta(description="The output of git diff --cached, or a part of it.")]


class StageArguments(InWorkTree, kw_only=True):
    nonce: Nonce


class QuotedArgument(Arguments, kw_only=True):
    key: Annotated[str, Meta(description="Ruled-out, Limit or Warn; also Supersedes, X-Scope.")]
    value: Annotated[str, Meta(description="One line. For Ruled-out: WHAT | WHY.")]
    quote: Annotated[
        str, Meta(description="The words of this conversation that say so, copied exactly.")
    ] = ""


class RecordArguments(InWorkTree, kw_only=True):
    trailers: Annotated[list[QuotedArgument], Meta(max_length=200)]
    commit: (
        Annotated[str, Meta(min_length=1, description="Default: what is staged, or else HEAD.")]
        | UnsetType
    ) = UNSET
    transcript: (
        Annotated[str, Meta(description="Only if an error asks for it: the quoted turns.")]
        | UnsetType
    ) = UNSET


def record(request: Request, given: RecordArguments) -> Json:
    repo = request.open_repository(given.named_tree)
    commit = None if given.commit is UNSET else repo.commit(given.commit)
    if commit is None and given.named_tree is None:
        _check_staged_elsewhere(request, repo)
    outcome = record_quoted(
        repo,
        [QuotedTrailer(each.key, each.value, each.quote) for each in given.trailers],
        commit=commit,
        transcript=None if given.transcript is UNSET else _read_transcript(given.transcript),
    )
    request.report(*outcome.gaps)
    pending = outcome.pending
    if pending.is_staged:
        _check_hook(request, repo)
    trailers = [trailer for draft in pending.drafts for trailer in draft.trailers]
    return {
        "recorded": pending.is_staged or pending.phase == "consumed",
        "phase": pending.phase,
        "detail": _describe_phase(pending),
        "recordId": next(iter(pending.record_ids), None),
        "commit": pending.commit,
        "trailers": [format_trailer(trailer) for trailer in trailers],
        "paths": [clip(path) for path in outcome.paths[:_MOST_PATHS]],
        "pathsOmitted": max(len(outcome.paths) - _MOST_PATHS, 0),
        "rejected": _list_rejected(request, outcome.rejections),
    }


def prepare(request: Request, given: PrepareArguments) -> Json:
    source = _read_transcript(given.transcript)
    repo = _choose_tree(request, given.named_tree)
    prepared = transaction.prepare(repo, source, unattended=given.unattended)
    pending, policy = prepared.pending, prepared.policy
    advisory = _guard_staged(request, repo)
    request.report(*source.conversation.gaps)
    return {
        "nonce": pending.id,
        "work_tree": clip(repo.directory, 4096),
        "base_head": pending.binding.base,
        "staged_diff_hash": prepared.diff_hash,
        "staged_tree_oid": prepared.tree,
        "policy_identity_hash": pending.policy,
        "source_hashes": {"transcript": pending.transcript_hash, "diff": prepared.diff_hash},
        "policy_error": policy.error and clip_message(policy.error),
        "guard_advisory": advisory,
        "prompt": prepared.prompt,
    }


def verify(request: Request, given: VerifyArguments) -> Json:
    if not given.draft.strip():
        raise LorepipeError('the draft is empty; for no record, pass {"records": []}')
    source, drafts = _read_transcript(given.transcript), read_drafts(given.draft)
    repo = _find_tree_of(request, given.nonce, given.named_tree)
    _refuse_other_trees_diff(repo, given.diff)
    pending, rejections, gaps = transaction.verify(repo, given.nonce, drafts, source, given.diff)
    request.report(*gaps)
    result = "partial" if rejections else "pass"
    return {
        "validation_result": result if pending.drafts else "empty",
        "accepted": [format_accepted(draft) for draft in pending.drafts],
        "rejected": _list_rejected(request, rejections),
        "incomplete": bool(gaps),
        "overlap_check": "canonical_exact_only",
    }


def stage(request: Request, given: StageArguments) -> Json:
    repo = _find_tree_of(request, given.nonce, given.named_tree)
    with open_store(repo.git_dir) as store:
        pending = find(store.captures, given.nonce)
    if pending.phase != "prepared":
        pending = transaction.stage(repo, given.nonce)
    if pending.is_staged:
        _check_hook(request, repo)
        return {"staged": True, "nonce": pending.id, "expires_at": pending.expires_at}
    return {"staged": False, "phase": pending.phase, "reason": _describe_phase(pending)}


def _choose_tree(request: Request, named: str | None) -> Repository:
    """Open the work tree named, or else the server's, unless the change is staged in another."""
    repo = request.open_repository(named)
    if not named:
        _check_staged_elsewhere(request, repo)
    if not _has_staged(repo):
        detail = "nothing is staged, so this is for an empty commit; else git add and prepare again"
        request.report(Notice("nothing-staged", detail))
    return repo


def _check_staged_elsewhere(request: Request, repo: Repository) -> None:
    """Refuse if only other work trees have staged changes, and give notice if they have too."""
    rivals = " and ".join(tree.directory for tree in _open_other_trees(repo) if _has_staged(tree))
    if rivals and not _has_staged(repo):
        raise LorepipeError(
            f"nothing is staged in {repo.directory}, where this server runs, but changes are"
            f" staged in {rivals}; pass the one that you work in as work_tree"
        )
    if rivals:
        detail = (
            f"this capture is for {repo.directory}, and changes are also staged in {rivals};"
            " if you work there, call again with work_tree"
        )
        request.report(Notice("other-work-tree", detail))


def _find_tree_of(request: Request, nonce: str, named: str | None) -> Repository:
    repo = request.open_repository(named)
    if _holds(repo, nonce):
        return repo
    holder = next((other for other in _open_other_trees(repo) if _holds(other, nonce)), None)
    if holder and named:
        raise LorepipeError(
            f"this capture was prepared in {holder.directory}, not in {repo.directory};"
            " prepare again with work_tree"
        )
    return holder or repo


def _refuse_other_trees_diff(repo: Repository, diff: str) -> None:
    """Refuse a diff that is staged in another work tree: the agent is really working there."""
    others = list(_open_other_trees(repo)) if diff.strip() else []
    if not others or pending.is_part_of(diff, pending.diff_of(repo, None)):
        return
    for other in others:
        if pending.is_part_of(diff, pending.diff_of(other, None)):
            raise LorepipeError(
                f"this capture was prepared in {repo.directory}, but that diff is staged in"
                f" {other.directory}; prepare again with that as work_tree"
            )


def _open_other_trees(repo: Repository) -> Iterator[Repository]:
    for folder in list_work_trees(repo):
        # Git still lists a work tree that was deleted or moved.
        with suppress(LorepipeError):
            other = Repository(folder, inherit_location=False)
            if other.root and other.common_dir == repo.common_dir and other.root != repo.root:
                yield other


def _has_staged(repo: Repository) -> bool:
    return bool(repo.root and list_staged(repo))


def _holds(repo: Repository, nonce: str) -> bool:
    return os.path.exists(os.path.join(State.PENDING.under(repo.git_dir), f"{nonce}.json"))


def _read_transcript(transcript: str) -> transaction.CaptureSource:
    if not transcript.strip():
        raise LorepipeError("the transcript is empty; pass the turns that hold the decision")
    return transaction.CaptureSource.of_text(transcript)


def _guard_staged(request: Request, repo: Repository) -> Json:
    result = Guard(request.open_memory(repo)).check(Proposal.from_staged(repo))
    request.report(*result.gaps)
    found = result.matches
    matches = take_page(found, format_match, Paged(), PREPARE.name, PAGE_BYTES // 8).entries
    if left_out := len(found) - len(matches):
        detail = f"{left_out} more matches; commitlore guard --staged lists them"
        request.report(Notice("matches-omitted", detail))
    gaps = list(dict.fromkeys(gap.reason for gap in request.gaps))
    return {"matches": matches, "gaps": gaps, "disclosure": _DISCLOSURE}


def _list_rejected(request: Request, rejections: list[Rejection]) -> list[Json]:
    rejected = take_page(rejections, format_rejected, Paged(), VERIFY.name, PAGE_BYTES // 2).entries
    if left_out := len(rejections) - len(rejected):
        request.report(Notice("rejections-omitted", f"{left_out} more records were rejected"))
    return rejected


def _check_hook(request: Request, repo: Repository) -> None:
    if not os.access(os.path.join(find_hooks_folder(repo), "prepare-commit-msg"), os.X_OK):
        detail = "no git hook will attach the record; run commitlore hooks install first"
        request.report(Notice("no-hook", detail))


def _describe_phase(pending: Pending) -> str:
    if pending.is_staged:
        return "the commit of the staged change will get the record; do not write it yourself"
    if pending.phase == "prepared":
        return f"this capture is not verified; call {VERIFY.name} first"
    if pending.phase == "suggested":
        return (
            f"{pending.detail or 'it was not attached'}, so the record waits as a suggestion;"
            f" the user can settle it with commitlore pending accept|drop {pending.short_id}"
        )
    if pending.phase == "consumed":
        return f"the record is on commit {pending.commit}"
    return "no record passed verification, so there is nothing to stage; commit as usual"


RECORD = Operation(
    "commitlore_record",
    "Record a decision",
    "Record a decision that the diff cannot show, after git add or after the commit. Each trailer"
    " is checked against its quote. Those that pass are kept; each other says how to correct it.",
    RecordArguments,
    record,
    only_reads=False,
)
PREPARE = Operation(
    "commitlore_prepare_capture",
    "Begin recording a decision",
    "Step 1 of 3, between git add and git commit; commitlore_record does all three in one call."
    " Returns a nonce, and a prompt that says how to draft the record.",
    PrepareArguments,
    prepare,
    only_reads=False,
)
VERIFY = Operation(
    "commitlore_verify_capture",
    "Check a drafted record",
    "Step 2 of 3. Checks each drafted record's quotes against the transcript and the staged"
    " change. rejected gives a reason for each record that fails. If none was accepted,"
    " you may correct the draft and call again with the same nonce, or commit without a record.",
    VerifyArguments,
    verify,
    only_reads=False,
)
STAGE = Operation(
    "commitlore_stage_capture",
    "Stage a checked record",
    "Step 3 of 3. Stages the accepted records: a git commit of the same change within five"
    " minutes gets them as trailers, so do not write them yourself. If staged is false, reason"
    " says what became of them.",
    StageArguments,
    stage,
    only_reads=False,
)
