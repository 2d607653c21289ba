"""Take drafts through prepare, verify and stage, until they wait for a commit or become a note.

A `commit` argument is a full id. The capture is then for that commit, and not for what is staged.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from hashlib import file_digest, sha256
from typing import NamedTuple

from lorepipe.capture.binding import Binding, staged_binding
from lorepipe.capture.drafts import finish
from lorepipe.capture.pending import (
    Pending,
    PendingStore,
    describe_drift,
    diff_of,
    find,
    is_part_of,
    open_store,
    reconcile,
    remove_expired,
)
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.verify import verify as verify_drafts
from lorepipe.errors import LorepipeError
from lorepipe.git.diffs import read_commit_patch, read_staged_patch
from lorepipe.git.objects import read_tree_id
from lorepipe.git.repository import Repository
from lorepipe.git.worktree import write_staged_tree
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.protocol.keys import SINGLE_KEYS, values
from lorepipe.text import decode
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Gap, Rejection


class CaptureSource(NamedTuple):
    """A conversation, with the path or text that identifies it. A file may grow between steps."""

    conversation: Conversation
    path: str | None = None
    text: str | None = None

    @classmethod
    def of_file(cls, path: str) -> "CaptureSource":
        from lorepipe.transcripts.read import open_transcript

        return cls(open_transcript(path), os.path.realpath(path) if os.path.isfile(path) else None)

    @classmethod
    def of_text(cls, text: str) -> "CaptureSource":
        from lorepipe.transcripts.read import transcript_of

        return cls(transcript_of(text), text=text)

    def hash(self) -> str | None:
        if self.path is None:
            return None if self.text is None else sha256(self.text.encode()).hexdigest()
        with open(self.path, "rb") as file:
            return file_digest(file, "sha256").hexdigest()


class Outcome(NamedTuple):
    """The result of verifying. `pending.drafts` are the records that passed."""

    pending: Pending
    rejections: list[Rejection]
    gaps: list[Gap]


class Prepared(NamedTuple):
    """A new capture, with the prompt to draft from and the change that it is bound to."""

    pending: Pending
    policy: Policy
    prompt: str
    diff: str
    diff_hash: str
    tree: str


def capture(
    repo: Repository,
    drafts: Sequence[Draft | Rejection],
    source: CaptureSource,
    *,
    diff: str | None = None,
    unattended: bool = False,
    commit: str | None = None,
) -> Outcome:
    """Prepare, verify and stage in one step. Nothing is stored unless a record passes."""
    policy = require_policy(repo, unattended=unattended)
    pending = _begin(repo, policy, commit, unattended=unattended)
    outcome = _verify_drafts(repo, pending, policy, drafts, source, diff)
    if not pending.drafts:
        pending.expires_at = ""
        return outcome
    with open_store(repo.git_dir) as store:
        _stage_or_suggest(repo, store, pending, policy)
    return outcome


def prepare(
    repo: Repository, source: CaptureSource, *, unattended: bool = False, commit: str | None = None
) -> Prepared:
    """Bind a new capture to the change and the policy, and build its prompt."""
    from lorepipe.capture.prompt import build_prompt

    policy = require_policy(repo, unattended=unattended)
    tree = read_tree_id(repo, commit) if commit else write_staged_tree(repo)
    pending = _begin(repo, policy, commit, unattended=unattended)
    pending.transcript_path, pending.transcript_hash = source.path, source.hash()
    raw = read_commit_patch(repo, commit) if commit else read_staged_patch(repo)
    diff = decode(raw)
    prompt = build_prompt(source.conversation, diff, max_records=policy.max_records_per_commit)
    with open_store(repo.git_dir) as store:
        remove_expired(store)
        store.save(pending)
    return Prepared(pending, policy, prompt, diff, sha256(raw).hexdigest(), tree)


def verify(
    repo: Repository,
    capture_id: str,
    drafts: Sequence[Draft | Rejection],
    source: CaptureSource | None = None,
    diff: str | None = None,
) -> Outcome:
    """Check drafts against a prepared capture. If none passes, it may be called again."""
    with open_store(repo.git_dir) as store:
        pending = _find_unverified(store, capture_id)
    policy = require_policy(repo, unattended=pending.unattended)
    if cause := _current_drift(repo, pending, policy):
        raise LorepipeError(f"{cause} since this capture was prepared; prepare it again")
    if source is None:
        if pending.transcript_path is None:
            raise LorepipeError("this capture's transcript was no file; give it with --transcript")
        source = CaptureSource.of_file(pending.transcript_path)
    if not _is_prepared_from(pending, source):
        return _reject_source(pending, "the transcript is not the one that was prepared")
    outcome = _verify_drafts(repo, pending, policy, drafts, source, diff)
    with open_store(repo.git_dir) as store:
        _find_unverified(store, pending.id)  # Verifying is slow, so it is done without the lock.
        store.save(pending)
    return outcome


def stage(repo: Repository, capture_id: str) -> Pending:
    """Stage a verified capture. It ends `staged`, `suggested`, `consumed` or still `empty`."""
    with open_store(repo.git_dir) as store:
        pending = find(store.captures, capture_id)
        if pending.phase == "prepared":
            raise LorepipeError(
                f"capture {pending.short_id} is not verified; run cl-capture verify first"
            )
        if pending.phase != "verified":
            reconcile(repo, store)
            return pending
        return _stage_or_suggest(
            repo, store, pending, require_policy(repo, unattended=pending.unattended)
        )


def stage_record(
    repo: Repository,
    draft: Draft,
    commit: str | None,
    staged: Binding | None,
    policy: Policy | None,
) -> Pending:
    """Store a record that was asked for by name: for the `staged` change, or for `commit`.

    Asking is consent, so it becomes a note unless the `policy` wants suggestions. An authored
    record is given no policy.
    """
    pending = Pending(origin="record", binding=staged or Binding(None, {}), commit=commit)
    pending.drafts, pending.accepted = [draft], policy is None
    pending.advance("pass")
    with open_store(repo.git_dir) as store:
        reconcile(repo, store)
        if policy is None:
            return _save_over_copies(store, pending.advance("stage"))
        pending.policy = policy.identity
        if earlier := next((each for each in store.captures if _continues(pending, each)), None):
            pending.id, pending.drafts = earlier.id, [_join(earlier.drafts[0], draft)]
        return _stage_or_suggest(repo, store, pending, policy)


def finish_all(drafts: Sequence[Draft]) -> list[Draft]:
    """Give each draft an id and `Provenance: drafted`."""
    return [finish(draft, "drafted") for draft in drafts]


def stage_observed(repo: Repository, drafts: Sequence[Draft]) -> Pending:
    """Stage verified drafts for the commit being made. A deliberate capture goes before them."""
    policy = require_policy(repo)
    pending = _begin(repo, policy, None, unattended=True)
    pending.origin, pending.drafts = "observation", finish_all(drafts)
    pending.advance("pass")
    with open_store(repo.git_dir) as store:
        return _stage_or_suggest(repo, store, pending, policy)


def suggest(repo: Repository, drafts: Sequence[Draft], commit: str) -> Pending:
    """Keep verified drafts as a suggestion for a commit. The caller announces it."""
    pending = Pending(binding=Binding(None, {}), commit=commit, drafts=finish_all(drafts))
    pending.origin, pending.announced = "observation", True
    pending.advance("pass")
    with open_store(repo.git_dir) as store:
        remove_expired(store)
        return _save_over_copies(store, pending.advance("suggest"))


def require_policy(repo: Repository, *, unattended: bool = False) -> Policy:
    """Return the policy in force, or raise if it forbids this capture."""
    policy = load_policy(repo)
    if policy.mode == "off":
        raise LorepipeError(
            f"capture is off in {policy.source('mode')}; commitlore auto on turns it on"
        )
    if unattended and not policy.unattended:
        cause = policy.error or "consent with: commitlore auto on --local"
        raise LorepipeError(f"unattended capture has no consent here; {cause}")
    return policy


def _reject_source(pending: Pending, detail: str) -> Outcome:
    return Outcome(pending.advance("fail", detail), [Rejection("source-mismatch", detail)], [])


def _verify_drafts(
    repo: Repository,
    pending: Pending,
    policy: Policy,
    drafts: Sequence[Draft | Rejection],
    source: CaptureSource,
    given_diff: str | None,
) -> Outcome:
    """Put the drafts that the verifier and the policy allow into `pending`."""
    diff = diff_of(repo, pending.commit)
    if given_diff and not is_part_of(given_diff, diff):
        change = "the commit's" if pending.commit else "what is staged"
        return _reject_source(pending, f"the diff is not {change}")
    rejections = [each for each in drafts if isinstance(each, Rejection)]
    candidates = [each for each in drafts if isinstance(each, Draft)]
    results: list[Draft | Rejection] = []
    gaps: list[Gap] = []
    if candidates:
        tips = [pending.commit] if pending.commit else None
        with closing(Memory.open(repo, tips=tips, mine=False)) as memory:
            results = verify_drafts(candidates, source.conversation, diff, memory)
            gaps = [*source.conversation.gaps, *memory.gaps]
    rejections += [each for each in results if isinstance(each, Rejection)]
    passed: list[Draft] = []
    for draft in finish_all([each for each in results if isinstance(each, Draft)]):
        if draft.commit and not (pending.commit or "").startswith(draft.commit):
            detail = "it was drafted for another commit; name that one with --commit"
            rejections.append(Rejection("source-mismatch", detail, draft.trailers))
        elif len(passed) >= policy.max_records_per_commit:
            detail = f"the policy's max_records_per_commit is {policy.max_records_per_commit}"
            rejections.append(Rejection("too-many-records", detail, draft.trailers))
        else:
            passed.append(draft)
    pending.drafts = passed
    pending.advance("pass" if passed else "fail")
    return Outcome(pending, rejections, gaps)


def _current_drift(repo: Repository, pending: Pending, policy: Policy) -> str | None:
    now = pending.binding if pending.commit else staged_binding(repo)
    return describe_drift(pending, now, policy)


def _stage_or_suggest(
    repo: Repository, store: PendingStore, pending: Pending, policy: Policy
) -> Pending:
    remove_expired(store)
    if reason := _reason_to_suggest(repo, pending, policy):
        pending.announced = pending.commit is not None
        return _save_over_copies(store, pending.advance("suggest", reason))
    if pending.commit is None:
        return _save_over_copies(store, pending.advance("stage"))
    _save_over_copies(store, pending.advance("suggest", "its note could not be written"))
    annotate(repo, {pending.commit: [draft.trailers for draft in pending.drafts]}, "Capture")
    return store.save(pending.advance("note", "written as a note"))


def _reason_to_suggest(repo: Repository, pending: Pending, policy: Policy) -> str | None:
    if policy.mode == "suggest":
        return "the policy's mode is suggest"
    if pending.commit and pending.origin != "record" and not policy.has_local_consent:
        return "its commit is already made"
    if pending.commit is None and repo.is_replaying:
        return "a merge, rebase or cherry-pick is under way"
    return _current_drift(repo, pending, policy)


def _save_over_copies(store: PendingStore, pending: Pending) -> Pending:
    """Save a capture, and delete the waiting ones that hold the same records."""
    store.save(pending)
    records = [draft.trailers for draft in pending.drafts]
    for held in store.captures:
        is_same = [draft.trailers for draft in held.drafts] == records
        is_copy = is_same and held.commit in (None, pending.commit)
        if is_copy and held is not pending and (held.is_staged or held.phase == "suggested"):
            store.remove(held.id)
    return pending


def _begin(repo: Repository, policy: Policy, commit: str | None, *, unattended: bool) -> Pending:
    if commit is None and repo.root is None:
        raise LorepipeError("nothing can be staged without a work tree; use --commit")
    bound = Binding(None, {}) if commit else staged_binding(repo)
    pending = Pending(binding=bound, commit=commit, policy=policy.identity, unattended=unattended)
    return pending.restart_clock()


def _find_unverified(store: PendingStore, capture_id: str) -> Pending:
    pending = find(store.captures, capture_id)
    if not pending.is_unverified:
        raise LorepipeError(
            f"capture {pending.short_id} is already {pending.phase}; prepare another"
        )
    return pending


def _is_prepared_from(pending: Pending, source: CaptureSource) -> bool:
    if source.path and source.path == pending.transcript_path:
        return True
    return pending.transcript_hash is None or source.hash() in (None, pending.transcript_hash)


def _continues(pending: Pending, earlier: Pending) -> bool:
    """Whether both quote a conversation about one change, as when a failed trailer is sent again.

    They then share a record, since the policy may allow the commit only one.
    """
    if not (
        earlier.origin == "record" and earlier.is_staged and earlier.binding == pending.binding
    ):
        return False
    one, other = earlier.drafts[0], pending.drafts[0]
    is_same_scope = values(one.trailers, "X-Scope") == values(other.trailers, "X-Scope")
    return bool(one.evidence and other.evidence) and is_same_scope and not earlier.accepted


def _join(earlier: Draft, later: Draft) -> Draft:
    """Join two drafts under a new id. For a key that may not repeat, the later value wins."""
    both = (t for t in (*earlier.trailers, *later.trailers) if t.key != "Record-Id")
    slots = {t.key if t.key in SINGLE_KEYS else t: t for t in both}
    evidence = earlier.evidence + [each for each in later.evidence if each not in earlier.evidence]
    return finish(Draft(list(slots.values()), evidence), "drafted")
