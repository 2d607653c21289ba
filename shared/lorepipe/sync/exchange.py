"""Syncing notes with a remote: fetch, merge and push, again if others get there first.

A remote is shown only notes on commits that it has or is receiving, and no secret. If our notes'
history holds anything else, the chosen notes are committed afresh on top of the remote's. Once the
remote has that excerpt, it becomes a parent of our notes, and so the base of the next merge.
"""

import os
import random
import time
from collections.abc import Collection, Iterable, Mapping

from lorepipe.errors import LorepipeError
from lorepipe.files import State, locked
from lorepipe.git.changes import list_changes
from lorepipe.git.commits import find_commits
from lorepipe.git.note_refs import NOTES_REF, check_notes_fetched, tracking_ref
from lorepipe.git.notes import commit_notes, list_edits
from lorepipe.git.objects import read_blobs
from lorepipe.git.remote import RejectedError, Remote, TransportOptions
from lorepipe.git.repository import Git, GitError, Repository, set_setting
from lorepipe.git.revisions import (
    delete_ref,
    find_unreached,
    is_ancestor,
    list_commits,
    list_refs,
    read_ref,
    update_ref,
)
from lorepipe.protocol.secrets import find_secrets
from lorepipe.sync.merge import Merge, NoteTexts
from lorepipe.text import decode_document
from lorepipe.wire import Sync, SyncOutcome

_REASON = "Publish notes"
_ATTEMPTS = 40
_TRIES_WHILE_NOTHING_MOVES = 4
_LONGEST_WAIT_FOR_LOCK = 60
_CONTENTION = ("lock", "failed to update ref", "fetch first", "non-fast-forward")
_UNATTENDED = TransportOptions()


class DivergedError(LorepipeError):
    """Others kept changing the remote's notes before our push arrived."""


def sync(
    repo: Repository,
    remote: str,
    *,
    receiving: Collection[str] = (),
    dry_run: bool = False,
    manner: TransportOptions = _UNATTENDED,
) -> Sync:
    """Exchange notes with a remote. A failure raises, and loses nothing.

    `receiving` are the commits on their way to that remote.
    """
    exchange = _Exchange(repo, Remote(repo, remote, manner), receiving, dry_run)
    os.makedirs(State.FOLDER.under(repo.common_dir), exist_ok=True)
    patience = min(manner.timeout or _LONGEST_WAIT_FOR_LOCK, _LONGEST_WAIT_FOR_LOCK)
    with locked(State.SYNC_LOCK.under(repo.common_dir), timeout=patience):
        return exchange.run()


def get_sync_remote(repo: Repository) -> str:
    """Return the one remote that a push sends notes to unasked."""
    return repo.config.get("commitlore.syncremote") or "origin"


def list_tracked_branches(git: Git, remote: str) -> dict[str, str]:
    """Map the remote's branches to their tips as last fetched."""
    prefix = f"refs/remotes/{remote}/"
    return {ref.removeprefix(prefix): sha for ref, sha in list_refs(git, prefix).items()}


def reached(git: Git, shas: Collection[str], tips: Iterable[str]) -> set[str]:
    """Return those of `shas` that are in the history of `tips`. One that we lack is not."""
    held = set(find_commits(git, list(shas)))
    return held - find_unreached(git, held, tips)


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
            tips = read_ref(self._repo, NOTES_REF), advertised.get(NOTES_REF)
            seen.append(tips)
            try:
                return self._attempt(advertised)
            except (RejectedError, GitError) as error:
                # Servers word a lost race in many ways. The sure sign is that the notes moved.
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
        merge = Merge(repo, read_ref(repo, NOTES_REF), theirs)
        ours = merge.ours if self._dry_run else merge.apply(name)
        self._fetched.update(merge.incoming)
        self._warnings += merge.warnings()

        outgoing, chosen = merge.outgoing, {}
        if ours and outgoing:
            tips = [*_find_public_tips(repo, name, advertised), *self._receiving]
            chosen = self._select_publishable(outgoing, tips)
            if chosen and not self._dry_run:
                if chosen != outgoing or not _is_history_public(repo, ours, theirs, tips):
                    ours = _write_excerpt(repo, name, chosen, ours, theirs)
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
        if theirs and theirs != read_ref(self._repo, tracking_ref(self._remote.name)):
            self._remote.fetch([NOTES_REF])
        if theirs and self._repo.is_partial:
            self._remote.fill_in(theirs)

    def _track(self, theirs: str | None) -> None:
        """Remember what the remote holds."""
        repo, name = self._repo, self._remote.name
        if theirs:
            update_ref(repo, tracking_ref(name), theirs)
        elif check_notes_fetched(repo):
            url = repo.config.get(f"remote.{name}.url") or ""
            set_setting(repo, f"commitlore.notesabsence.r{name.encode().hex()}", url)
        _adopt_excerpt(repo, name, theirs)

    def _select_publishable(
        self, outgoing: Mapping[str, NoteTexts], tips: Collection[str]
    ) -> dict[str, NoteTexts]:
        public = reached(self._repo, outgoing, tips)
        chosen = {}
        for sha, note in outgoing.items():
            if note.merged and sha not in public:
                continue
            if kind := _find_new_secret(note):
                self._warnings.append(
                    f"the note of {sha[:12]} holds a secret ({kind}), so it stays here;"
                    f" run git notes --ref=commitlore edit {sha[:12]}"
                )
            else:
                chosen[sha] = note
        return chosen


def _write_excerpt(
    git: Git, remote: str, notes: Mapping[str, NoteTexts], ours: str, theirs: str | None
) -> str:
    """Commit these notes on top of the remote's, and return the tip.

    Trust rests on who edited a note, so each of its writers gets an edit of it.
    """
    writers: dict[str, dict[str, int]] = {sha: {} for sha, note in notes.items() if note.merged}
    for sha, edit in list_edits(git, [ours], [theirs] if theirs else []):
        if sha in writers:
            writers[sha].pop(edit.author, None)  # The latest goes last.
            writers[sha][edit.author] = edit.time

    # Earlier texts may have been withdrawn for a reason, so earlier writers get today's text,
    # with blank lines at its end that make each commit a change.
    batches: dict[tuple[int, str], dict[str, bytes | None]] = {}
    for sha, note in notes.items():
        for remaining, author in enumerate(reversed(writers.get(sha) or [""])):
            padding = remaining and remaining + _final_newlines(note.theirs)
            text = note.merged and note.merged + b"\n" * padding
            batches.setdefault((-remaining, author), {})[sha] = text

    ref, tip = _excerpt_ref(remote), theirs
    delete_ref(git, ref)
    for (_, author), texts in sorted(batches.items()):
        writer = (
            git.as_author(author, max(writers[sha][author] for sha in texts)) if author else git
        )
        commit_notes(writer, texts, [tip] if tip else [], _REASON, ref)
        tip = read_ref(git, ref)
    assert tip
    return tip


def _adopt_excerpt(git: Git, remote: str, theirs: str | None) -> None:
    """Adopt the last excerpt if it arrived, even if its push was cut short before the answer."""
    sent = read_ref(git, _excerpt_ref(remote))
    if sent is None:
        return
    ours = read_ref(git, NOTES_REF)
    if ours and theirs and is_ancestor(git, sent, theirs) and not is_ancestor(git, sent, ours):
        commit_notes(git, {}, [ours, sent], f"Note what was published to {remote}")
    delete_ref(git, _excerpt_ref(remote))


def _excerpt_ref(remote: str) -> str:
    return f"refs/lorepipe/sent-v1/{remote}"


def _final_newlines(text: bytes | None) -> int:
    return len(text) - len(text.rstrip(b"\n")) if text else 0


def _find_public_tips(git: Git, remote: str, advertised: Mapping[str, str]) -> list[str]:
    """Return the commits here whose whole history is known to be on the remote."""
    refs = {ref: sha for ref, sha in advertised.items() if not ref.startswith("refs/notes/")}
    held = find_commits(git, list(refs.values()))
    # A branch that has moved on since we fetched it still vouches for what it had then.
    ahead = {ref.removeprefix("refs/heads/") for ref, sha in refs.items() if sha not in held}
    fetched = [sha for name, sha in list_tracked_branches(git, remote).items() if name in ahead]
    # A tag's id is no commit's, but rev-list peels it, and skips those that we lack.
    return list({*refs.values(), *fetched})


def _find_new_secret(note: NoteTexts) -> str | None:
    """Return the kind of any secret on a line that the remote does not have yet."""
    known = set(decode_document(note.theirs or b"").split("\n"))
    rows = decode_document(note.merged or b"").split("\n")
    secrets = find_secrets("\n".join(row for row in rows if row not in known))
    return secrets[0].kind if secrets else None


def _is_history_public(git: Git, ours: str, theirs: str | None, tips: Collection[str]) -> bool:
    """Whether every version of every note that a push of `ours` would send may be shown."""
    commits = list_commits(git, [ours], [theirs] if theirs else [])
    changed = list_changes(git, commits)
    written = [each for sha in commits for each in changed.of(sha) if each.after.strip("0")]
    annotated = {each.path.replace("/", "") for each in written}
    if any(name.strip("0123456789abcdef") for name in annotated):
        return False
    if annotated != reached(git, annotated, tips):
        return False
    texts = read_blobs(git, list({each.after for each in written})).values()
    return not any(find_secrets(decode_document(text)) for text in texts)


def _outcome(has_fetched: bool, has_published: bool, *, is_shared: bool) -> SyncOutcome:
    if has_published:
        return "merged" if has_fetched else "pushed"
    return "fetched" if has_fetched else "in-sync" if is_shared else "nothing-to-do"
