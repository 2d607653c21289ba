"""Did a command that bears on a `Verified` trailer run, and succeed the last time that it ran?"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.capture.quotes import needle
from lorepipe.capture.rejections import excerpt
from lorepipe.capture.subjects import subject
from lorepipe.protocol.words import terms
from lorepipe.transcripts.turns import Turn

_PURPOSES = {
    "test suite": "pytest unittest jest vitest mocha rspec phpunit ctest tox nox bats playwright",
    "lint linter": "ruff eslint flake8 pylint clippy rubocop shellcheck golangci biome",
    "type typecheck compile": "mypy pyright tsc",
    "format": "prettier gofmt rustfmt",
    "build compile": "gcc clang javac rustc cmake ninja webpack mvn gradle gradlew",
}
_CHECKERS = {name: terms(use) for use, names in _PURPOSES.items() for name in terms(names)}
_RUNNERS = terms("cargo npm pnpm yarn bun dotnet")
_PROVE_NOTHING = {"echo", "printf", "true", "cd", "export", "set", "sleep", "exit", "source", "#"}
_ONLY_LOOK = {
    *("cat", "head", "tail", "less", "ls", "find", "grep", "rg", "sed", "awk", "wc", "tee", "nl"),
    *("git", "pwd", "which", "mkdir", "touch", "rm", "cp", "mv", "chmod", "sort", "stat", "tree"),
}
_NO_RUN = {"install", "add", "--version", "--help", "--collect-only", "--dry-run"}
_VAGUE = terms("run ran pass succeed clean work check verify")
# `pytest | tail` succeeds whatever pytest does.
_FAILURE = r"(?m)\b[1-9]\d{0,6} (?:failed|failing|failures?\b|errors?\b)|^(?:--- )?FAIL(?:ED)?\b"
_COMMAND_READ = 2000
_OUTPUT_READ = 1 << 16


class _Run(NamedTuple):
    bearing: int
    succeeded: bool
    quoted: frozenset[str]


class Proof:
    """The runs that bear on one claim, gathered as the conversation goes by."""

    def __init__(self, value: str, quotes: Sequence[str]) -> None:
        self._quotes = [needle(quote) for quote in quotes]
        self._terms = subject(value) - _VAGUE
        self._spoken = self._terms | subject(" ".join(quotes))
        self._named = self._terms & (_CHECKERS.keys() | _RUNNERS)
        self._runs: dict[str, _Run] = {}

    def read_turn(self, turn: Turn) -> None:
        if turn.kind != "result" or not turn.command:
            return
        command = turn.command[:_COMMAND_READ]
        steps = [step for step in _steps(command) if self._can_show(step)]
        if not steps:
            return
        ran = subject(" ".join(word for step in steps for word in step))
        purposes = {term for name in ran & _CHECKERS.keys() for term in _CHECKERS[name]}
        output = turn.text[-_OUTPUT_READ:]
        shown = needle(f"$ {command}\n{turn.text[:_OUTPUT_READ]}\n{output}")
        quoted = frozenset(quote for quote in self._quotes if quote in shown)
        bearing = len(self._terms & (ran | purposes))
        is_cited = quoted or any(terms(step[0]) & self._spoken for step in steps)
        if not (bearing or is_cited) or any(
            name not in shown.casefold() for name in self._named - ran
        ):
            return
        hides_status = bool(re.search(r"[|;\n]", command.strip()))
        succeeded = bool(turn.succeeded) and not (hides_status and re.search(_FAILURE, output))
        if earlier := self._runs.pop(command, None):
            quoted |= earlier.quoted
        self._runs[command] = _Run(bearing, succeeded, quoted)

    def lack(self) -> str | None:
        """What is missing, if the claim is not shown. Of equally apt runs, the latest decides."""
        if not self._runs:
            return "no command in the transcript ran what it claims"
        command = max(reversed(self._runs), key=lambda each: self._runs[each].bearing)
        if not self._runs[command].succeeded:
            return f"{excerpt(command)} is not known to have succeeded when it last ran"
        return None

    def shows(self, quote: str) -> bool:
        """Whether these are the words of a successful run, which need be no sentence."""
        wanted = needle(quote)
        is_telling = len(wanted.split()) > 1 and bool(subject(wanted))
        return is_telling and any(wanted in r.quoted for r in self._runs.values() if r.succeeded)

    def _can_show(self, step: list[str]) -> bool:
        """Reading a test is not running it. A search counts only for a claim that names it."""
        program = step[0]
        if program in _PROVE_NOTHING or not _NO_RUN.intersection(step[1:4]) <= self._terms:
            return False
        return program not in _ONLY_LOOK or terms(program) <= self._terms


def _steps(command: str) -> Iterator[list[str]]:
    """Each simple command's words, from its program on. A here-document is data."""
    script = re.sub(r"^(?:\S*/)?(?:ba|z)?sh -l?c ['\"]?", "", command.partition("<<")[0].strip())
    unquoted = re.sub(
        r"\"[^\"]*+\"|'[^']*+'", lambda text: re.sub(r"[&|;\n]", " ", text[0]), script
    )
    for part in re.split(r"&&|[|;\n]", unquoted):
        step = [word for word in part.strip("() ").split() if not re.match(r"\w+=", word)]
        if step:
            yield [step[0].rpartition("/")[2], *step[1:]]
