"""A runner's checkout, which lacks the notes, and often the commits that a job is about."""

from contextlib import suppress
from functools import cached_property

from lorepipe.errors import LorepipeError
from lorepipe.git.notes import NOTES_REF, tracking_ref
from lorepipe.git.repository import Repository
from lorepipe.git.transport import Manner, Remote, TransportError
from lorepipe.survival.sync import sync_remote

MANNER = Manner(timeout=300)
DEEPEN = "check out the whole history (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)"


class Checkout:
    """Fetches with the checkout's own credentials, and moves no branch and no file."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.remote_name = sync_remote(repo)

    def fetch_notes(self) -> None:
        if tip := self._advertised.get(NOTES_REF):
            self._remote.fetch([NOTES_REF])
            if self.repo.is_partial:
                self._remote.fill_in(tip)
            self.repo.run("update-ref", tracking_ref(self.remote_name), tip)
            self.reopen()

    def reopen(self) -> None:
        """A `Repository` knows the notes as they were when it was opened."""
        self.repo = Repository(self.repo.directory)

    def find(self, sha: str, ref: str | None = None) -> str | None:
        """The commit, fetched if need be: by `ref`, or by its id if `ref` has moved on."""
        for wanted in filter(None, (ref, sha)):
            if self.repo.find_commit(sha):
                break
            with suppress(LorepipeError):
                self._remote.fetch([wanted])
        return self.repo.find_commit(sha)

    def need(self, sha: str, ref: str | None = None) -> str:
        if not self.find(sha, ref):
            try:
                self._remote.fetch([sha])
            except TransportError as error:
                what = f"{sha[:12]} ({ref})" if ref else sha[:12]
                raise LorepipeError(f"{what} could not be fetched: {error}") from None
        return self.repo.commit(sha)

    def tip_of(self, ref: str) -> str | None:
        """Where the remote's `ref` is now."""
        sha = self._advertised.get(ref)
        return self.find(sha, ref) if sha else None

    def contains(self, tip: str, sha: str) -> bool:
        return not self.repo.text("rev-list", "--max-count=1", sha, f"^{tip}", "--")

    def is_cut_off(self, base: str, head: str) -> bool:
        """Whether a shallow clone hides where `head` left `base`, and so which commits are its."""
        starts = ("rev-list", "--max-parents=0", head, f"^{base}", "--")
        return self.repo.is_shallow and bool(self.repo.text(*starts))

    @cached_property
    def _remote(self) -> Remote:
        return Remote(self.repo, self.remote_name, MANNER)

    @cached_property
    def _advertised(self) -> dict[str, str]:
        return self._remote.refs()
