"""Checking proposed commits, and telling their pull request."""

from collections.abc import Iterator
from contextlib import suppress

from lorepipe.errors import LorepipeError
from lorepipe.forge.api import ApiError
from lorepipe.forge.checkout import DEEPEN, Checkout
from lorepipe.forge.comment import keep_comment
from lorepipe.forge.model import Forge, Review
from lorepipe.report.findings import Findings, of_range
from lorepipe.wire import Gap, Notice

_SHALLOW = Gap(
    "shallow-clone", f"the checkout is shallow, so older records were not read; {DEEPEN}"
)


def inspect(job: Review, forge: Forge, checkout: Checkout) -> Findings:
    unseen = [_SHALLOW] if checkout.repo.is_shallow else []
    try:
        checkout.fetch_notes()
    except LorepipeError as error:
        unseen.append(Gap("notes-unfetched", f"records in notes were not read: {error}"))
    head = checkout.need(job.head, forge.head_ref(job.number) if job.number else None)
    base = _base(job, head, checkout)
    if base is None or checkout.is_cut_off(base, head):
        # Anything more might blame the author for commits that are the target's.
        base = checkout.repo.find_commit(f"{head}^") or head
        checked = "no commit" if base == head else "only the last commit"
        detail = f"{checked} was checked, since the checkout does not show where the branch began"
        unseen.append(Gap("unknown-range-start", f"{detail}; {DEEPEN}"))

    short = [checkout.repo.text("rev-parse", "--short=12", sha) for sha in (base, head)]
    findings = of_range(checkout.repo, "..".join(short))
    # The library's advice on these two is for a person's clone, and we know better here.
    known = ("notes-unfetched", _SHALLOW.reason)
    findings.gaps = unseen + [gap for gap in findings.gaps if gap.reason not in known]
    return findings


def tell(job: Review, forge: Forge, markdown: str, *, is_news: bool) -> Iterator[Notice]:
    """A comment that cannot be posted fails no job: the report is in the summary and the log."""
    instead = "the job's summary" if forge.summarize(markdown) else "the job's log"
    if job.number is None:
        return
    name = forge.name(job.number)
    if not job.may_comment:
        yield Notice("no-comment", f"this job does not comment on {name}; see {instead}")
        return
    try:
        done = keep_comment(forge, job.number, markdown, is_news=is_news)
    except LorepipeError as error:
        is_refused = isinstance(error, ApiError) and error.status in (401, 403, 404)
        advice = f", or {forge.comment_advice}" if is_refused else ""
        yield Notice(
            "comment-failed", f"could not comment on {name}: {error}; see {instead}{advice}"
        )
    else:
        yield Notice("comment", f"{done} {name}")


def _base(job: Review, head: str, checkout: Checkout) -> str | None:
    """The target's tip, since an event's base may be older than what the branch has merged."""
    with suppress(LorepipeError):
        tip = checkout.tip_of(f"refs/heads/{job.target}")
        # A job that is run again after the merge finds its commits in the target.
        if tip and not (job.base and checkout.contains(tip, head)):
            return tip
    return checkout.find(job.base) if job.base else None
