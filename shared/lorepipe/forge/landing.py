"""After a push to trunk: give each squash commit the records of its pull request."""

from collections.abc import Iterator, Sequence

from lorepipe.errors import LorepipeError
from lorepipe.forge import merges
from lorepipe.forge.api import ApiError
from lorepipe.forge.checkout import MANNER, Checkout
from lorepipe.forge.model import Forge, Merged
from lorepipe.forge.pushed import Pushed
from lorepipe.git.commits import Commit
from lorepipe.git.notes import NOTES_REF
from lorepipe.git.transport import TransportError
from lorepipe.printable import counted, one_line
from lorepipe.protocol.secrets import mask
from lorepipe.survival.conservation import lost
from lorepipe.survival.squash.preserving import preserve
from lorepipe.survival.sync import sync
from lorepipe.wire import Error, Gap, Line, Notice


def restore(pushed: Pushed, forge: Forge, checkout: Checkout) -> Iterator[Line]:
    """One pull request's failure is an error, and does not keep the others' records back."""
    yield from pushed.asides
    found, errors = _merged_pulls(pushed.commits, forge, checkout)
    yield from errors
    if found:
        checkout.fetch_notes()
    elif not errors:
        yield Notice("nothing-to-do", "nothing to do: no pull request was squashed here")
    for pull, commit in found:
        try:
            yield from _restore_one(pull, commit, forge, checkout)
        except LorepipeError as error:
            yield _error(f"the records of {forge.name(pull.number)} were not restored: {error}")
    # Also when this run wrote nothing: a kept checkout may hold what an earlier one failed to push.
    if found and NOTES_REF in checkout.repo.refs:
        yield from _publish(forge, checkout)


def _merged_pulls(
    commits: Sequence[Commit], forge: Forge, checkout: Checkout
) -> tuple[list[tuple[Merged, Commit]], list[Error]]:
    """Each pull request with the last commit that it made, oldest first."""
    found: dict[int, tuple[Merged, Commit]] = {}
    errors = []
    candidates = merges.possible_squashes(commits, forge)
    for position, commit in enumerate(candidates, 1):
        try:
            if pull := merges.pull_of(commit, forge, checkout):
                found[pull.number] = pull, commit
        except LorepipeError as error:
            # An API that is down would keep each of the others waiting too.
            is_down = isinstance(error, ApiError) and not 400 <= (error.status or 0) < 500
            rest = len(candidates) - position if is_down else 0
            which = commit.sha[:12] + (
                f" or the {counted(rest, 'commit')} after it" if rest else ""
            )
            errors.append(_error(f"could not tell whether {which} is a squash: {error}"))
            if is_down:
                break
    return list(found.values()), errors


def _restore_one(pull: Merged, commit: Commit, forge: Forge, checkout: Checkout) -> Iterator[Line]:
    repo, name = checkout.repo, forge.name(pull.number)
    originals = merges.own_commits(pull, commit, forge, checkout)
    shas = [original.sha for original in originals]
    if not shas or commit.sha in shas:
        yield Notice("not-squashed", f"{name} was merged with its own commits")
    elif len(copies := merges.replays(repo, commit, originals)) > 1:
        yield Notice("not-squashed", f"{name} was rebased, which keeps its messages")
        for sha in dict.fromkeys(heir.latest.sha or "" for heir in lost(repo, shas, copies)):
            mend = (
                f"git fetch {checkout.remote_name} {forge.head_ref(pull.number)}"
                f" && cl-squash-preserve {sha[:12]}^! --target {commit.sha[:12]} && cl-sync"
            )
            yield Gap("lost-record", f"rebasing {name} left records on {sha[:12]}; run {mend}")
    else:
        result = preserve(repo, shas, commit.sha)
        checkout.reopen()
        yield from result.asides
        held = f"{len(result.written):,} of the {counted(len(result.heirs), 'record')} of {name}"
        if result.written:
            yield Notice("restored", f"noted {held} on {commit.sha[:12]}")
        else:
            yield Notice("nothing-lost", f"{commit.sha[:12]} lacks no record of {name}")


def _publish(forge: Forge, checkout: Checkout) -> Iterator[Line]:
    try:
        done = sync(checkout.repo, checkout.remote_name, manner=MANNER)
    except LorepipeError as error:
        advice = f"; {forge.push_advice}" if isinstance(error, TransportError) else ""
        yield _error(f"the restored records were not pushed: {error}{advice}")
        return
    yield done
    if done.withheld:
        held = counted(done.withheld, "note")
        yield Gap("unpublished", f"{held} stayed on the runner, for a secret or an unpushed commit")


def _error(message: str) -> Error:
    """These also go to the summary, and git may quote an address with its password."""
    return Error(mask(one_line(message)))
