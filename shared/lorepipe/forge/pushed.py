"""The commits that a push brought to trunk."""

from typing import NamedTuple

from lorepipe.errors import LorepipeError
from lorepipe.forge.checkout import DEEPEN, Checkout
from lorepipe.forge.model import Landing
from lorepipe.git.commits import Commit, read_commits
from lorepipe.git.ranges import resolve_range, shallow_edge
from lorepipe.wire import Gap, Notice

# Each commit costs a request, and a workflow's token has a thousand an hour.
_MOST = 250
_MOST_WITHOUT_A_START = 30


class Pushed(NamedTuple):
    commits: list[Commit]
    """Parents first."""
    asides: list[Gap | Notice]


def of_push(job: Landing, checkout: Checkout) -> Pushed:
    repo, after = checkout.repo, checkout.need(job.after, f"refs/heads/{job.branch}")
    before = job.before and checkout.find(job.before)
    asides: list[Gap | Notice] = []
    if not before:
        why = "a force push left its start behind" if job.before else "it made the branch"
        asides.append(Notice("unknown-range-start", f"looking back from the push's end: {why}"))
    most = _MOST if before else _MOST_WITHOUT_A_START
    span = ("--topo-order", after, *([f"^{before}"] if before else []), "--")
    trunk = repo.text("rev-list", "--first-parent", f"--max-count={most + 1}", *span).split()
    if older := trunk[most:]:
        start = before[:12] if before else "START"
        mend = f"if some are squashes, run the job with --restore {start}..{older[0][:12]}"
        asides.append(Gap("long-push", f"only the last {most} commits were examined; {mend}"))
    shas = repo.text("rev-list", "--reverse", *(f"^{sha}" for sha in older), *span).split()
    return Pushed(_whole(shas, checkout), asides)


def of_range(text: str, checkout: Checkout) -> Pushed:
    span = resolve_range(checkout.repo, text)
    return Pushed(_whole(span.commits, checkout), [*span.gaps])


def _whole(shas: list[str], checkout: Checkout) -> list[Commit]:
    if not shallow_edge(checkout.repo).isdisjoint(shas):
        raise LorepipeError(f"no record was restored, since the checkout is shallow; {DEEPEN}")
    return read_commits(checkout.repo, shas)
