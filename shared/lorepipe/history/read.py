"""What some commits declare. They are read from git, since a rewrite leaves them unreachable.

The notes of some commits as they were written, for readers that the index cannot serve.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from graphlib import TopologicalSorter

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git import changes
from lorepipe.git.commits import Commit, read_blobs, read_commits
from lorepipe.git.notes import Versions, note_versions, notes_tips
from lorepipe.git.repository import GitError, Repository
from lorepipe.history import index
from lorepipe.history.ingest import current_name, paths_of
from lorepipe.protocol.fold import undone
from lorepipe.protocol.parse import may_hold_record, read_message, read_note, subject_of
from lorepipe.protocol.records import Block, Declaration, Writer, declare, extend_nameless
from lorepipe.protocol.values import may_revert, reverted_commits
from lorepipe.text import decode_document
from lorepipe.wire import Gap


def note_texts(repo: Repository, shas: Iterable[str]) -> dict[str, list[bytes | None]] | None:
    """Each commit's note, ours or fetched, and several texts where clones edited it apart.

    None stands for what a partial clone lacks: one text, or the whole list of notes.
    """
    tips = notes_tips(repo)
    try:
        versions = note_versions(repo, tips)
    except GitError:
        if not repo.is_partial:
            raise
        return None
    standing = {sha: _standing(versions[sha]) for sha in shas if sha in versions}
    wanted = {blob for blobs in standing.values() for blob in blobs}
    if wanted and repo.is_partial:
        # Asking for an object that the clone lacks would be fatal, so ask which those are.
        listing = repo.text("rev-list", "--objects", "--missing=print", "--no-walk", *tips, "--")
        wanted -= {name[1:] for name in listing.split() if name.startswith("?")}
    texts = read_blobs(repo, list(wanted)) if wanted else {}
    return {sha: [texts.get(blob) for blob in blobs] for sha, blobs in standing.items()}


def _standing(note: Versions) -> list[str]:
    """The blobs that no remote has since replaced or removed."""
    replaced = {base for base, _ in note.incoming}
    blobs = [note.ours, *(theirs for _, theirs in note.incoming)]
    current = [blob for blob in blobs if blob not in replaced] or blobs[1:]
    return list(dict.fromkeys(filter(None, current)))


class Sources:
    """`commits` and `declarations` are oldest first. `gaps` is what could not be read."""

    def __init__(self, repo: Repository, shas: Sequence[str]) -> None:
        self.repo = repo
        self.gaps: list[Gap] = []
        self.commits = _parents_first(read_commits(repo, list(dict.fromkeys(shas))))
        self._bits = {commit.sha: 1 << place for place, commit in enumerate(self.commits)}
        self._ancestors: dict[str, int] = {}
        for commit in self.commits:
            self._ancestors[commit.sha] = self._bits[commit.sha]
            for parent in commit.parents:
                self._ancestors[commit.sha] |= self._ancestors.get(parent, 0)
        self.declarations = list(self._declarations())

    def __contains__(self, sha: str) -> bool:
        return sha in self._bits

    def reaches(self, newer: str, older: str) -> bool:
        """Whether `older` is `newer` or its ancestor, by way of these commits."""
        return bool(self._ancestors.get(newer, 0) & self._bits.get(older, 0))

    @cached_property
    def changes(self) -> changes.Changes | None:
        """None where a partial clone lacks the trees."""
        try:
            return changes.changes(self.repo, list(self._bits))
        except GitError:
            if not self.repo.is_partial:
                raise
            self.gaps.append(index.PARTIAL)
            return None

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        return paths_of(self.repo, self.commits, self.changes)

    @cached_property
    def reverted(self) -> dict[str, Commit]:
        """The commits that these leave reverted, each with its last revert.

        One that is not among them is named as the revert names it, perhaps by a short id.
        """
        reverts: dict[str, list[Commit]] = {}
        for commit in self.commits:
            if may_revert(commit.message):
                for name, kept_parent in reverted_commits(decode_document(commit.message)):
                    for sha in self._undone_by(commit, name, kept_parent):
                        reverts.setdefault(sha, []).append(commit)
        standing = undone({sha: [c.sha for c in commits] for sha, commits in reverts.items()})
        return {sha: commits[-1] for sha, commits in reverts.items() if sha in standing}

    def _undone_by(self, revert: Commit, name: str, kept_parent: str | None) -> list[str]:
        """Reverting a merge undoes every commit that the merge brought in."""
        target = self._named(name)
        if not kept_parent and target not in self:
            return [current_name(self.repo, revert, name)]
        if not kept_parent or target not in self:
            return [target]
        kept = self._named(kept_parent)
        return [s for s in self._bits if self.reaches(target, s) and not self.reaches(kept, s)]

    def _named(self, name: str) -> str:
        return next((sha for sha in self._bits if sha.startswith(name)), name)

    def _declarations(self) -> Iterator[Declaration]:
        notes = note_texts(self.repo, self._bits)
        if notes is None:
            self.gaps.append(index.PARTIAL)
        for commit in self.commits:
            in_message = list(self._in_message(commit))
            yield from in_message
            for block in self._in_notes(commit, (notes or {}).get(commit.sha, ())):
                note = self._declare(block, commit)
                note.source = "note"
                extend_nameless(note, in_message)
                yield note

    def _in_message(self, commit: Commit) -> Iterator[Declaration]:
        if len(commit.message) > MESSAGE_LIMIT.size:
            self.gaps.append(index.oversized(commit.sha, "commit"))
        elif may_hold_record(commit.message):
            for block in read_message(decode_document(commit.message)):
                declaration = self._declare(block, commit)
                declaration.writers = [Writer(commit.author, commit.sha)]
                yield declaration

    def _in_notes(self, commit: Commit, texts: Iterable[bytes | None]) -> Iterator[Block]:
        for text in texts:
            if text is None:
                self.gaps.append(index.PARTIAL)
            elif len(text) > MESSAGE_LIMIT.size:
                self.gaps.append(index.oversized(commit.sha, "note"))
            else:
                yield from read_note(decode_document(text))

    def _declare(self, block: Block, commit: Commit) -> Declaration:
        return declare(
            block,
            sha=commit.sha,
            author=commit.author,
            time=commit.time,
            subject=subject_of(decode_document(commit.message.partition(b"\n\n")[0])),
            paths=self.paths.get(commit.sha, ()),
        )


def _parents_first(commits: list[Commit]) -> list[Commit]:
    """An order that already puts parents first is kept."""
    places = {commit.sha: place for place, commit in enumerate(commits)}
    if all(places.get(parent, -1) < places[c.sha] for c in commits for parent in c.parents):
        return commits
    by_time = sorted(commits, key=lambda commit: commit.time)
    order = TopologicalSorter({commit.sha: commit.parents for commit in by_time}).static_order()
    return [commits[places[sha]] for sha in order if sha in places]
