"""Validating messages and commits against their repository: shape first, then references."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_blobs, read_commits
from lorepipe.git.config import Config
from lorepipe.git.message_file import stored_message
from lorepipe.git.notes import NOTES_REF, list_notes
from lorepipe.git.repository import Repository
from lorepipe.history.references import OpenMemory, References, Subject
from lorepipe.protocol.validation import Rules, check_ids, check_shape
from lorepipe.wire import Gap, Problem


class Review(NamedTuple):
    problems: list[Problem]
    gaps: list[Gap]
    records: int


def rules_of(repo: Repository | None, *, strict: bool = False) -> Rules:
    names = " ".join(repo.config.all("commitlore.dialect")) if repo else ""
    return Rules(strict, frozenset(names.lower().replace(",", " ").split()))


def next_parents(repo: Repository) -> list[str]:
    """The commits that the next one will descend from: HEAD, and whatever is being merged."""
    parents = [repo.head] if repo.head else []
    merge_head = os.path.join(repo.git_dir, "MERGE_HEAD")
    if os.path.exists(merge_head):
        with open(merge_head, encoding="ascii") as file:
            parents += filter(None, map(repo.find_commit, file.read().split()))
    return parents


def review_message(text: str, rules: Rules, open_memory: OpenMemory | None) -> Review:
    """A message that is not yet a commit. `open_memory` is None outside a repository."""
    return _review([Subject(None, check_shape(text, rules))], open_memory, [])


def review_message_file(
    content: str, config: Config, rules: Rules, open_memory: OpenMemory | None
) -> Review:
    """What git will store of a commit-msg hook's file. Lines are numbered as in the file."""
    stored = stored_message(content, config)
    MESSAGE_LIMIT.check(len(stored.text.encode()), "the message")
    review = review_message(stored.text, rules, open_memory)
    for problem in review.problems:
        problem.line = problem.line and stored.lines[problem.line - 1]
    return review


def review_commits(
    repo: Repository, shas: Sequence[str], rules: Rules, open_memory: OpenMemory
) -> Review:
    """Commits and their notes, each against its own ancestors."""
    notes = _read_notes(repo, shas)
    subjects: list[Subject] = []
    gaps: list[Gap] = []

    def text_of(raw: bytes | None, name: str) -> str:
        if raw is None:
            gaps.append(Gap("partial-clone", f"{name} was not checked; run git fetch --refetch"))
        elif len(raw) > MESSAGE_LIMIT.size:
            gaps.append(Gap("oversized", f"{name} was not checked: it is over {MESSAGE_LIMIT}"))
        else:
            return decode_document(raw)
        return ""

    for commit in read_commits(repo, shas):
        message = check_shape(text_of(commit.message, f"the message of {commit.sha[:12]}"), rules)
        note = None
        if commit.sha in notes:
            text = text_of(notes[commit.sha], f"the note on {commit.sha[:12]}")
            note = check_shape(text, rules, is_note=True)
        subjects.append(Subject(commit.sha, message, note))
    return _review(subjects, open_memory, gaps)


def _read_notes(repo: Repository, shas: Sequence[str]) -> dict[str, bytes | None]:
    """The note on each commit that has one; None if this clone lacks its content."""
    if NOTES_REF not in repo.refs:
        return {}
    blob_on = list_notes(repo, NOTES_REF)
    wanted = {sha: blob_on[sha] for sha in shas if sha in blob_on}
    absent: set[str] = set()
    if repo.is_partial:
        objects = repo.text("rev-list", "--objects", "--missing=print", "--no-walk", NOTES_REF)
        absent = {name[1:] for name in objects.split() if name.startswith("?")}
    blobs = read_blobs(repo, list(set(wanted.values()) - absent))
    return {sha: blobs.get(blob) for sha, blob in wanted.items()}


def _review(subjects: list[Subject], open_memory: OpenMemory | None, gaps: list[Gap]) -> Review:
    references = References(subjects, open_memory)
    problems = []
    for subject in subjects:
        for problem in _problems(subject, references):
            problem.sha = subject.sha
            problems.append(problem)
    records = sum(len({b.ref for part in each.parts for b in part.blocks}) for each in subjects)
    return Review(problems, gaps + references.gaps, records)


def _problems(subject: Subject, references: References) -> Iterator[Problem]:
    message, note = subject.message, subject.note
    found = [*message.problems, *references.check(subject, message)]
    yield from sorted(found, key=lambda problem: problem.line or 0)
    if note is None:
        return
    # A note that mirrors its commit has the same faults. Once is enough.
    told = {(problem.rule, problem.key, problem.value) for problem in found}
    conflicts = check_ids(note, beside=message.blocks)
    for problem in (*note.problems, *conflicts, *references.check(subject, note)):
        if (fault := (problem.rule, problem.key, problem.value)) not in told:
            told.add(fault)
            problem.fix = f"In the commit's note: {problem.fix}"
            yield problem
