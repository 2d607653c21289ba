"""The CI job that checks proposed commits and keeps one comment on their pull request."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from lorepipe.ci.api import ApiError, Comment, Forge, Review
from lorepipe.errors import LorepipeError
from lorepipe.git.note_refs import NOTES_REF, tracking_ref
from lorepipe.git.remote import Remote, TransportError, TransportOptions
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import abbreviate, is_ancestor, list_roots, update_ref
from lorepipe.guard.check import JudgeOptions
from lorepipe.report.findings import Findings, gather_range
from lorepipe.sync.exchange import get_sync_remote
from lorepipe.wire import Gap, Notice

MARKER = "<!-- lorepipe:report -->"
TRANSPORT = TransportOptions(timeout=300)
DEEPEN = "check out the whole history (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)"
_UPSTREAM = "lorepipe-upstream"
_SHALLOW = Gap(
    "shallow-clone", f"the checkout is shallow, so older records were not read; {DEEPEN}"
)


class Checkout:
    """A runner's clone, which lacks the notes and often the commits that a job is about.

    It fetches with its own credentials, and moves no branch and no file.
    """

    def __init__(self, repo: Repository, upstream: str | None = None) -> None:
        """Given the URL of an `upstream`, fetch from there in place of the clone's own remote."""
        self.repo = repo
        self.remote_name = _UPSTREAM if upstream else get_sync_remote(repo)
        self._address = upstream or self.remote_name

    def fetch_notes(self) -> None:
        if tip := self._advertised.get(NOTES_REF):
            self._remote.fetch([NOTES_REF])
            if self.repo.is_partial:
                self._remote.fill_in(tip)
            update_ref(self.repo, tracking_ref(self.remote_name), tip)
            self.reopen()

    def reopen(self) -> None:
        """Open the repository again, so that it sees the current notes."""
        self.repo = Repository(self.repo.directory)

    def find(self, sha: str, ref: str | None = None) -> str | None:
        """Return a commit, fetching it if need be: by `ref`, or by its id if `ref` has moved."""
        for wanted in filter(None, (ref, sha)):
            if self.repo.find_commit(sha):
                break
            with suppress(LorepipeError):
                self._remote.fetch([wanted])
        return self.repo.find_commit(sha)

    def need(self, sha: str, ref: str | None = None) -> str:
        """Return a commit as `find` does, or raise."""
        if not self.find(sha, ref):
            try:
                self._remote.fetch([sha])
            except TransportError as error:
                what = f"{sha[:12]} ({ref})" if ref else sha[:12]
                raise LorepipeError(f"{what} could not be fetched: {error}") from None
        return self.repo.commit(sha)

    def fetch_tip(self, ref: str) -> str | None:
        """Fetch and return the commit that the remote's `ref` points to now."""
        sha = self._advertised.get(ref)
        return self.find(sha, ref) if sha else None

    def is_cut_off(self, base: str, head: str) -> bool:
        """Whether a shallow clone hides where `head` left `base`, and so which commits are its."""
        return self.repo.is_shallow and bool(list_roots(self.repo, [head], [base]))

    @cached_property
    def _remote(self) -> Remote:
        return Remote(self.repo, self._address, TRANSPORT)

    @cached_property
    def _advertised(self) -> dict[str, str]:
        return self._remote.refs()


def inspect(
    job: Review,
    forge: Forge,
    checkout: Checkout,
    *,
    mine: bool | None = None,
    judge: JudgeOptions | None = None,
) -> Findings:
    """Fetch what the job needs, and return the findings for its commits."""
    unseen = [_SHALLOW] if checkout.repo.is_shallow else []
    upstream = Checkout(checkout.repo, job.upstream) if job.upstream else None
    for source in filter(None, (checkout, upstream)):
        try:
            source.fetch_notes()
        except LorepipeError as error:
            unseen.append(Gap("notes-unfetched", f"records in notes were not read: {error}"))
    if upstream:
        checkout.reopen()
    head = checkout.need(job.head, forge.get_head_ref(job.number) if job.number else None)
    base = _find_base(job, head, upstream or checkout)
    if base is None or checkout.is_cut_off(base, head):
        # Anything more might blame the author for commits that are the target's.
        base = checkout.repo.find_commit(f"{head}^") or head
        checked = "no commit" if base == head else "only the last commit"
        detail = f"{checked} was checked, since the checkout does not show where the branch began"
        unseen.append(Gap("unknown-range-start", f"{detail}; {DEEPEN}"))

    short = [abbreviate(checkout.repo, sha) for sha in (base, head)]
    findings = gather_range(checkout.repo, "..".join(short), mine=mine, judge=judge)
    # The library's advice on these two is for a person's clone, and we know better here.
    known = ("notes-unfetched", _SHALLOW.reason)
    findings.gaps = unseen + [gap for gap in findings.gaps if gap.reason not in known]
    return findings


def publish(job: Review, forge: Forge, markdown: str, *, is_news: bool) -> Iterator[Notice]:
    """Put the report in the job's summary and in the comment. A failed comment only warns."""
    instead = "the job's summary" if forge.summarize(markdown) else "the job's log"
    if job.number is None:
        return
    name = forge.format_name(job.number)
    if not job.may_comment:
        yield Notice("no-comment", f"this job does not comment on {name}; see {instead}")
        return
    try:
        done = keep_comment(forge, job.number, markdown, is_news=is_news)
    except LorepipeError as error:
        is_refused = isinstance(error, ApiError) and error.is_refusal
        advice = f", or {forge.comment_advice}" if is_refused else ""
        yield Notice(
            "comment-failed", f"could not comment on {name}: {error}; see {instead}{advice}"
        )
    else:
        yield Notice("comment", f"{done} {name}")


def keep_comment(forge: Forge, number: int, markdown: str, *, is_news: bool) -> str:
    """Create or update our comment, and return what was done.

    Only news starts a comment, since a new one notifies people.
    """
    body = f"{MARKER}\n{markdown}"
    ours = _find_ours(forge, number)
    if ours is None:
        if not is_news:
            return "had nothing to say on"
        forge.add_comment(number, body)
        return "commented on"
    if ours.body.replace("\r\n", "\n").strip() == body.strip():
        return "left the comment as it was on"
    forge.edit_comment(number, ours.id, body)
    return "updated the comment on"


def _find_ours(forge: Forge, number: int) -> Comment | None:
    marked = [comment for comment in forge.list_comments(number) if comment.body.startswith(MARKER)]
    # Anyone can type the marker, and a token that may write can edit anyone's comment.
    login = forge.get_login().lower() if marked else ""
    ours = (comment for comment in marked if comment.author.lower() == login)
    return min(ours, default=None)


def _find_base(job: Review, head: str, checkout: Checkout) -> str | None:
    """Return the target's tip, since an event's base may be older than what the branch merged."""
    if job.starts_at_base and job.base:
        return checkout.find(job.base)
    with suppress(LorepipeError):
        tip = checkout.fetch_tip(f"refs/heads/{job.target}")
        # A job that is run again after the merge finds its commits in the target.
        if tip and not (job.base and is_ancestor(checkout.repo, head, tip)):
            return tip
    return checkout.find(job.base) if job.base else None
