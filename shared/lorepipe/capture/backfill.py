"""Reconstruct records for past commits from their messages and diffs, and write them as notes.

Drafts come from the distiller, a model command, or answers to printed prompts. All are verified.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.briefing import CHARACTERS_PER_TOKEN
from lorepipe.capture.drafts import CheckedDraft, DraftFault, excerpt, finish, reject
from lorepipe.capture.evidence import normalise_quote
from lorepipe.capture.harvest import ask_model
from lorepipe.capture.pending import diff_of
from lorepipe.capture.policy import load_policy
from lorepipe.capture.prompt import PROMPT_SIZE, build_batch_prompt, build_prompt, describe_commit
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
from lorepipe.protocol.secrets import strip_private
from lorepipe.text import counted, decode, decode_document
from lorepipe.transcripts.turns import Conversation, Said, Turn
from lorepipe.wire import Draft, Gap, Line, Notice, Prompt, Rejection, Trailer

_UNNAMED = 'it names no commit; write {"commits": [{"sha": "...", "records": [...]}]}'

DISTILLER = "distiller"
ANY_MODEL = "model"
_WITH_PULL_REQUESTS = "+prs"

FindDescription = Callable[[str], str | None]
"""From a commit to the title and description of its pull request, if it has one."""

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


class _Question(NamedTuple):
    """A commit as it is put to a model. `text` is its section of the prompt."""

    sha: str
    said: Said
    diff: str
    text: str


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

    def __init__(self, memory: Memory, find_description: FindDescription | None) -> None:
        self.gaps: list[Gap] = []
        self._find_description = find_description
        self._described: set[str] = set()
        self._memory = memory
        self._edge = read_shallow_edge(memory.repo)

    @property
    def reads_pull_requests(self) -> bool:
        return self._find_description is not None

    def choose_promising(self, commits: Iterable[Commit], tip: str, most: int) -> list[Commit]:
        """Return the likeliest to hold a decision: reverts, dropped dependencies, long bodies."""
        from lorepipe.mining.catalog import mine
        from lorepipe.mining.records import list_paragraphs

        mined = {each.sha for each in mine(self._memory.repo, tip).records if not each.document}

        def promise(commit: Commit) -> tuple[bool, int]:
            undoes = commit.sha in mined or commit.message.startswith(b"Revert")
            return undoes, sum(map(len, list_paragraphs(commit.message[: MESSAGE_LIMIT.size])))

        return nlargest(most, commits, key=promise)

    def unrecorded(self, shas: Sequence[str], skipping: Collection[str] = ()) -> Iterator[Commit]:
        """Yield, in order, the commits with no record in their message or note."""
        wanted = [sha for sha in shas if sha not in skipping]
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            recorded = {declaration.sha for declaration in self._memory.declared_by(batch)}
            yield from read_commits(self._memory.repo, [s for s in batch if s not in recorded])

    def said(self, commit: Commit, *, once: bool = False) -> Said:
        """Return a commit's message, and any pull request's description, as a person's turn.

        With `once`, a description goes only with the first of its commits that is asked for.
        """
        if len(commit.message) > MESSAGE_LIMIT.size:
            self._add_gap("oversized", f"the message of {commit.sha[:12]} is over {MESSAGE_LIMIT}")
            return Said([])
        texts = [decode_document(commit.message)]
        description = self._read_description(commit.sha)
        if description and not (once and description in self._described):
            self._described.add(description)
            texts.append(description)
        text = "\n\n".join(strip_private(each).rstrip() for each in texts)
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

    def _read_description(self, sha: str) -> str | None:
        try:
            return self._find_description(sha) if self._find_description else None
        except LorepipeError as error:
            # The forge would fail again, and these commits stay due for a run that can ask it.
            self._find_description = None
            self._add_gap("pull-requests-unread", f"pull requests were not read: {error}")
            return None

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
    """One run over `shas`, given newest first. A draft is yielded only once its note is written."""

    def __init__(
        self,
        memory: Memory,
        shas: Sequence[str],
        *,
        limit: int | None,
        dry_run: bool,
        again: bool,
        find_description: FindDescription | None = None,
    ) -> None:
        self.past = PastCommits(memory, find_description)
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
            said, outcomes = self.past.said(commit, once=True), []
            # Few messages hold a decision, and a diff costs a call of git.
            if distil(said, ""):
                diff = self.past.diff(commit)
                drafts = distil(said, diff)
                outcomes = self.writer.judge(commit.sha, drafts, said, diff, self._max_records)
            if not any(isinstance(each, Draft) for each in outcomes):
                self._mark_tried(commit.sha, DISTILLER)
            if self.examined % _COMMITS_PER_SAVE == 0:
                yield from self.writer.save()
        yield from self.writer.save()

    def by_model(self, command: str, timeout: float, *, batch: int, jobs: int) -> Iterator[Line]:
        """Draft with a model command, `jobs` calls at once, and save each answer as it comes.

        A batch that fails is asked again a commit at a time. A commit that fails stays due.
        """
        drafter = _name_drafter(command)
        calls = _Calls(self._batches(drafter, batch), self._build_prompt)
        failures = 0
        cause: LorepipeError | None = None
        for asked, answer in calls.run(command, timeout, jobs):
            if not isinstance(answer, LorepipeError):
                failures = 0
                yield from self._take_answer(asked, answer, drafter, calls)
            elif len(asked) > 1:
                calls.retry([each] for each in asked)
            elif not calls.is_stopped:
                failures, cause = failures + 1, answer
                yield Gap("model-failed", f"{asked[0].sha[:12]} is left for the next run: {answer}")
                calls.is_stopped = failures == _FAILURES_IN_A_ROW
        if calls.is_stopped or 0 < failures == self.examined:
            raise LorepipeError(f"{cause}; what was written is kept, and a new run resumes")

    def estimate(self, command: str, *, batch: int) -> Notice:
        """Count the calls and tokens that `by_model` would send, and send none."""
        sizes = [len(self._build_prompt(b)) for b in self._batches(_name_drafter(command), batch)]
        tokens = sum(sizes) // CHARACTERS_PER_TOKEN
        detail = f"{counted(len(sizes), 'call')} with about {counted(tokens, 'token')} of prompts"
        return Notice("estimate", f"{counted(self.examined, 'commit')} would take {detail}")

    def prompts(self) -> Iterator[Line]:
        """Yield a prompt for each commit that is due."""
        for commit in self._due([ANY_MODEL]):
            said, diff = self.past.said(commit, once=True), self.past.diff(commit)
            body = build_prompt(said, diff, max_records=self._max_records).rstrip()
            text = _PREFACE.format(sha=commit.sha) + body + _ANSWER.format(sha=commit.sha)
            yield Prompt(text, commit.sha)

    def from_answers(self, answers: Mapping[str, Sequence[CheckedDraft]]) -> Iterator[Line]:
        """Verify and write the drafts of an answer file."""
        for commit in self._counted(self.past.unrecorded(self._shas)):
            drafts = answers[commit.sha]
            if not drafts:
                self._mark_tried(commit.sha, ANY_MODEL)
            diff = self.past.diff(commit) if drafts else ""
            outcomes = self.writer.judge(commit.sha, drafts, self.past.said(commit), diff)
            yield from (each for each in outcomes if isinstance(each, Rejection))
        yield from self.writer.save()

    def _take_answer(
        self, asked: list[_Question], drafts: list[CheckedDraft], drafter: str, calls: "_Calls"
    ) -> Iterator[Line]:
        shares = _share_out(drafts, asked)
        # An answer that names no commit may have been written for only one of them.
        is_partial = any(draft.commit is None for draft in drafts)
        if skipped := [each for each in asked if is_partial and not shares[each.sha]]:
            calls.retry([skipped])
        rejections: list[Rejection] = []
        for sha, said, diff, _ in (each for each in asked if each not in skipped):
            outcomes = self.writer.judge(sha, shares[sha], said, diff, self._max_records)
            rejections += (each for each in outcomes if isinstance(each, Rejection))
            if not any(isinstance(each, Draft) for each in outcomes):
                # Where one model misquoted, another may do better.
                self._mark_tried(sha, drafter if shares[sha] else ANY_MODEL)
        yield from self.writer.save()
        yield from rejections

    def _batches(self, drafter: str, size: int) -> Iterator[list[_Question]]:
        """Pack the most promising commits into prompts of at most `size` commits."""
        batch: list[_Question] = []
        for commit in self._due([ANY_MODEL, drafter], rank=True):
            said, diff = self.past.said(commit, once=True), self.past.diff(commit)
            question = _Question(commit.sha, said, diff, describe_commit(commit.sha, said, diff))
            if batch and len(self._build_prompt([*batch, question])) > PROMPT_SIZE:
                yield batch
                batch = []
            batch.append(question)
            if len(batch) == size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _build_prompt(self, batch: list[_Question]) -> str:
        return build_batch_prompt([each.text for each in batch], max_records=self._max_records)

    def _mark_tried(self, sha: str, drafter: str) -> None:
        self.writer.mark_tried(sha, drafter)
        if self.past.reads_pull_requests:
            self.writer.mark_tried(sha, drafter + _WITH_PULL_REQUESTS)

    def _due(self, drafters: Collection[str], *, rank: bool = False) -> Iterator[Commit]:
        if self.past.reads_pull_requests:
            drafters = [drafter + _WITH_PULL_REQUESTS for drafter in drafters]
        tried = () if self._again else self.writer.ledger.tried(drafters)
        unrecorded = self.past.unrecorded(self._shas, skipping=tried)
        due = (commit for commit in unrecorded if not _is_bare_merge(commit))
        if rank and self._shas:
            # One more than the limit shows whether any remain.
            most = len(self._shas) if self._limit is None else self._limit + 1
            return self._counted(iter(self.past.choose_promising(due, self._shas[0], most)))
        return self._counted(due)

    def _counted(self, commits: Iterator[Commit]) -> Iterator[Commit]:
        for commit in islice(commits, self._limit):
            self.examined += 1
            yield commit
        self.has_more = next(commits, None) is not None


class _Calls:
    """Puts batches of commits to a model command, several calls at once."""

    def __init__(
        self, batches: Iterator[list[_Question]], build_prompt: Callable[[list[_Question]], str]
    ) -> None:
        self.is_stopped = False
        """Once set, no call starts. Those under way are paid for, so their answers still come."""
        self._batches = batches
        self._build_prompt = build_prompt
        self._retries: deque[list[_Question]] = deque()

    def retry(self, batches: Iterable[list[_Question]]) -> None:
        self._retries.extend(batches)

    def run(
        self, command: str, timeout: float, jobs: int
    ) -> Iterator[tuple[list[_Question], list[CheckedDraft] | LorepipeError]]:
        """Yield each batch with its answer or its failure. Leaving early kills the commands."""
        from concurrent.futures import FIRST_COMPLETED, Future, wait

        from anyio.from_thread import start_blocking_portal

        running: dict[Future[list[CheckedDraft]], list[_Question]] = {}
        with start_blocking_portal() as portal:
            while True:
                while len(running) < jobs and (batch := self._take_next()):
                    prompt = self._build_prompt(batch)
                    running[portal.start_task_soon(ask_model, command, prompt, timeout)] = batch
                if not running:
                    return
                for call in wait(running, return_when=FIRST_COMPLETED).done:
                    error = call.exception()
                    answer = error if isinstance(error, LorepipeError) else call.result()
                    yield running.pop(call), answer

    def _take_next(self) -> list[_Question] | None:
        if self.is_stopped:
            return None
        return self._retries.popleft() if self._retries else next(self._batches, None)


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


def _share_out(drafts: list[CheckedDraft], asked: list[_Question]) -> dict[str, list[CheckedDraft]]:
    """Give each draft to the commit that it names, or else to the one that holds its quotes."""

    def claim(question: _Question, draft: CheckedDraft) -> tuple[bool, int]:
        is_named = len(draft.commit or "") >= 4 and question.sha.startswith(draft.commit or "")
        text = normalise_quote(question.text)
        quotes = draft.evidence if isinstance(draft, Draft) else []
        return is_named, sum(normalise_quote(each.quote) in text for each in quotes)

    shares: dict[str, list[CheckedDraft]] = {question.sha: [] for question in asked}
    for draft in drafts:
        shares[max(asked, key=lambda question: claim(question, draft)).sha].append(draft)
    return shares
