"""What a person does with the captures that wait: list, accept, drop."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from lorepipe.capture.binding import staged_binding
from lorepipe.capture.pending import inherited as pending_inherited
from lorepipe.capture.pending import sweep as pending_sweep
from lorepipe.capture.pending.store import SHORT_ID, Pending, Store, find, open_store
from lorepipe.capture.pending.target import target_of
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.annotating import annotate
from lorepipe.history.memory import Memory
from lorepipe.history.review import review_message, rules_of
from lorepipe.protocol.block import mirrors
from lorepipe.protocol.canonical import format_block
from lorepipe.wire import Capture, Draft, Gap, Violation


def waiting(repo: Repository, *, everything: bool = False) -> tuple[list[Pending], list[Gap]]:
    """Newest first. `everything` adds those that were consumed or accepted nothing."""
    with open_store(repo.git_dir) as store:
        captures, gaps = _current(repo, store)
    listed = [each for each in captures if everything or each.phase not in ("consumed", "empty")]
    for pending in listed:
        if pending.phase == "suggested":
            pending.commit = target_of(repo, pending)
    return listed, list(gaps.values())


def accept(repo: Repository, name: str, commit: str | None = None) -> Pending:
    """Write a note on the capture's commit, or stage it again if that is still to be made."""
    with open_store(repo.git_dir) as store:
        pending = find(_current(repo, store)[0], name)
        if pending.phase == "consumed":
            return pending
        if not pending.drafts:
            raise LorepipeError(f"capture {pending.short_id} holds no verified record to accept")
        is_inherited, pending.accepted = pending.origin == "commitlore", True
        if target := commit or target_of(repo, pending):
            check_records(repo, pending.drafts, target)
            _check_no_collision(repo, pending, target)
            annotate(repo, {target: [draft.trailers for draft in pending.drafts]}, "Accept")
            pending.commit = target
            pending.enter("consumed", "written as a note")
        else:
            _stage_again(repo, pending)
        if is_inherited:
            pending.origin = "capture"
        store.save(pending)
        if is_inherited:
            pending_inherited.remove(repo, pending.id)
        return pending


def drop(repo: Repository, name: str) -> Capture:
    with open_store(repo.git_dir) as store:
        captures, gaps = _current(repo, store)
        unreadable = [each for each in gaps if name in (each, each[:SHORT_ID])]
        dropped = Capture(id=unreadable[0], phase="") if unreadable else find(captures, name).line()
        if dropped.phase == "consumed":
            raise LorepipeError(f"capture {name} is already in git; supersede its record instead")
        store.remove(dropped.id)
        pending_inherited.remove(repo, dropped.id)
    return Capture(id=dropped.id, phase="dropped", drafts=dropped.drafts)


def collect(repo: Repository) -> tuple[list[Capture], list[Gap]]:
    """Delete what has waited its time, and say what that was."""
    with open_store(repo.git_dir) as store:
        pending_sweep.reconcile(repo, store)
        over = pending_sweep.collect(store)
        pending_inherited.collect(repo)
    removed = [Capture(id=each.id, phase="removed", detail=f"was {each.phase}") for each in over]
    return removed, list(store.gaps.values())


def check_records(repo: Repository, drafts: Sequence[Draft], tip: str | None) -> None:
    if fault := fault_in(repo, drafts, tip):
        raise LorepipeError(f"the record cannot be written, since {fault}")


def fault_in(repo: Repository, drafts: Sequence[Draft], tip: str | None) -> str | None:
    """Why commit-msg would refuse these records on top of `tip`."""
    message = "\n".join(["Subject\n", *(format_block(draft.trailers) for draft in drafts)])
    tips = [tip] if tip else []
    with ExitStack() as opened:
        review = review_message(
            message,
            rules_of(repo),
            lambda: opened.enter_context(closing(Memory.open(repo, tips=tips))),
        )
    wrong = next((each for each in review.problems if isinstance(each, Violation)), None)
    return f"its {wrong.key} breaks the rule {wrong.rule}: want {wrong.want}" if wrong else None


def _check_no_collision(repo: Repository, pending: Pending, commit: str) -> None:
    """A note that says something else under an id of its commit would withhold both records."""
    ours = dict(zip(pending.record_ids, pending.drafts, strict=True))
    with closing(Memory.open(repo, tips=[commit])) as memory:
        records = memory.of_commits([commit])
    for held in records:
        if held.ref in ours and not mirrors(held.trailers, ours[held.ref].trailers):
            raise LorepipeError(
                f"{commit[:12]} has another record named {held.ref}; drop this capture and"
                " draft it again without a Record-Id"
            )


def _current(repo: Repository, store: Store) -> tuple[list[Pending], dict[str, Gap]]:
    pending_sweep.reconcile(repo, store)
    pending_sweep.collect(store)
    theirs, gaps = pending_inherited.inherited(repo)
    ours = {pending.id for pending in store.captures}
    left = [e for e in theirs if e.id not in ours and not pending_sweep.landing(repo, e)]
    return [*store.captures, *left], store.gaps | gaps


def _stage_again(repo: Repository, pending: Pending) -> None:
    if pending.origin != "endorsement":
        now = staged_binding(repo)
        had, has = pending.binding.files.items(), now.files.items()
        if pending.commit or not (now == pending.binding or (had and had <= has)):
            raise LorepipeError(
                f"no commit here makes the change that {pending.short_id} was drafted for;"
                " name one with --commit REV"
            )
        pending.binding = now
    check_records(repo, pending.drafts, repo.head)
    pending.announced = False
    pending.enter("staged", "accepted")
