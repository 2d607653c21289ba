"""Validating messages and commits against their repository: shape first, then references."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.config import Config
from lorepipe.git.message_file import stored_message
from lorepipe.git.repository import Repository
from lorepipe.history.note_texts import note_texts
from lorepipe.history.references import OpenMemory, References, Subject
from lorepipe.protocol.screening import screen_problem
from lorepipe.protocol.validation import Rules, check_ids, check_shape
from lorepipe.wire import Gap, Problem

_REFETCH = "run git fetch --refetch --no-filter"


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
    stored = stored_message(content, config, MESSAGE_LIMIT)
    review = review_message(stored.text, rules, open_memory)
    for problem in review.problems:
        problem.line = problem.line and stored.lines[problem.line - 1]
    return review


def review_commits(
    repo: Repository, shas: Sequence[str], rules: Rules, open_memory: OpenMemory
) -> Review:
    """Commits and their notes, each against its own ancestors."""
    notes = note_texts(repo, shas)
    subjects: list[Subject] = []
    gaps: list[Gap] = []

    def text_of(raw: bytes | None, name: str) -> str:
        if raw is None:
            gaps.append(Gap("partial-clone", f"{name} was not checked; {_REFETCH}"))
        elif len(raw) > MESSAGE_LIMIT.size:
            gaps.append(Gap("oversized", f"{name} was not checked: it is over {MESSAGE_LIMIT}"))
        else:
            return decode_document(raw)
        return ""

    if notes is None:
        gaps.append(Gap("partial-clone", f"notes were not checked; {_REFETCH}"))
        notes = {}
    for commit in read_commits(repo, shas):
        message = check_shape(text_of(commit.message, f"the message of {commit.sha[:12]}"), rules)
        texts = [
            text_of(raw, f"the note on {commit.sha[:12]}") for raw in notes.get(commit.sha, ())
        ]
        its_notes = [check_shape(text, rules, is_note=True) for text in texts]
        subjects.append(Subject(commit.sha, message, its_notes))
    return _review(subjects, open_memory, gaps)


def _review(subjects: list[Subject], open_memory: OpenMemory | None, gaps: list[Gap]) -> Review:
    references = References(subjects, open_memory)
    problems = []
    for subject in subjects:
        for problem in _problems(subject, references):
            problem.sha = subject.sha
            problems.append(screen_problem(problem))
    records = sum(len({b.ref for part in each.parts for b in part.blocks}) for each in subjects)
    return Review(problems, gaps + references.gaps, records)


def _problems(subject: Subject, references: References) -> Iterator[Problem]:
    message = subject.message
    found = [*message.problems, *references.check(subject, message)]
    yield from sorted(found, key=lambda problem: problem.line or 0)
    # A note that mirrors its commit has the same faults. Once is enough.
    told = {(problem.rule, problem.key, problem.value) for problem in found}
    for note in subject.notes:
        # Readers let a strict note overrule what they recovered, such as a squash's quotations.
        conflicts = check_ids(note, beside=[b for b in message.blocks if not b.recovered])
        for problem in (*note.problems, *conflicts, *references.check(subject, note)):
            fault = problem.rule, problem.key, problem.value
            if fault not in told or problem.rule == "secret":  # Masked secrets look alike.
                told.add(fault)
                problem.fix = f"In the commit's note: {problem.fix}"
                yield problem
