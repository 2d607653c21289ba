"""Reading commits and notes from git into declarations.

The index is filled through this module. Rewrites call it directly, since they leave commits
unreachable.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import TopologicalSorter

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.changes import Changes, list_changes, list_covered_paths
from lorepipe.git.commits import Commit, find_commits, list_subjects, read_commits
from lorepipe.git.note_refs import list_notes_tips
from lorepipe.git.notes import Versions, list_note_versions
from lorepipe.git.objects import list_missing, read_blobs
from lorepipe.git.repository import Git, GitError, Repository
from lorepipe.git.revisions import is_ancestor, read_shallow_edge
from lorepipe.history import index
from lorepipe.protocol.fold import undone
from lorepipe.protocol.keys import values
from lorepipe.protocol.notes import merge_fetched
from lorepipe.protocol.parse import may_hold_record, read_message, read_note, subject_of
from lorepipe.protocol.records import Block, Declaration, RecordAuthor, declare, extend_nameless
from lorepipe.protocol.values import may_revert, reverted_commits, reverted_subject
from lorepipe.text import decode_document
from lorepipe.wire import Gap, Source

_SEARCHED = 250


class CommitSet:
    """Some commits, reachable or not, with what they declare.

    `commits` and `declarations` are oldest first. `gaps` is what could not be read.
    """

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
    def changes(self) -> Changes | None:
        """What each commit changed, or None where a partial clone lacks the trees."""
        listed = self.repo.if_held(lambda: list_changes(self.repo, list(self._bits)))
        if listed is None:
            self.gaps.append(index.PARTIAL)
        return listed

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        return find_paths(self.repo, self.commits, self.changes)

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
        still_reverted = undone({sha: [c.sha for c in commits] for sha, commits in reverts.items()})
        return {sha: commits[-1] for sha, commits in reverts.items() if sha in still_reverted}

    def _undone_by(self, revert: Commit, name: str, kept_parent: str | None) -> list[str]:
        """Return the commits that a revert undoes: for a merge, all that it brought in."""
        target = self._named(name)
        if not kept_parent and target not in self:
            return [_resolve_target(self.repo, revert, name)]
        if not kept_parent or target not in self:
            return [target]
        kept = self._named(kept_parent)
        return [s for s in self._bits if self.reaches(target, s) and not self.reaches(kept, s)]

    def _named(self, name: str) -> str:
        return next((sha for sha in self._bits if sha.startswith(name)), name)

    def _declarations(self) -> Iterator[Declaration]:
        notes = read_notes(self.repo, self._bits)
        if notes is None:
            self.gaps.append(index.PARTIAL)
        for commit in self.commits:
            in_message = self._unless_gap(parse_message(commit))
            in_note = self._unless_gap(parse_note(commit.sha, (notes or {}).get(commit.sha, b"")))
            if in_message or in_note:
                paths = self.paths.get(commit.sha, ())
                declared = declare_message(commit, in_message, paths)
                yield from declared
                yield from declare_note(commit, in_note, paths, declared, author=commit.author)

    def _unless_gap(self, blocks: list[Block] | Gap) -> list[Block]:
        if isinstance(blocks, Gap):
            self.gaps.append(blocks)
            return []
        return blocks


def read_notes(repo: Repository, shas: Iterable[str]) -> dict[str, bytes | None] | None:
    """Return the current note of each commit that has one, with fetched edits merged in.

    None stands for what a partial clone lacks: one note, or the whole list of notes.
    """
    versions = repo.if_held(lambda: list_note_versions(repo, list_notes_tips(repo)))
    if versions is None:
        return None
    return merge_versions(repo, {sha: versions[sha] for sha in shas if sha in versions})


def merge_versions(repo: Repository, versions: Mapping[str, Versions]) -> dict[str, bytes | None]:
    """Merge each note's versions into its current text. None where a partial clone lacks one."""
    wanted = {blob for note in versions.values() for blob in _blobs_of(note)}
    if wanted and repo.is_partial:
        # Asking for an object that the clone lacks would be fatal, so ask which those are.
        wanted -= list_missing(repo, list_notes_tips(repo))
    blobs = read_blobs(repo, list(wanted))

    def merge(note: Versions) -> bytes | None:
        if not all(blob in blobs for blob in _blobs_of(note)):
            return None
        incoming = [(blobs.get(old or ""), blobs.get(new or "")) for old, new in note.incoming]
        return merge_fetched(blobs.get(note.ours or ""), incoming) or b""

    return {sha: merge(note) for sha, note in versions.items()}


def parse_message(commit: Commit, *, strict: bool = False) -> list[Block] | Gap:
    """Return the blocks of a commit's message, or the gap that says why it was not read."""
    if len(commit.message) > MESSAGE_LIMIT.size:
        return index.oversized(commit.sha, "commit")
    if not may_hold_record(commit.message):
        return []
    return read_message(decode_document(commit.message), strict=strict)


def parse_note(sha: str, text: bytes | None, *, strict: bool = False) -> list[Block] | Gap:
    """Return the blocks of a note from `read_notes`, or the gap that says why it was not read."""
    if text is None:
        return index.PARTIAL
    if len(text) > MESSAGE_LIMIT.size:
        return index.oversized(sha, "note")
    return read_note(decode_document(text), strict=strict) if text else []


def declare_message(
    commit: Commit, blocks: Iterable[Block], paths: Sequence[str]
) -> list[Declaration]:
    """Make declarations of the blocks of a commit's message. `paths` are what it changed."""
    writers = [RecordAuthor(commit.author, commit.sha)]
    return _declare(commit, blocks, paths, "commit", commit.author, writers)


def declare_note(
    commit: Commit,
    blocks: Iterable[Block],
    paths: Sequence[str],
    in_message: Sequence[Declaration],
    *,
    author: str | None,
    writers: Sequence[RecordAuthor] = (),
) -> list[Declaration]:
    """Make declarations of the blocks of a commit's note, which may extend those `in_message`."""
    declarations = _declare(commit, blocks, paths, "note", author, writers)
    for declaration in declarations:
        extend_nameless(declaration, in_message)
        if not declaration.decided_by and _is_secondhand(declaration):
            declaration.decided_by = commit.author
    return declarations


def find_paths(
    repo: Repository, commits: Sequence[Commit], known: Changes | None = None
) -> dict[str, list[str]]:
    """Return the paths that each commit's records cover, where this clone can tell."""
    # At the edge of a shallow clone, every file looks new.
    edge = read_shallow_edge(repo)
    inner = [commit for commit in commits if commit.sha not in edge]
    return repo.if_held(lambda: list_covered_paths(repo, inner, known)) or {}


def find_reverted_copy(
    git: Git, revert: Commit, find_older: Callable[[str], list[str]] = lambda subject: []
) -> str | None:
    """Find what a revert undoes, when a rebase or a pick gave that commit another id.

    It is the one recent ancestor with the quoted subject, if the revert changes only its files.
    Past the recent ones, `find_older` lists the ancestors with a subject.
    """
    subject = reverted_subject(subject_of(decode_document(revert.message)))
    if not subject or not revert.parents:
        return None
    recent = list_subjects(git, revert.parents, limit=_SEARCHED)
    namesakes = [sha for sha, its_subject in recent.items() if its_subject == subject]
    if not namesakes and len(recent) == _SEARCHED:
        namesakes = find_older(subject)
    if len(namesakes) != 1:
        return None
    try:
        both = list_changes(git, [*namesakes, revert.sha])
    except GitError:
        return None  # A partial clone may lack the trees.
    made, reverted = ({change.path for change in both.of(sha)} for sha in (*namesakes, revert.sha))
    return namesakes[0] if reverted <= made else None


def _declare(
    commit: Commit,
    blocks: Iterable[Block],
    paths: Sequence[str],
    source: Source,
    author: str | None,
    writers: Sequence[RecordAuthor],
) -> list[Declaration]:
    subject = subject_of(decode_document(commit.message))
    declarations = [
        declare(
            block,
            sha=commit.sha,
            author=author,
            time=commit.time,
            subject=subject,
            source=source,
            paths=paths,
            writers=writers,
        )
        for block in blocks
    ]
    for declaration in declarations:
        declaration.decided_by = next(iter(values(declaration.trailers, "X-Decided-By")), None)
    return declarations


def _is_secondhand(declaration: Declaration) -> bool:
    """Whether a record was written down later, by someone who may not have decided it."""
    provenances = values(declaration.trailers, "Provenance")
    return any(value.startswith(("reconstructed", "inherited")) for value in provenances)


def _blobs_of(note: Versions) -> list[str]:
    return [blob for pair in ([note.ours], *note.incoming) for blob in pair if blob]


def _parents_first(commits: list[Commit]) -> list[Commit]:
    """Sort commits so that parents come first, keeping an order that already does."""
    places = {commit.sha: place for place, commit in enumerate(commits)}
    if all(places.get(parent, -1) < places[c.sha] for c in commits for parent in c.parents):
        return commits
    by_time = sorted(commits, key=lambda commit: commit.time)
    order = TopologicalSorter({commit.sha: commit.parents for commit in by_time}).static_order()
    return [commits[places[sha]] for sha in order if sha in places]


def _resolve_target(git: Git, revert: Commit, name: str) -> str:
    """Return the commit that a revert calls `name`, as its own history knows it."""
    is_held = find_commits(git, [name]) and is_ancestor(git, name, revert.sha)
    return name if is_held else find_reverted_copy(git, revert) or name
