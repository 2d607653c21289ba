"""Validating messages and commits against their repository: shape first, then references."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.commits import read_commits
from lorepipe.git.message_file import clean_message
from lorepipe.git.repository import REFETCH, Config, Repository
from lorepipe.protocol.dialects import is_record_id
from lorepipe.protocol.keys import REFERENCE_KEYS
from lorepipe.protocol.screen import screen_problem
from lorepipe.protocol.trailers import TrailerLine
from lorepipe.protocol.validate import (
    Checked,
    ShapeRules,
    check_ids,
    check_shape,
    find_id_line,
    list_trailer_lines,
    make_problem,
)
from lorepipe.text import decode_document
from lorepipe.wire import Caution, Gap, Problem, Violation

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory


OpenMemory = Callable[[], "Memory"]
"""Called at most once, and only if a record has an id or names one."""


class Validation(NamedTuple):
    """What validation found, and how many records it looked at."""

    problems: list[Problem]
    gaps: list[Gap]
    records: int


class _Subject(NamedTuple):
    """A commit under validation. `sha` is None for a message that is not yet one."""

    sha: str | None
    message: Checked
    note: Checked | None = None

    @property
    def parts(self) -> list[Checked]:
        return [self.message, self.note] if self.note else [self.message]


def read_rules(repo: Repository | None, *, strict: bool = False) -> ShapeRules:
    """Read the dialects that a repository accepts from its git config."""
    names = " ".join(repo.config.all("commitlore.dialect")) if repo else ""
    return ShapeRules(strict, frozenset(names.lower().replace(",", " ").split()))


def validate_message(text: str, rules: ShapeRules, open_memory: OpenMemory | None) -> Validation:
    """Validate a message that is not yet a commit. `open_memory` is None with no repository."""
    return _review([_Subject(None, check_shape(text, rules))], open_memory, [])


def validate_message_file(
    content: str, config: Config, rules: ShapeRules, open_memory: OpenMemory | None
) -> Validation:
    """Validate what git will store of a hook's file. Lines are numbered as in the file."""
    stored = clean_message(content, config, MESSAGE_LIMIT)
    review = validate_message(stored.text, rules, open_memory)
    for problem in review.problems:
        problem.line = problem.line and stored.lines[problem.line - 1]
    return review


def validate_commits(
    repo: Repository, shas: Sequence[str], rules: ShapeRules, open_memory: OpenMemory
) -> Validation:
    """Validate commits and their notes, each against its own ancestors."""
    from lorepipe.history.read import read_notes  # The commit hook does without it.

    notes = read_notes(repo, shas)
    subjects: list[_Subject] = []
    gaps: list[Gap] = []

    def text_of(raw: bytes | None, name: str) -> str:
        if raw is None:
            gaps.append(Gap("partial-clone", f"{name} was not checked {REFETCH}"))
        elif len(raw) > MESSAGE_LIMIT.size:
            gaps.append(Gap("oversized", f"{name} was not checked: it is over {MESSAGE_LIMIT}"))
        else:
            return decode_document(raw)
        return ""

    if notes is None:
        gaps.append(Gap("partial-clone", f"notes were not checked {REFETCH}"))
        notes = {}
    for commit in read_commits(repo, shas):
        message = check_shape(text_of(commit.message, f"the message of {commit.sha[:12]}"), rules)
        text = text_of(notes.get(commit.sha, b""), f"the note on {commit.sha[:12]}")
        note = check_shape(text, rules, is_note=True) if text else None
        subjects.append(_Subject(commit.sha, message, note))
    return _review(subjects, open_memory, gaps)


class _References:
    """Checks that the ids which records name are declared earlier. `gaps` is what it could not."""

    def __init__(self, subjects: Sequence[_Subject], open_memory: OpenMemory | None) -> None:
        self.gaps: list[Gap] = []
        self._declared_in: dict[str, list[str]] = defaultdict(list)
        ids = {
            trailer.value
            for subject in subjects
            for part in subject.parts
            for block in part.blocks
            for trailer in block.trailers
            if trailer.key in ("Record-Id", *REFERENCE_KEYS) and is_record_id(trailer.value)
        }
        self._memory = open_memory() if ids and open_memory else None
        for declaration in self._memory.declarations(ids) if self._memory else ():
            if declaration.sha:
                self._declared_in[declaration.ref].append(declaration.sha)

    def check(self, subject: _Subject, part: Checked) -> Iterator[Problem]:
        siblings = {block.ref for each in subject.parts for block in each.blocks}
        for block in part.blocks:
            own = block.ref
            for entry in list_trailer_lines(block):
                if entry.key not in REFERENCE_KEYS or not is_record_id(entry.value):
                    continue
                if entry.value == own or entry.value not in siblings:
                    yield from self._check_reference(entry, subject, part)
            if block.id and (earlier := self._find(block.id, before=subject.sha)):
                fix = (
                    f"{earlier[:8]} already declares this id, so this adds to its record. To"
                    " correct a line, use commitlore amend. Unless you mean to add, or are"
                    " amending that commit, choose a new id."
                )
                yield make_problem(
                    Caution, find_id_line(block), "redeclared-id", want="a new id", fix=fix
                )

    def _check_reference(
        self, entry: TrailerLine, subject: _Subject, part: Checked
    ) -> Iterator[Problem]:
        if self._find(entry.value, before=subject.sha):
            return
        if self._memory and self._memory.find_mined_refs([entry.value]):
            return
        if blind_spots := self._blind_spots():
            unchecked = f"{entry.key}: {entry.value} was not checked"
            self.gaps += (Gap(gap.reason, f"{unchecked}: {gap.detail}") for gap in blind_spots)
            return
        kind = Violation if entry.line in part.trailer_lines else Caution
        fix = (
            "No earlier commit declares this id. Remove the line, or find the id: cl-context --all"
        )
        yield make_problem(
            kind, entry, "dangling-ref", want="an existing Record-Id in history", fix=fix
        )

    def _find(self, ref: str, *, before: str | None) -> str | None:
        """Return a commit that declares `ref` and is an ancestor of `before`."""
        for sha in self._declared_in.get(ref, ()):
            if before is None or (self._memory and self._memory.precedes(sha, before)):
                return sha
        return None

    def _blind_spots(self) -> list[Gap]:
        """Return the reasons why an id that we did not find may exist all the same."""
        if self._memory is None:
            return [Gap("no-repository", "there is no history here; run this in the repository")]
        # A partial clone holds every message. Of what declares ids, it can lack only notes.
        has_notes = any("commitlore" in ref for ref in self._memory.repo.refs)
        mining = self._memory.catalog.gaps if self._memory.catalog else []
        gaps = (gap for gap in self._memory.gaps if gap not in mining)
        return [gap for gap in gaps if gap.reason != "partial-clone" or has_notes]


def _review(
    subjects: list[_Subject], open_memory: OpenMemory | None, gaps: list[Gap]
) -> Validation:
    references = _References(subjects, open_memory)
    problems = []
    for subject in subjects:
        for problem in _problems(subject, references):
            problem.sha = subject.sha
            problems.append(screen_problem(problem))
    records = sum(len({b.ref for part in each.parts for b in part.blocks}) for each in subjects)
    return Validation(problems, gaps + references.gaps, records)


def _problems(subject: _Subject, references: _References) -> Iterator[Problem]:
    message = subject.message
    found = [*message.problems, *references.check(subject, message)]
    yield from sorted(found, key=lambda problem: problem.line or 0)
    # A note that mirrors its commit has the same faults. Once is enough.
    reported = {(problem.rule, problem.key, problem.value) for problem in found}
    if note := subject.note:
        # Readers let a strict note overrule what they recovered, such as a squash's quotations.
        conflicts = check_ids(note, beside=[b for b in message.blocks if not b.recovered])
        for problem in (*note.problems, *conflicts, *references.check(subject, note)):
            fault = problem.rule, problem.key, problem.value
            if fault not in reported or problem.rule == "secret":  # Masked secrets look alike.
                reported.add(fault)
                problem.fix = f"In the commit's note: {problem.fix}"
                yield problem
