"""The ways to a past commit's drafts: the distiller, a model, or a prompt and then its answer."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from lorepipe.capture.backfill.ledger import ANY_MODEL, DISTILLER, one_model
from lorepipe.capture.backfill.past import Past, is_bare_merge
from lorepipe.capture.backfill.writer import Writer
from lorepipe.capture.drafts import Outcome
from lorepipe.capture.harvest import draft_all
from lorepipe.capture.policy import load_policy
from lorepipe.errors import LorepipeError
from lorepipe.git.commits import Commit
from lorepipe.history.memory import Memory
from lorepipe.wire import Draft, Gap, Line, Prompt, Rejection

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
        from lorepipe.capture.distiller import distil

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
        from lorepipe.capture.prompt import drafting_prompt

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
