"""Whether the index says what git says."""

from collections.abc import Iterable, Iterator, Sequence
from shlex import quote
from typing import NamedTuple

from lorepipe.cli.memory import indexing_bar
from lorepipe.cli.tool import describe
from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.notes import notes_tips
from lorepipe.git.repository import Repository
from lorepipe.history.index import Index
from lorepipe.history.ingest import paths_of
from lorepipe.history.memory import Memory
from lorepipe.history.note_texts import note_texts
from lorepipe.history.view import View
from lorepipe.protocol.block import Block
from lorepipe.protocol.declaration import Declaration, declare
from lorepipe.protocol.messages import may_hold_record, read_message, read_note
from lorepipe.protocol.rulings import rulings_in
from lorepipe.setup.doctor.finding import Finding, failed, passed, skipped, warned
from lorepipe.wire import Change

SAMPLE = 1000
"""Commits: the latest half, and half spread over the rest."""
_PATHS_TRIED = 20


class Rebuild(NamedTuple):
    cache: Index

    def describe(self) -> Change:
        return Change(self.cache.path, "update", "rebuild the index from git")

    def apply(self) -> None:
        repo = self.cache.repo
        self.cache.rebuild([repo.commit("HEAD")])


def index(repo: Repository) -> Iterator[Finding]:
    if not repo.head:
        yield skipped("index", "there are no commits yet")
        return
    with indexing_bar(repo) as bar:
        memory = Memory.open(repo, progress=bar.advance)
    commits = repo.text("rev-list", repo.head, "--").split()
    sample = _sample(commits)
    if memory.commit_count != len(commits):
        difference: str | None = f"it holds {memory.commit_count:,} of {len(commits):,} commits"
    else:
        difference = next(_differences(memory, sample), None)
    if difference:
        detail = f"the index differs from git: {difference}"
        yield failed("index", detail, "commitlore index --rebuild", lambda: [Rebuild(memory.index)])
    elif fault := memory.index.fault:
        detail = f"it cannot be stored, so each query reads git afresh: {describe(fault)}"
        yield warned("index", detail, f"chmod -R u+rwX {quote(memory.index.folder)}")
    else:
        yield passed("index", f"equals a scan of {len(sample):,} of {len(commits):,} commits")


def _sample(commits: list[str]) -> list[str]:
    if len(commits) <= SAMPLE:
        return commits
    half = SAMPLE // 2
    older = commits[half:]
    return commits[:half] + [older[step * len(older) // half] for step in range(half)]


def _differences(memory: Memory, shas: Sequence[str]) -> Iterator[str]:
    stored = memory.declared_by(shas)
    repo = memory.repo
    if unequal := _facts(repo, stored) ^ _facts(repo, _scan(repo, shas)):
        yield f"it misreads the records of {min(str(fact[0]) for fact in unequal)[:12]}"
    rulings = {(ruling.ref, ruling.alternative) for ruling in memory.rulings()}
    for declared in stored:
        for ruling in rulings_in(declared.ref, declared.trailers):
            if (ruling.ref, ruling.alternative) not in rulings:
                yield f"the guard cannot find a ruling of {(declared.sha or '')[:12]}"
    for sha in memory.ask(lambda view: _lost_to_paths(view, shas)):
        yield f"a record of {sha[:12]} is not found by its path"


def _lost_to_paths(view: View, shas: Sequence[str]) -> list[str]:
    placed = [record for record in view.of_commits(set(shas)) if record.paths][:_PATHS_TRIED]
    found = {record.ref for record in view.for_paths([record.paths[0] for record in placed])}
    return [record.sha or "" for record in placed if record.ref not in found]


def _scan(repo: Repository, shas: Sequence[str]) -> list[Declaration]:
    commits = read_commits(repo, shas)
    blocks: list[tuple[str, bool, Block]] = []
    for commit in commits:
        if len(commit.message) <= MESSAGE_LIMIT.size and may_hold_record(commit.message):
            message = decode_document(commit.message)
            blocks += [(commit.sha, False, block) for block in read_message(message)]
    for sha, texts in (note_texts(repo, shas) or {}).items():
        for text in texts:
            if text and len(text) <= MESSAGE_LIMIT.size:
                blocks += [(sha, True, block) for block in read_note(decode_document(text))]
    declaring = {sha for sha, _, _ in blocks}
    paths = paths_of(repo, [commit for commit in commits if commit.sha in declaring])
    return [
        declare(block, sha=sha, source="note" if is_note else "commit", paths=paths.get(sha, ()))
        for sha, is_note, block in blocks
    ]


def _facts(repo: Repository, declarations: Iterable[Declaration]) -> set[tuple[object, ...]]:
    # Notes that several clones have edited are merged, and then equal no one text.
    has_one_text = len(notes_tips(repo)) < 2
    # What a partial clone can tell of paths depends on what it had fetched at the time.
    has_paths = not repo.is_partial
    return {
        (d.sha, d.source, *(d.paths if has_paths else ()), *((t.key, t.value) for t in d.trailers))
        for d in declarations
        if has_one_text or d.source == "commit"
    }
