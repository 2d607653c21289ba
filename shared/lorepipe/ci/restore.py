"""The CI job that gives each squash commit on trunk the records of its pull request."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.ci.api import ApiError, Forge, Landing, Merged, RateLimitError
from lorepipe.ci.review import DEEPEN, TRANSPORT, Checkout
from lorepipe.errors import LorepipeError
from lorepipe.git.commits import Commit, read_commits, walk
from lorepipe.git.diffs import compute_patch_id
from lorepipe.git.note_refs import NOTES_REF
from lorepipe.git.remote import TransportError
from lorepipe.git.repository import Git
from lorepipe.git.revisions import list_commits, merge_base, read_shallow_edge, resolve_range
from lorepipe.protocol.secrets import mask
from lorepipe.rewrites.conserve import find_lost
from lorepipe.rewrites.squash import preserve
from lorepipe.sync.exchange import sync
from lorepipe.text import counted, decode, escape_controls
from lorepipe.wire import Error, Gap, Line, Notice

# Each commit costs a request, and a workflow's token has a thousand an hour.
_MOST = 250
_MOST_WITHOUT_A_START = 30


class Pushed(NamedTuple):
    """The commits that a push brought to trunk."""

    commits: list[Commit]
    """Parents first."""
    remarks: list[Gap | Notice]


def read_push(job: Landing, checkout: Checkout) -> Pushed:
    """Return the commits of a push, or the latest of them if there are too many."""
    repo, after = checkout.repo, checkout.need(job.after, f"refs/heads/{job.branch}")
    before = job.before and checkout.find(job.before)
    remarks: list[Gap | Notice] = []
    if not before:
        why = "a force push left its start behind" if job.before else "it made the branch"
        remarks.append(Notice("unknown-range-start", f"looking back from the push's end: {why}"))
    most = _MOST if before else _MOST_WITHOUT_A_START
    hidden = [before] if before else []
    trunk = list_commits(repo, [after], hidden, first_parent=True, limit=most + 1)
    if older := trunk[most:]:
        start = before[:12] if before else "START"
        fix = f"if some are squashes, run the job with --restore {start}..{older[0][:12]}"
        remarks.append(Gap("long-push", f"only the last {most} commits were examined; {fix}"))
    shas = list_commits(repo, [after], [*hidden, *older], oldest_first=True)
    return Pushed(_read_unless_shallow(shas, checkout), remarks)


def read_range(text: str, checkout: Checkout) -> Pushed:
    """Return the commits of a range that the user named."""
    span = resolve_range(checkout.repo, text)
    return Pushed(_read_unless_shallow(span.commits, checkout), [*span.gaps])


def restore(pushed: Pushed, forge: Forge, checkout: Checkout) -> Iterator[Line]:
    """Write and push the notes. One pull request's failure does not hold the others back."""
    yield from pushed.remarks
    found, errors = _find_merged_pulls(pushed.commits, forge, checkout)
    yield from errors
    if found:
        checkout.fetch_notes()
    elif not errors:
        yield Notice("nothing-to-do", "nothing to do: no pull request was squashed here")
    for pull, commit in found:
        try:
            yield from _restore_one(pull, commit, forge, checkout)
        except LorepipeError as error:
            yield _make_error(
                f"the records of {forge.format_name(pull.number)} were not restored: {error}"
            )
    # Also when this run wrote nothing: a kept checkout may hold what an earlier one failed to push.
    if found and NOTES_REF in checkout.repo.refs:
        yield from _publish(forge, checkout)


def _select_possible_squashes(pushed: Sequence[Commit], forge: Forge) -> list[Commit]:
    """Drop merge commits, and the ordinary commits deep in a branch that one merged."""
    by_sha = {commit.sha: commit for commit in pushed}
    # GitLab's squash commit is the second parent of a merge commit.
    likely = {sha for commit in pushed for sha in commit.parents[1:]}
    on_trunk = pushed[-1] if pushed else None
    while on_trunk:
        likely.add(on_trunk.sha)
        on_trunk = by_sha.get(on_trunk.parents[0]) if on_trunk.parents else None
    plain = (commit for commit in pushed if len(commit.parents) == 1)
    return [c for c in plain if c.sha in likely or forge.find_number(decode(c.message))]


def _find_pull(
    commit: Commit, number: int | None, forge: Forge, checkout: Checkout
) -> Merged | None:
    """Return the pull request whose merge made this commit. A message may have named `number`."""
    try:
        pulls = forge.find_merged(commit.sha)
        # Just after a merge, the forge may not yet have linked the commit to its pull request.
        pulls = pulls or _get_named_pull(number, commit, forge)
    except ApiError as error:
        if found := number and _prove_with_git(number, commit, forge, checkout):
            return found
        if isinstance(error, RateLimitError):
            raise
        advice = forge.read_advice if error.is_refusal else "run the job again"
        raise ApiError(f"{error}; {advice}", error.status) from None
    # A commit is also listed under the pull requests that only contain it.
    made_it = (pull for pull in pulls if pull.result == commit.sha)
    may_have = (pull for pull in pulls if pull.result is None)
    return next(made_it, None) or next(may_have, None)


def _list_own_commits(
    pull: Merged, result: Commit, forge: Forge, checkout: Checkout
) -> list[Commit]:
    """Return a pull request's commits, parents first, without those that it merged from trunk."""
    head = checkout.need(pull.head, forge.get_head_ref(pull.number))
    if checkout.is_cut_off(result.parents[0], head):
        raise LorepipeError(f"the checkout is too shallow to tell its commits; {DEEPEN}")
    return list(walk(checkout.repo, [head], [result.parents[0]]))


def _find_rebased_copies(git: Git, tip: Commit, originals: Sequence[Commit]) -> list[str]:
    """Return the run of commits up to `tip` that each copy one original, as after a rebase."""
    unmatched = [commit.likeness for commit in originals]
    latest = list_commits(git, [tip.sha], first_parent=True, limit=len(originals))
    copies = []
    for commit in read_commits(git, latest):
        if commit.likeness not in unmatched:
            break
        unmatched.remove(commit.likeness)
        copies.append(commit.sha)
    return copies[::-1]


def _get_named_pull(number: int | None, commit: Commit, forge: Forge) -> list[Merged]:
    try:
        pull = forge.get_merged(number) if number else None
    except ApiError as error:
        if error.status != 404:  # The number may be an issue's, or another repository's.
            raise
        return []
    return [pull] if pull and pull.result == commit.sha else []


def _prove_with_git(number: int, commit: Commit, forge: Forge, checkout: Checkout) -> Merged | None:
    """Accept the pull request that a message names, without the API, if it made this change."""
    git, parent = checkout.repo, commit.parents[0]
    head = checkout.fetch_tip(forge.get_head_ref(number))
    if head == commit.sha:
        return Merged(number, head, commit.sha)
    fork = head and merge_base(git, parent, head)
    if not head or not fork:
        return None
    change = compute_patch_id(git, parent, commit.sha)
    is_same = change and change == compute_patch_id(git, fork, head)
    return Merged(number, head, commit.sha) if is_same else None


def _read_unless_shallow(shas: list[str], checkout: Checkout) -> list[Commit]:
    if not read_shallow_edge(checkout.repo).isdisjoint(shas):
        raise LorepipeError(f"no record was restored, since the checkout is shallow; {DEEPEN}")
    return read_commits(checkout.repo, shas)


def _find_merged_pulls(
    commits: Sequence[Commit], forge: Forge, checkout: Checkout
) -> tuple[list[tuple[Merged, Commit]], list[Error]]:
    """Return each pull request with the last commit that it made, oldest first."""
    found: dict[int, tuple[Merged, Commit]] = {}
    errors = []
    candidates = _select_possible_squashes(commits, forge)
    # GitLab names the merge request in the merge commit that it puts on top of the squash.
    merges = {sha: merge for merge in commits for sha in merge.parents[1:]}
    for position, commit in enumerate(candidates, 1):
        number = forge.find_number(decode(commit.message))
        number = number or forge.find_number(decode(merges.get(commit.sha, commit).message))
        try:
            if pull := _find_pull(commit, number, forge, checkout):
                found[pull.number] = pull, commit
        except LorepipeError as error:
            # An API that is down would keep each of the others waiting too.
            is_down = isinstance(error, ApiError) and error.is_outage
            rest = len(candidates) - position if is_down else 0
            which = commit.sha[:12] + (
                f" or the {counted(rest, 'commit')} after it" if rest else ""
            )
            errors.append(_make_error(f"could not tell whether {which} is a squash: {error}"))
            if is_down:
                break
    return list(found.values()), errors


def _restore_one(pull: Merged, commit: Commit, forge: Forge, checkout: Checkout) -> Iterator[Line]:
    repo, name = checkout.repo, forge.format_name(pull.number)
    originals = _list_own_commits(pull, commit, forge, checkout)
    shas = [original.sha for original in originals]
    if not shas or commit.sha in shas:
        yield Notice("not-squashed", f"{name} was merged with its own commits")
    elif len(copies := _find_rebased_copies(repo, commit, originals)) > 1:
        yield Notice("not-squashed", f"{name} was rebased, which keeps its messages")
        for sha in dict.fromkeys(each.latest.sha or "" for each in find_lost(repo, shas, copies)):
            fix = (
                f"git fetch {checkout.remote_name} {forge.get_head_ref(pull.number)}"
                f" && cl-squash-preserve {sha[:12]}^! --target {commit.sha[:12]} && cl-sync"
            )
            yield Gap("lost-record", f"rebasing {name} left records on {sha[:12]}; run {fix}")
    else:
        result = preserve(repo, shas, commit.sha)
        checkout.reopen()
        yield from result.notices
        held = f"{len(result.written):,} of the {counted(len(result.records), 'record')} of {name}"
        if result.written:
            yield Notice("restored", f"noted {held} on {commit.sha[:12]}")
        else:
            yield Notice("nothing-lost", f"{commit.sha[:12]} lacks no record of {name}")


def _publish(forge: Forge, checkout: Checkout) -> Iterator[Line]:
    try:
        done = sync(checkout.repo, checkout.remote_name, manner=TRANSPORT)
    except LorepipeError as error:
        advice = f"; {forge.push_advice}" if isinstance(error, TransportError) else ""
        yield _make_error(f"the restored records were not pushed: {error}{advice}")
        return
    yield done
    if done.withheld:
        held = counted(done.withheld, "note")
        yield Gap("unpublished", f"{held} stayed on the runner, for a secret or an unpushed commit")


def _make_error(message: str) -> Error:
    """Return an error line, masked, since git may quote an address with its password."""
    return Error(mask(escape_controls(message)))
