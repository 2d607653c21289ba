"""One sync: fetch, merge and push, again for as long as others get there first."""

import os
import random
import time
from collections.abc import Collection, Mapping

from lorepipe.errors import LorepipeError
from lorepipe.git.notes import NOTES_REF, tracking_ref
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository
from lorepipe.git.transport import Manner, RejectedError, Remote
from lorepipe.history.gaps import unfetched_notes
from lorepipe.locking import locked
from lorepipe.survival.sync import privacy
from lorepipe.survival.sync.excerpt import settle_excerpt, write_excerpt
from lorepipe.survival.sync.merging import Merge, Note, tip_of
from lorepipe.wire import Sync, SyncOutcome

_ATTEMPTS = 40
_TRIES_WHILE_NOTHING_MOVES = 4
_LONGEST_WAIT_FOR_LOCK = 60
_CONTENTION = ("lock", "failed to update ref", "fetch first", "non-fast-forward")
_UNATTENDED = Manner()


class DivergedError(LorepipeError):
    """Others kept changing the remote's notes before our push arrived."""


def sync_remote(repo: Repository) -> str:
    """The one remote that notes go to unasked."""
    return repo.config.get("commitlore.syncremote") or "origin"


def sync(
    repo: Repository,
    remote: str,
    *,
    receiving: Collection[str] = (),
    dry_run: bool = False,
    manner: Manner = _UNATTENDED,
) -> Sync:
    """`receiving` are commits on their way to the remote. A failure raises, and loses nothing."""
    exchange = _Exchange(repo, Remote(repo, remote, manner), receiving, dry_run)
    folder = os.path.join(repo.common_dir, "lorepipe")
    os.makedirs(folder, exist_ok=True)
    patience = min(manner.timeout or _LONGEST_WAIT_FOR_LOCK, _LONGEST_WAIT_FOR_LOCK)
    with locked(os.path.join(folder, "sync.lock"), timeout=patience):
        return exchange.run()


class _Exchange:
    def __init__(
        self, repo: Repository, remote: Remote, receiving: Collection[str], dry_run: bool
    ) -> None:
        self._repo = repo
        self._remote = remote
        self._receiving = receiving
        self._dry_run = dry_run
        self._fetched: set[str] = set()
        self._warnings: list[str] = []

    def run(self) -> Sync:
        seen: list[tuple[str | None, str | None]] = []
        for attempt in range(_ATTEMPTS):
            advertised = self._remote.refs()
            tips = tip_of(self._repo, NOTES_REF), advertised.get(NOTES_REF)
            seen.append(tips)
            try:
                return self._attempt(advertised)
            except (RejectedError, GitError) as error:
                # Servers word a lost race in many ways. What tells is that the notes moved.
                is_busy = any(word in str(error) for word in _CONTENTION)
                if seen.count(tips) >= (_TRIES_WHILE_NOTHING_MOVES if is_busy else 2):
                    raise
            time.sleep(random.uniform(0, min(0.05 * 2**attempt, 0.5)))
        raise DivergedError(f"others kept changing {self._remote.name}'s notes; try again")

    def _attempt(self, advertised: Mapping[str, str]) -> Sync:
        repo, name, theirs = self._repo, self._remote.name, advertised.get(NOTES_REF)
        self._fetch(theirs)
        if not self._dry_run:
            self._track(theirs)
        merge = Merge(repo, tip_of(repo, NOTES_REF), theirs)
        ours = merge.ours if self._dry_run else merge.apply(name)
        self._fetched.update(merge.incoming)
        self._warnings += merge.warnings()

        outgoing, chosen = merge.outgoing, {}
        if ours and outgoing:
            tips = [*privacy.public_tips(repo, name, advertised), *self._receiving]
            chosen = self._publishable(outgoing, tips)
            if chosen and not self._dry_run:
                if chosen != outgoing or not privacy.is_history_public(repo, ours, theirs, tips):
                    ours = write_excerpt(repo, name, chosen, ours, theirs)
                self._remote.push(ours, NOTES_REF)
                self._track(ours)
        return Sync(
            remote=name,
            outcome=_outcome(bool(self._fetched), bool(chosen), is_shared=bool(theirs)),
            fetched=len(self._fetched),
            published=len(chosen),
            withheld=len(outgoing) - len(chosen),
            dry_run=self._dry_run,
            warnings=list(dict.fromkeys(self._warnings)),
        )

    def _fetch(self, theirs: str | None) -> None:
        if theirs and theirs != tip_of(self._repo, tracking_ref(self._remote.name)):
            self._remote.fetch([NOTES_REF])
        if theirs and self._repo.is_partial:
            self._remote.fill_in(theirs)

    def _track(self, theirs: str | None) -> None:
        """Remember what the remote holds."""
        repo, name = self._repo, self._remote.name
        if theirs:
            repo.run("update-ref", tracking_ref(name), theirs)
        elif unfetched_notes(repo):
            url = repo.config.get(f"remote.{name}.url") or ""
            repo.run("config", "--", f"commitlore.notesabsence.r{name.encode().hex()}", url)
        settle_excerpt(repo, name, theirs)

    def _publishable(self, outgoing: Mapping[str, Note], tips: Collection[str]) -> dict[str, Note]:
        public = privacy.reached(self._repo, outgoing, tips)
        chosen = {}
        for sha, note in outgoing.items():
            if note.merged and sha not in public:
                continue
            if kind := privacy.new_secret(note):
                self._warnings.append(
                    f"the note of {sha[:12]} holds a secret ({kind}), so it stays here;"
                    f" run git notes --ref=commitlore edit {sha[:12]}"
                )
            else:
                chosen[sha] = note
        return chosen


def _outcome(has_fetched: bool, has_published: bool, *, is_shared: bool) -> SyncOutcome:
    if has_published:
        return "merged" if has_fetched else "pushed"
    return "fetched" if has_fetched else "in-sync" if is_shared else "nothing-to-do"
