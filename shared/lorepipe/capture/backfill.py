"""Records for past commits, reconstructed from their own messages and diffs.

Sorting a file of drafts by the commits that they are for.

Which commits gave nothing to which drafter, so that the next run moves on.

Past commits as sources: which of them lack a record, and what each says.

The ways to a past commit's drafts: the distiller, a model, or a prompt and then its answer.

From drafts for past commits to notes, through the verifier.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.capture.drafts import Fault, Outcome, excerpt, finish, reject
from lorepipe.capture.harvest import draft_all
from lorepipe.capture.pending import diff_of
from lorepipe.capture.policy import load_policy
from lorepipe.capture.verify import verify
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.files import read_if_present
from lorepipe.git.commits import Commit, existing_commits, read_commits, shallow_edge
from lorepipe.git.repository import Repository
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Block
from lorepipe.text import decode, decode_document
from lorepipe.transcripts.turns import Conversation, Said, Turn
from lorepipe.wire import Draft, Gap, Line, Prompt, Rejection, Trailer

_UNNAMED = 'it names no commit; write {"commits": [{"sha": "...", "records": [...]}]}'


class Answers(NamedTuple):
    by_commit: dict[str, list[Outcome]]
    """An empty list says that the commit deserves no record."""
    strays: list[Rejection]


def sort_answers(repo: Repository, outcomes: Sequence[Outcome], named: Iterable[str]) -> Answers:
    """Only ids name commits here: `HEAD~2` may have moved since the answer was written."""
    names = dict.fromkeys([*named, *(each.commit or "" for each in outcomes)])
    ids = [name.lower() for name in names if re.fullmatch(r"[0-9a-fA-F]{4,64}", name)]
    full = existing_commits(repo, ids)
    answers = Answers({full[name]: [] for name in ids if name in full}, [])
    for outcome in outcomes:
        if sha := full.get((outcome.commit or "").lower()):
            answers.by_commit[sha].append(outcome)
        elif isinstance(outcome, Draft):
            name = outcome.commit
            detail = f"{excerpt(name)} is not the id of a commit here" if name else _UNNAMED
            answers.strays.append(reject(outcome, Fault("unknown-commit", detail)))
        else:
            answers.strays.append(outcome)
    return answers


DISTILLER = "distiller"
ANY_MODEL = "model"


def ledger_path(repo: Repository) -> str:
    return os.path.join(repo.common_dir, "lorepipe", "backfill-v1")


class Ledger:
    """A line of `DRAFTER SHA` each. Losing one costs only a second look at that commit."""

    def __init__(self, repo: Repository) -> None:
        self._path = ledger_path(repo)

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


def one_model(command: str) -> str:
    """A command may hold a key, so the ledger has only its hash."""
    from hashlib import sha256

    return f"{ANY_MODEL}-{sha256(os.fsencode(command)).hexdigest()[:12]}"


_BATCH = 1000


class Past:
    """`gaps` fills as messages and diffs turn out to be out of reach."""

    def __init__(self, memory: Memory) -> None:
        self.gaps: list[Gap] = []
        self._memory = memory
        self._edge = shallow_edge(memory.repo)

    def unrecorded(self, shas: Sequence[str], skipping: Collection[str] = ()) -> Iterator[Commit]:
        """In the order given. A record in the message or a note counts, in any dialect."""
        wanted = [sha for sha in shas if sha not in skipping]
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            recorded = {declaration.sha for declaration in self._memory.declared_by(batch)}
            yield from read_commits(self._memory.repo, [s for s in batch if s not in recorded])

    def said(self, commit: Commit) -> Said:
        """The message, as one turn of the person."""
        if len(commit.message) > MESSAGE_LIMIT.size:
            self._miss("oversized", f"the message of {commit.sha[:12]} is over {MESSAGE_LIMIT}")
            return Said([])
        text = decode_document(commit.message).rstrip()
        return Said([Turn(speaker="person", text=text, line=1, last_line=text.count("\n") + 1)])

    def diff(self, commit: Commit) -> str:
        unread = f"the diff of {commit.sha[:12]} was not read"
        if commit.sha in self._edge:
            # Git would show it as adding every file.
            self._miss("shallow-clone", f"{unread}; run git fetch --unshallow")
            return ""
        try:
            return diff_of(self._memory.repo, commit.sha)
        except LorepipeError as error:
            self._miss("unreadable-diff", f"{unread}: {error}")
            return ""

    def _miss(self, reason: str, detail: str) -> None:
        self.gaps.append(Gap(reason, detail))


def is_bare_merge(commit: Commit) -> bool:
    """Its message says nothing, and its diff belongs to the commits that it brings in."""
    return len(commit.parents) > 1 and b"\n" not in commit.message.strip()


_RETIRES = Fault("supersedes-unasked", "a reconstructed record may retire nothing; use Follows")
_REPEATS = Fault("canonical-duplicate", "another commit of this run already has this record")


class Writer:
    """Gathers records until `save`, which writes them in one commit of the notes."""

    def __init__(self, memory: Memory, *, dry_run: bool) -> None:
        self.ledger = Ledger(memory.repo)
        self.records = 0
        self._memory = memory
        self._dry_run = dry_run
        self._ids: set[str] = set()
        self._accepted: list[Draft] = []
        self._barren: list[tuple[str, str]] = []

    def judge(
        self,
        sha: str,
        drafts: Iterable[Outcome],
        said: Conversation,
        diff: str,
        most: int | None = None,
    ) -> list[Outcome]:
        """The first drafts that stand, up to `most`, are finished and wait for the next `save`."""
        outcomes: list[Outcome] = []
        full = None if most is None else len(self._accepted) + most
        for outcome in verify([replace(d, commit=sha) for d in drafts], said, diff, self._memory):
            if len(self._accepted) == full:
                break
            outcomes.append(self._accept(outcome) if isinstance(outcome, Draft) else outcome)
        return outcomes

    def pass_over(self, sha: str, drafter: str) -> None:
        self._barren.append((drafter, sha))

    def save(self) -> list[Draft]:
        """The records that were written, or that a dry run would have written."""
        accepted, self._accepted = self._accepted, []
        barren, self._barren = self._barren, []
        if not self._dry_run:
            notes: dict[str, list[list[Trailer]]] = {}
            for draft in accepted:
                notes.setdefault(draft.commit or "", []).append(draft.trailers)
            if notes:
                annotate(self._memory.repo, notes, "Backfill reconstructed records")
            self.ledger.add(barren)
        self.records += len(accepted)
        return accepted

    def _accept(self, draft: Draft) -> Outcome:
        if values(draft.trailers, "Supersedes"):
            return reject(draft, _RETIRES)
        finished = finish(draft, "reconstructed")
        if (ref := Block(finished.trailers).ref) in self._ids:
            return reject(draft, _REPEATS)
        self._ids.add(ref)
        self._accepted.append(finished)
        return finished


_COMMITS_PER_SAVE = 2000
_FAILURES_IN_A_ROW = 3
_PREFACE = "This is about the past commit {sha}. Its message stands in for the transcript.\n\n"
_ANSWER = (
    "\n\nGather your answers for all such commits in one file, with an empty list for a commit that"
    ' deserves no record: {{"commits": [{{"sha": "{sha}", "records": [...]}}]}}\n'
    "Then run: cl-backfill --draft FILE\n"
)


class Backfill:
    """One run over `shas`, newest first. A draft is yielded only once its note is written."""

    def __init__(
        self, memory: Memory, shas: Sequence[str], *, limit: int | None, dry_run: bool, again: bool
    ) -> None:
        self.past = Past(memory)
        self.writer = Writer(memory, dry_run=dry_run)
        self.examined = 0
        self.has_more = False
        self._shas = shas
        self._limit = limit
        self._again = again
        self._max_records = load_policy(memory.repo).max_records_per_commit

    def by_distiller(self) -> Iterator[Line]:
        """Its rejected drafts are dropped unsaid, since nobody could mend them."""
        from lorepipe.capture.distiller.distil import distil

        for commit in self._due([DISTILLER]):
            said, outcomes = self.past.said(commit), []
            # Few messages hold a decision, and a diff costs a call of git.
            if distil(said, ""):
                diff = self.past.diff(commit)
                drafts = distil(said, diff)
                outcomes = self.writer.judge(commit.sha, drafts, said, diff, self._max_records)
            if not any(isinstance(each, Draft) for each in outcomes):
                self.writer.pass_over(commit.sha, DISTILLER)
            if self.examined % _COMMITS_PER_SAVE == 0:
                yield from self.writer.save()
        yield from self.writer.save()

    def by_model(self, command: str, timeout: float) -> Iterator[Line]:
        """Answers are dear, so each is saved at once. A failed commit stays due."""
        failures: list[LorepipeError] = []
        for commit in self._due([ANY_MODEL, one_model(command)]):
            said, diff = self.past.said(commit), self.past.diff(commit)
            try:
                drafts = draft_all(said, diff, command, timeout, self._max_records)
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
                self.writer.pass_over(commit.sha, one_model(command) if drafts else ANY_MODEL)
            yield from self.writer.save()
            yield from (each for each in outcomes if isinstance(each, Rejection))
        if failures and len(failures) in (self.examined, _FAILURES_IN_A_ROW):
            raise LorepipeError(f"{failures[-1]}; what was written is kept, and a new run resumes")

    def prompts(self) -> Iterator[Line]:
        from lorepipe.capture.harvest import drafting_prompt

        for commit in self._due([ANY_MODEL]):
            said, diff = self.past.said(commit), self.past.diff(commit)
            body = drafting_prompt(said, diff, max_records=self._max_records).rstrip()
            text = _PREFACE.format(sha=commit.sha) + body + _ANSWER.format(sha=commit.sha)
            yield Prompt(text, commit.sha)

    def from_answers(self, answers: Mapping[str, Sequence[Outcome]]) -> Iterator[Line]:
        for commit in self._counted(self.past.unrecorded(self._shas)):
            drafts = answers[commit.sha]
            if not drafts:
                self.writer.pass_over(commit.sha, ANY_MODEL)
            diff = self.past.diff(commit) if drafts else ""
            outcomes = self.writer.judge(commit.sha, drafts, self.past.said(commit), diff)
            yield from (each for each in outcomes if isinstance(each, Rejection))
        yield from self.writer.save()

    def _due(self, drafters: Collection[str]) -> Iterator[Commit]:
        tried = () if self._again else self.writer.ledger.tried(drafters)
        unrecorded = self.past.unrecorded(self._shas, skipping=tried)
        return self._counted(commit for commit in unrecorded if not is_bare_merge(commit))

    def _counted(self, commits: Iterator[Commit]) -> Iterator[Commit]:
        for commit in islice(commits, self._limit):
            self.examined += 1
            yield commit
        self.has_more = next(commits, None) is not None
