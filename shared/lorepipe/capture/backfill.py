"""Reconstruct records for past commits from their messages and diffs, and write them as notes.

Drafts come from the distiller, a model command, or answers to printed prompts. All are verified.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.capture.drafts import CheckedDraft, DraftFault, excerpt, finish, reject
from lorepipe.capture.harvest import harvest
from lorepipe.capture.pending import diff_of
from lorepipe.capture.policy import load_policy
from lorepipe.capture.prompt import build_prompt
from lorepipe.capture.verify import verify
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.files import State, read_if_present
from lorepipe.git.commits import Commit, find_commits, read_commits
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_shallow_edge
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Block
from lorepipe.text import decode, decode_document
from lorepipe.transcripts.turns import Conversation, Said, Turn
from lorepipe.wire import Draft, Gap, Line, Prompt, Rejection, Trailer

_UNNAMED = 'it names no commit; write {"commits": [{"sha": "...", "records": [...]}]}'


DISTILLER = "distiller"
ANY_MODEL = "model"


_BATCH = 1000


_RETIRES = DraftFault(
    "supersedes-unasked", "a reconstructed record may retire nothing; use Follows"
)
_REPEATS = DraftFault("canonical-duplicate", "another commit of this run already has this record")


_COMMITS_PER_SAVE = 2000
_FAILURES_IN_A_ROW = 3
_PREFACE = "This is about the past commit {sha}. Its message stands in for the transcript.\n\n"
_ANSWER = (
    "\n\nGather your answers for all such commits in one file, with an empty list for a commit that"
    ' deserves no record: {{"commits": [{{"sha": "{sha}", "records": [...]}}]}}\n'
    "Then run: cl-backfill --draft FILE\n"
)


class Answers(NamedTuple):
    """The drafts of an answer file by commit, and those that name no commit here."""

    by_commit: dict[str, list[CheckedDraft]]
    """An empty list says that the commit deserves no record."""
    strays: list[Rejection]


class TriedCommits:
    """Remembers which commits gave no record to which drafter, so that the next run moves on.

    The file has a line of `DRAFTER SHA` each. Losing one costs only a second look at that commit.
    """

    def __init__(self, repo: Repository) -> None:
        self._path = State.BACKFILL.under(repo.common_dir)

    def tried(self, drafters: Collection[str]) -> set[str]:
        rows = (
            row.partition(" ") for row in decode(read_if_present(self._path) or b"").split("\n")
        )
        return {sha for drafter, _, sha in rows if drafter in drafters}

    def add(self, entries: Iterable[tuple[str, str]]) -> None:
        if rows := "".join(f"{drafter} {sha}\n" for drafter, sha in entries):
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(self._path, "ab") as file:
                # The first break ends any line that a kill left unfinished.
                file.write(f"\n{rows}".encode())


class PastCommits:
    """Reads past commits as sources. `gaps` collects the messages and diffs that it could not."""

    def __init__(self, memory: Memory) -> None:
        self.gaps: list[Gap] = []
        self._memory = memory
        self._edge = read_shallow_edge(memory.repo)

    def unrecorded(self, shas: Sequence[str], skipping: Collection[str] = ()) -> Iterator[Commit]:
        """Yield, in order, the commits with no record in their message or note."""
        wanted = [sha for sha in shas if sha not in skipping]
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            recorded = {declaration.sha for declaration in self._memory.declared_by(batch)}
            yield from read_commits(self._memory.repo, [s for s in batch if s not in recorded])

    def said(self, commit: Commit) -> Said:
        """Return a commit's message as a conversation of one turn, the person's."""
        if len(commit.message) > MESSAGE_LIMIT.size:
            self._add_gap("oversized", f"the message of {commit.sha[:12]} is over {MESSAGE_LIMIT}")
            return Said([])
        text = decode_document(commit.message).rstrip()
        return Said([Turn(speaker="person", text=text, line=1, last_line=text.count("\n") + 1)])

    def diff(self, commit: Commit) -> str:
        unread = f"the diff of {commit.sha[:12]} was not read"
        if commit.sha in self._edge:
            # Git would show it as adding every file.
            self._add_gap("shallow-clone", f"{unread}; run git fetch --unshallow")
            return ""
        try:
            return diff_of(self._memory.repo, commit.sha)
        except LorepipeError as error:
            self._add_gap("unreadable-diff", f"{unread}: {error}")
            return ""

    def _add_gap(self, reason: str, detail: str) -> None:
        self.gaps.append(Gap(reason, detail))


class NoteWriter:
    """Verifies drafts and collects them until `save` writes them in one commit of the notes."""

    def __init__(self, memory: Memory, *, dry_run: bool) -> None:
        self.ledger = TriedCommits(memory.repo)
        self.records = 0
        self._memory = memory
        self._dry_run = dry_run
        self._ids: set[str] = set()
        self._accepted: list[Draft] = []
        self._fruitless: list[tuple[str, str]] = []

    def judge(
        self,
        sha: str,
        drafts: Iterable[CheckedDraft],
        said: Conversation,
        diff: str,
        most: int | None = None,
    ) -> list[CheckedDraft]:
        """Verify a commit's drafts, and keep up to `most` of them for the next `save`."""
        outcomes: list[CheckedDraft] = []
        full = None if most is None else len(self._accepted) + most
        for outcome in verify([replace(d, commit=sha) for d in drafts], said, diff, self._memory):
            if len(self._accepted) == full:
                break
            outcomes.append(self._accept(outcome) if isinstance(outcome, Draft) else outcome)
        return outcomes

    def mark_tried(self, sha: str, drafter: str) -> None:
        self._fruitless.append((drafter, sha))

    def save(self) -> list[Draft]:
        """Write the collected records, unless this is a dry run, and return them."""
        accepted, self._accepted = self._accepted, []
        fruitless, self._fruitless = self._fruitless, []
        if not self._dry_run:
            notes: dict[str, list[list[Trailer]]] = {}
            for draft in accepted:
                notes.setdefault(draft.commit or "", []).append(draft.trailers)
            if notes:
                annotate(self._memory.repo, notes, "Backfill reconstructed records")
            self.ledger.add(fruitless)
        self.records += len(accepted)
        return accepted

    def _accept(self, draft: Draft) -> CheckedDraft:
        if values(draft.trailers, "Supersedes"):
            return reject(draft, _RETIRES)
        finished = finish(draft, "reconstructed")
        if (ref := Block(finished.trailers).ref) in self._ids:
            return reject(draft, _REPEATS)
        self._ids.add(ref)
        self._accepted.append(finished)
        return finished


class Backfill:
    """One run over `shas`, newest first. A draft is yielded only once its note is written."""

    def __init__(
        self, memory: Memory, shas: Sequence[str], *, limit: int | None, dry_run: bool, again: bool
    ) -> None:
        self.past = PastCommits(memory)
        self.writer = NoteWriter(memory, dry_run=dry_run)
        self.examined = 0
        self.has_more = False
        self._shas = shas
        self._limit = limit
        self._again = again
        self._max_records = load_policy(memory.repo).max_records_per_commit

    def by_distiller(self) -> Iterator[Line]:
        """Draft with the distiller. Rejections are left out, since nobody can fix them."""
        from lorepipe.capture.distiller.distil import distil

        for commit in self._due([DISTILLER]):
            said, outcomes = self.past.said(commit), []
            # Few messages hold a decision, and a diff costs a call of git.
            if distil(said, ""):
                diff = self.past.diff(commit)
                drafts = distil(said, diff)
                outcomes = self.writer.judge(commit.sha, drafts, said, diff, self._max_records)
            if not any(isinstance(each, Draft) for each in outcomes):
                self.writer.mark_tried(commit.sha, DISTILLER)
            if self.examined % _COMMITS_PER_SAVE == 0:
                yield from self.writer.save()
        yield from self.writer.save()

    def by_model(self, command: str, timeout: float) -> Iterator[Line]:
        """Draft with a model command, saving each answer at once. A failed commit stays due."""
        failures: list[LorepipeError] = []
        for commit in self._due([ANY_MODEL, _name_drafter(command)]):
            said, diff = self.past.said(commit), self.past.diff(commit)
            try:
                drafts = harvest(said, diff, command, timeout, self._max_records)
            except LorepipeError as error:
                failures.append(error)
                yield Gap("model-failed", f"{commit.sha[:12]} is left for the next run: {error}")
                if len(failures) == _FAILURES_IN_A_ROW:
                    break
                continue
            failures.clear()
            outcomes = self.writer.judge(commit.sha, drafts, said, diff, self._max_records)
            if not any(isinstance(each, Draft) for each in outcomes):
                # Where one model misquoted, another may do better.
                self.writer.mark_tried(commit.sha, _name_drafter(command) if drafts else ANY_MODEL)
            yield from self.writer.save()
            yield from (each for each in outcomes if isinstance(each, Rejection))
        if failures and len(failures) in (self.examined, _FAILURES_IN_A_ROW):
            raise LorepipeError(f"{failures[-1]}; what was written is kept, and a new run resumes")

    def prompts(self) -> Iterator[Line]:
        """Yield a prompt for each commit that is due."""
        for commit in self._due([ANY_MODEL]):
            said, diff = self.past.said(commit), self.past.diff(commit)
            body = build_prompt(said, diff, max_records=self._max_records).rstrip()
            text = _PREFACE.format(sha=commit.sha) + body + _ANSWER.format(sha=commit.sha)
            yield Prompt(text, commit.sha)

    def from_answers(self, answers: Mapping[str, Sequence[CheckedDraft]]) -> Iterator[Line]:
        """Verify and write the drafts of an answer file."""
        for commit in self._counted(self.past.unrecorded(self._shas)):
            drafts = answers[commit.sha]
            if not drafts:
                self.writer.mark_tried(commit.sha, ANY_MODEL)
            diff = self.past.diff(commit) if drafts else ""
            outcomes = self.writer.judge(commit.sha, drafts, self.past.said(commit), diff)
            yield from (each for each in outcomes if isinstance(each, Rejection))
        yield from self.writer.save()

    def _due(self, drafters: Collection[str]) -> Iterator[Commit]:
        tried = () if self._again else self.writer.ledger.tried(drafters)
        unrecorded = self.past.unrecorded(self._shas, skipping=tried)
        return self._counted(commit for commit in unrecorded if not _is_bare_merge(commit))

    def _counted(self, commits: Iterator[Commit]) -> Iterator[Commit]:
        for commit in islice(commits, self._limit):
            self.examined += 1
            yield commit
        self.has_more = next(commits, None) is not None


def sort_answers(
    repo: Repository, outcomes: Sequence[CheckedDraft], named: Iterable[str]
) -> Answers:
    """Group drafts by commit. Only ids count, since `HEAD~2` may have moved in the meantime."""
    names = dict.fromkeys([*named, *(each.commit or "" for each in outcomes)])
    ids = [name.lower() for name in names if re.fullmatch(r"[0-9a-fA-F]{4,64}", name)]
    full = find_commits(repo, ids)
    answers = Answers({full[name]: [] for name in ids if name in full}, [])
    for outcome in outcomes:
        if sha := full.get((outcome.commit or "").lower()):
            answers.by_commit[sha].append(outcome)
        elif isinstance(outcome, Draft):
            name = outcome.commit
            detail = f"{excerpt(name)} is not the id of a commit here" if name else _UNNAMED
            answers.strays.append(reject(outcome, DraftFault("unknown-commit", detail)))
        else:
            answers.strays.append(outcome)
    return answers


def _name_drafter(command: str) -> str:
    """Name a model command by its hash, since the command may hold a key."""
    from hashlib import sha256

    return f"{ANY_MODEL}-{sha256(os.fsencode(command)).hexdigest()[:12]}"


def _is_bare_merge(commit: Commit) -> bool:
    """Whether this is a merge with only a subject, whose diff belongs to other commits."""
    return len(commit.parents) > 1 and b"\n" not in commit.message.strip()
