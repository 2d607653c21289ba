"""Test a draft's evidence against a conversation and a diff.

Three questions are answered: where each quote really is, whether it shares a subject with its
trailer, and whether the command behind a `Verified` trailer succeeded when it last ran. The
conversation is read in one pass and in bounded memory.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

from lorepipe.capture.drafts import LONGEST_QUOTE, excerpt
from lorepipe.english.lexicon import EVERYDAY, FILLER
from lorepipe.english.terms import stem, terms, words
from lorepipe.protocol.secrets import ELLIPSIS, mask
from lorepipe.shell import Command, commands_run_by
from lorepipe.transcripts.turns import Turn
from lorepipe.wire import Evidence

_WINDOW = 1 << 18
_OVERLAP = 4 * LONGEST_QUOTE
_AROUND = 300
_BLANK_LINES_BRIDGED = 8
_TYPOGRAPHY = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_LABEL = r"(?i)^(?:user|human|person|assistant|agent|ai|claude|codex|gemini): "
_HUNK = r"(?m)^(?:@@+ [-+\d, ]{1,80}@@+|diff --)"
_OUR_COMMAND = r"\b(?:cl-|commitlore )(?:record|capture|harvest|pending)\b"
_DRAFT_OR_REJECTION = r'"quote"\s*:|\bevidence-(?:not-found|trivial|off-subject)|quote it word for'
_WEIGHTS = {"tool": 0, "diff": 1, "agent": 1, "person": 2}

_FEWEST_WORDS = 3
_FEWEST_BYTES = 15
_SHORTEST_ROOT = 5
_CHATTER = terms(
    "always aren cannot couldn didn doesn don good great hmm isn like ll need never now ok okay "
    "please re really shouldn sound still sure thank thing think ve very want wasn won yeah yes"
)
# What the stemmer does not join: irregular verbs, and the short forms that people type.
_FORMS = """
show shown; lose lost; break broke broken; write wrote written; build built; send sent; run ran;
keep kept; hide hidden; throw threw thrown; choose chose chosen; repository repo; directory dir;
configuration config; environment env; database db; dependency dep; documentation doc
"""
_PLAIN_FORM = {
    stem(form): stem(group.split()[0]) for group in _FORMS.split(";") for form in group.split()
}
_AMOUNT = r"(?<![\w.,])(\d[\d,_.]{0,20}+)[ -]?([^\W\d]++|%)"

_PURPOSES = {
    "test suite": "pytest unittest jest vitest mocha rspec phpunit ctest tox nox bats playwright",
    "lint linter": "ruff eslint flake8 pylint clippy rubocop shellcheck golangci biome",
    "type typecheck compile": "mypy pyright tsc",
    "format": "prettier gofmt rustfmt",
    "build compile": "gcc clang javac rustc cmake ninja webpack mvn gradle gradlew",
}
_CHECKERS = {name: terms(use) for use, names in _PURPOSES.items() for name in terms(names)}
_RUNNERS = terms("cargo npm pnpm yarn bun dotnet")
_PROVE_NOTHING = {"echo", "printf", "true", "cd", "export", "set", "sleep", "exit", "source", ""}
_ONLY_LOOK = {
    *("cat", "head", "tail", "less", "ls", "find", "grep", "rg", "sed", "awk", "wc", "tee", "nl"),
    *("git", "pwd", "which", "mkdir", "touch", "rm", "cp", "mv", "chmod", "sort", "stat", "tree"),
}
_NO_RUN = {"install", "add", "--version", "--help", "--collect-only", "--dry-run"}
_VAGUE = terms("run ran pass succeed clean work check verify")
# `pytest | tail` succeeds whatever pytest does.
_FAILURE = r"(?m)\b[1-9]\d{0,6} (?:failed|failing|failures?\b|errors?\b)|^(?:--- )?FAIL(?:ED)?\b"
_OUTPUT_READ = 1 << 16


class FoundQuote(NamedTuple):
    """Where a quote was found, and who said it."""

    speaker: str
    """A turn's, or `diff`."""
    locator: str
    passage: str
    """The quote, with the words around it."""


class QuoteSearch:
    """Finds quotes in turns and diffs.

    Of several places it keeps the person's over the agent's over a tool's, then the one that was
    cited.
    """

    def __init__(self, citations: Iterable[Evidence], names: Iterable[str] = ()) -> None:
        self.unmentioned = set(names)
        """Lower-case words that no text has held so far."""
        self._found: dict[str, FoundQuote] = {}
        self._cited = {normalise_quote(each.quote): each.locator for each in citations}
        self._by_anchor: dict[str, list[str]] = defaultdict(list)
        for quote in self._cited:
            # Only an inner word is sure to be whole in the source.
            self._by_anchor[max(quote.split()[1:-1], key=len, default="")].append(quote)
        self._has_masks = any(ELLIPSIS in quote for quote in self._cited)
        self._previous: Turn | None = None

    def find(self, quote: str) -> FoundQuote | None:
        """Return the best place for a quote in what has been read."""
        return self._found.get(normalise_quote(quote))

    def read_turn(self, turn: Turn) -> None:
        if _repeats_a_draft(turn):
            return
        line = turn.line
        for start, window in _windows(turn.text):
            lead = "" if start else self._lead_into(turn)
            for quote, passage, lines in self._hits(lead + window):
                first, last = (
                    line - lead.count("\n") + n if turn.last_line else line for n in lines
                )
                self._keep(quote, FoundQuote(turn.speaker, f"L{first}-L{last}", passage))
            if turn.last_line:
                line += window.count("\n", 0, _WINDOW)
        self._previous = turn

    def read_diff(self, diff: str) -> None:
        if not self._cited and not self.unmentioned:
            return
        for heading, start, end in _sections(diff):
            for _, window in _windows(diff, start, end):
                # A quote of several lines may or may not keep the diff's margin.
                for text in (window, re.sub(r"(?m)^[-+]", " ", window)):
                    for quote, passage, _lines in self._hits(text):
                        self._keep(quote, FoundQuote("diff", heading, passage))

    def _lead_into(self, turn: Turn) -> str:
        """Return the end of the previous turn, if a quote could run on from it.

        Plain text is read in pieces, so a piece's end need not be a sentence's.
        """
        before = self._previous
        if not (before and before.last_line and before.speaker == turn.speaker):
            return ""
        breaks = turn.line - before.line - before.text.count("\n")
        if not 0 <= breaks <= _BLANK_LINES_BRIDGED:
            return ""
        return before.text[-2 * max(map(len, self._cited), default=1) :] + "\n" * breaks

    def _hits(self, window: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
        text = _straighten(window)
        if self.unmentioned:
            lowered = text.casefold()
            self.unmentioned = {name for name in self.unmentioned if name not in lowered}
        if self._cited:
            yield from self._hits_in(text)
        # A model is shown the conversation with its secrets masked, and quotes what it saw.
        if self._has_masks and (masked := mask(text)) != text:
            yield from self._hits_in(masked)

    def _hits_in(self, text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
        tokens = text.split()
        if not (anchors := self._by_anchor.keys() & {"", *tokens}):
            return
        flat = " ".join(tokens)
        for quote in (quote for anchor in anchors for quote in self._by_anchor[anchor]):
            if (at := flat.find(quote)) >= 0:
                passage = flat[max(0, at - _AROUND) : at + len(quote) + _AROUND]
                yield quote, passage, _lines_of(text, at, at + len(quote))

    def _keep(self, quote: str, found: FoundQuote) -> None:
        def rank(each: FoundQuote) -> tuple[int, bool]:
            return _WEIGHTS[each.speaker], each.locator == self._cited[quote]

        if quote not in self._found or rank(found) > rank(self._found[quote]):
            self._found[quote] = found


class _Run(NamedTuple):
    relevance: int
    succeeded: bool
    quoted: frozenset[str]


class RunProof:
    """Collects the commands in a conversation that could prove one `Verified` trailer."""

    def __init__(self, value: str, quotes: Sequence[str]) -> None:
        self._quotes = [normalise_quote(quote) for quote in quotes]
        self._terms = subject_terms(value) - _VAGUE
        self._spoken = self._terms | subject_terms(" ".join(quotes))
        self._named = self._terms & (_CHECKERS.keys() | _RUNNERS)
        self._runs: dict[str, _Run] = {}

    def read_turn(self, turn: Turn) -> None:
        if turn.kind != "result" or not turn.command:
            return
        command = turn.command
        script = [each for each in commands_run_by(command) if not _only_starts_a_shell(each)]
        steps = [[each.program, *each.arguments] for each in script if self._can_show(each)]
        if not steps:
            return
        ran = subject_terms(" ".join(word for step in steps for word in step))
        purposes = {term for name in ran & _CHECKERS.keys() for term in _CHECKERS[name]}
        output = turn.text[-_OUTPUT_READ:]
        shown = normalise_quote(f"$ {command}\n{turn.text[:_OUTPUT_READ]}\n{output}")
        quoted = frozenset(quote for quote in self._quotes if quote in shown)
        relevance = len(self._terms & (ran | purposes))
        is_cited = quoted or any(terms(step[0]) & self._spoken for step in steps)
        if not (relevance or is_cited) or any(
            name not in shown.casefold() for name in self._named - ran
        ):
            return
        hides_status = any(each.operator != "&&" for each in script[:-1])
        succeeded = bool(turn.succeeded) and not (hides_status and re.search(_FAILURE, output))
        if earlier := self._runs.pop(command, None):
            quoted |= earlier.quoted
        self._runs[command] = _Run(relevance, succeeded, quoted)

    def explain_failure(self) -> str | None:
        """Say why the claim is unproven, if it is. The latest relevant run decides."""
        if not self._runs:
            return "no command in the transcript ran what it claims"
        command = max(reversed(self._runs), key=lambda each: self._runs[each].relevance)
        if not self._runs[command].succeeded:
            return f"{excerpt(command)} is not known to have succeeded when it last ran"
        return None

    def shows(self, quote: str) -> bool:
        """Whether the quote is from a successful run, whose output need not be a sentence."""
        wanted = normalise_quote(quote)
        is_specific = len(wanted.split()) > 1 and bool(subject_terms(wanted))
        return is_specific and any(wanted in r.quoted for r in self._runs.values() if r.succeeded)

    def _can_show(self, command: Command) -> bool:
        """Whether a command could prove the claim.

        Reading a test is not running it, and a search counts only for a claim that names it.
        """
        program, opening = command.program, command.arguments[:3]
        if program in _PROVE_NOTHING or not _NO_RUN.intersection(opening) <= self._terms:
            return False
        return program not in _ONLY_LOOK or terms(program) <= self._terms


def normalise_quote(quote: str) -> str:
    """Return a quote as it is compared: plain spaces and quotes, and no speaker's label."""
    return re.sub(_LABEL, "", " ".join(_straighten(quote).split()))


def subject_terms(text: str) -> set[str]:
    """Return the stems that say what a text is about."""
    found = terms(text) - FILLER - _CHATTER
    return {term for term in found if len(term) > 1}


def is_substantial(quote: str) -> bool:
    """Whether a quote is long enough to support anything."""
    count = sum(len(word.parts) or 1 for word in words(quote))
    is_long = count >= _FEWEST_WORDS and len(quote.encode()) >= _FEWEST_BYTES
    return is_long and len(subject_terms(quote)) >= 2


def shares_subject(value: str, quote: str, passage: str) -> bool:
    """Whether a trailer's value and its quote are about the same thing.

    One uncommon word in both is enough. An everyday word needs a second, in the quote or near it.
    """
    claimed = subject_terms(value)
    shared = _shared(claimed, subject_terms(quote))
    if not shared:
        return False
    if len(claimed) <= 2 or any(map(_is_uncommon, shared)):
        return True
    return len(shared | _shared(claimed, subject_terms(passage))) >= 2


def find_altered_amount(value: str, quotes: Iterable[str], passages: Iterable[str]) -> str | None:
    """Find a number in the value for which the quotes give another, in the same unit."""
    units = {unit for quote in quotes for _, unit in _amounts(quote)}
    said = {_digits(run) for text in passages for run in re.findall(r"\d[\d,_.]*+", text)}
    altered = (n for n, unit in _amounts(value) if unit in units and _digits(n) not in said)
    return next(altered, None)


def _straighten(text: str) -> str:
    if text.isascii():
        return text
    for curled, straight in _TYPOGRAPHY.items():
        text = text.replace(curled, straight)
    return normalize("NFC", text)


def _windows(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, str]]:
    end = len(text) if end is None else end
    for at in range(start, end, _WINDOW):
        yield at, text[at : min(at + _WINDOW + _OVERLAP, end)]


def _lines_of(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the first and last line, from 0, of a span measured with whitespace collapsed."""
    first = reached = number = 0
    for number, line in enumerate(text.split("\n")):
        if reached <= start:
            first = number
        reached += sum(len(token) + 1 for token in line.split())
        if reached > end:
            break
    return first, number


def _sections(diff: str) -> Iterator[tuple[str, int, int]]:
    """Yield a locator and span for each hunk, and for the text between hunks."""
    heading, start, line = "L1-L1", 0, 1
    for found in re.finditer(_HUNK, diff):
        yield heading, start, found.start()
        line += diff.count("\n", start, found.start())
        heading = found[0] if found[0].startswith("@") else f"L{line}-L{line}"
        start = found.start()
    yield heading, start, len(diff)


def _is_uncommon(term: str) -> bool:
    return term not in EVERYDAY and term not in _PLAIN_FORM and not term.isdigit()


def _shared(claimed: set[str], said: set[str]) -> set[str]:
    """Return the claimed terms that were also said.

    A long word inside another counts, to allow for typing slips and other languages.
    """
    said = {_PLAIN_FORM.get(term, term) for term in said}
    roots = [term for term in said if len(term) >= _SHORTEST_ROOT and _is_uncommon(term)]
    return {
        term
        for term in claimed
        if _PLAIN_FORM.get(term, term) in said
        or (len(term) >= _SHORTEST_ROOT and any(term in root or root in term for root in roots))
    }


def _amounts(text: str) -> list[tuple[str, str]]:
    found = re.findall(_AMOUNT, text)
    return [
        (number, unit.casefold().removesuffix("s"))
        for number, unit in found
        if number[-1].isdigit() and (len(unit) == 1 or subject_terms(unit))
    ]


def _digits(number: str) -> str:
    return re.sub(r"[,_]", "", number).rstrip(".")


def _only_starts_a_shell(command: Command) -> bool:
    """Whether it is `sh -c SCRIPT` or `sh <<END`, whose own commands are listed after it."""
    is_given_script = any(re.fullmatch(r"-[a-z]*c", word) for word in command.arguments)
    return command.program.endswith("sh") and (is_given_script or command.stdin is not None)


def _repeats_a_draft(turn: Turn) -> bool:
    """Whether a turn hands us a draft, or is our answer. Any quote would be found in those."""
    if turn.kind not in ("action", "result"):
        return False
    is_ours = re.search(_OUR_COMMAND, turn.command or "")
    return bool(is_ours or re.search(_DRAFT_OR_REJECTION, turn.text))
