"""Extracts the code that a change adds.

Comments, messages, docs, tests, lock files and lines that only moved are left out, since they
mention things without adopting them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from operator import and_
from typing import NamedTuple

from lorepipe.english.terms import terms
from lorepipe.git.patch import FilePatch, Line
from lorepipe.guard.alternative import space_tokens
from lorepipe.guard.packages import find_declared, find_imported, is_manifest, list_aliases

_LONGEST_LINE = 1000  # Longer ones are minified, or data.
_ELSEWHERE = re.compile(
    r"""(?:^|/)(?:docs?|tests?|specs?|e2e|__tests__|__mocks__|testdata|fixtures|node_modules
    | vendor|third_party|dist|generated|__generated__)/""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_CODE = re.compile(
    r"""(?:^|/)(?:tests?[_.-][^/]*+|conftest\.py|go\.sum|readme|licen[cs]e|changelog|notice|authors
    | \.gitignore|\.gitattributes)$
    | (?:[._-](?:test|spec|generated|pb2?)|(?-i:[a-z]Tests?)|-lock|-shrinkwrap|\.lock|\.min)\.\w++$
    | \.(?:md|mdx|markdown|rst|adoc|lock|lockfile|map|snap|svg|csv|tsv|jsonl|log|diff|patch)$""",
    re.VERBOSE | re.IGNORECASE,
)
_GENERATED = re.compile(r"@generated|DO NOT EDIT|\b[Aa]uto-?generated (?:by|file)")
_HEADER_LINES = 5
_READS_OPTIONS = r"(?i:add_argument|option\(|flag|argv|\bcase |args\.includes)"
# What comes before a name that is being defined, raised or read from the environment.
_INTRODUCING = r"""(?x)(?:
    \b(?:def|class|function|func|fn|fun|struct|enum|type|trait|raise|new|void|(?i:add\ column))\s++
    | \bdef\ self\. | ^func\ \([^()]*+\)\s  # Methods in Ruby and Go.
    | \b(?:def|function|func|fn|fun)\ \w++\((?:[^()]{0,200}[,{])?\s*+  # Parameters.
    | (?i:env|environ|env::var|env\.fetch|environ\.get)[.(\[]["']?
)$"""
_COMMENT_LINE = re.compile(r"\s*+(?:\*(?:[\s/]|$)|--\s|;|#(?!include|define|if|\[))")
_PIECE = re.compile(
    r"""(?P<block>\"\"\"|'''|(?<![\w/*.])/\*|<!--)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`)
    | (?P<comment>(?<!:)//|(?<=\s)(?:\#|--)\s)""",
    re.VERBOSE,
)
_BLOCK_ENDS = {"/*": "*/", "<!--": "-->"}
# Without the lines around it, the middle of a docstring is known only by how it reads.
_SENTENCE = re.compile(r"(?:(?<!\S)[A-Za-z']++[,.]? ){6}")
_WORDS_IN_A_MESSAGE = 4


_REACH = 2
"""Lines of code this close to each other are read together."""
_SIGNATURE_LINES = 6


class CodeLine(NamedTuple):
    """A changed line: its `code` without comments, and the line as `written`."""

    path: str
    line: int
    code: str
    written: str


class NewPackage(NamedTuple):
    """A package that a line declares or imports."""

    name: str
    place: CodeLine
    is_declared: bool
    """Whether a manifest names it. An import may be of something that the project has long used."""


class CodeChange:
    """One commit's added and removed code, indexed by term."""

    def __init__(self, files: Iterable[FilePatch]) -> None:
        self._files = [file for file in files if holds_code(file.path) and not is_generated(file)]
        self.removed = [
            CodeLine(file.path, number, code, code)
            for file in self._files
            for number, code in extract_code(file.removed)
        ]
        moved = {_squeeze(line.code) for line in self.removed}
        self.added = [
            line for line in _extract_added(self._files) if _squeeze(line.code) not in moved
        ]
        self._paths = {file.path for file in self._files}
        self._top_folders = {name for path in self._paths for name in path.split("/")[:-1][:2]}
        self._around: dict[str, int] = {}

    @cached_property
    def old_terms(self) -> set[str]:
        return terms("\n".join(line.code for line in self.removed))

    @cached_property
    def lines_with(self) -> dict[str, list[int]]:
        """Each term's positions in `added`."""
        found = defaultdict(list)
        for position, line in enumerate(self.added):
            for term in terms(line.code):
                found[term].append(position)
        return dict(found)

    @cached_property
    def packages(self) -> dict[str, list[tuple[NewPackage, bool]]]:
        """New packages by each name that they go by, with whether that is their whole name."""
        old = {package.name.lower() for package in self._packages(self.removed, "removed")}
        found = defaultdict(list)
        for package in self._packages(self.added, "added"):
            if package.name.lower() not in old and not self._is_own(package):
                old.add(package.name.lower())
                for name, is_whole in list_aliases(package.name).items():
                    found[name].append((package, is_whole))
        return dict(found)

    def removes(self, fragments: Sequence[str]) -> bool:
        """Whether the removed code holds these spaced fragments."""
        code = self._old_code
        starts = (at for at, line in enumerate(code) if fragments[0] in line)
        return any(_in_order(code[at : at + _SIGNATURE_LINES], fragments) for at in starts)

    def lines_holding(self, term: str, fragments: Sequence[str]) -> Iterator[int]:
        """Yield the positions that hold `term` and at which these spaced fragments start."""
        for at in self.lines_with.get(term, ()):
            if fragments[0] in space_tokens(self.added[at].code):
                onward = self.added[at : at + _SIGNATURE_LINES]
                own = [space_tokens(line.code) for line in onward if line.path == onward[0].path]
                if _in_order(own, fragments):
                    yield at

    @cached_property
    def _old_code(self) -> list[str]:
        return [space_tokens(line.code) for line in self.removed]

    def is_near(self, term: str, position: int) -> bool:
        return bool(self._reach(term) >> position & 1)

    def are_together(self, wanted: Iterable[str]) -> bool:
        """Whether all of these terms are within reach of one line."""
        return bool(reduce(and_, map(self._reach, wanted), -1))

    def find_best_line(self, anchor: str, others: Iterable[str]) -> int:
        """Find a position that holds `anchor` and is near most of `others`, earlier ones first."""
        left = self._bits(self.lines_with[anchor])
        for term in others:
            left = left & self._reach(term) or left
        return (left & -left).bit_length() - 1

    def _reach(self, term: str) -> int:
        """Return a bit for each position that has the term in a neighbouring line."""
        if term not in self._around:
            reached = self._bits(self.lines_with.get(term, ()))
            for _ in range(_REACH):
                reached |= (reached << 1) & self._follows | (reached & self._follows) >> 1
            self._around[term] = reached
        return self._around[term]

    @cached_property
    def _follows(self) -> int:
        """A bit for each position that comes soon after the one before, in the same file."""
        return self._bits(
            position
            for position, (one, other) in enumerate(pairwise(self.added), 1)
            if one.path == other.path and abs(other.line - one.line) <= _REACH + 1
        )

    def _bits(self, positions: Iterable[int]) -> int:
        bits = bytearray(len(self.added) // 8 + 1)
        for position in positions:
            bits[position >> 3] |= 1 << (position & 7)
        return int.from_bytes(bits, "little")

    def _is_own(self, package: NewPackage) -> bool:
        """Whether a Python import names one of the project's own modules."""
        path = package.place.path
        if package.is_declared or not path.endswith(".py"):
            return False
        sibling = f"{path[: path.rfind('/') + 1]}{package.name}.py"
        return package.name in self._top_folders or (sibling != path and sibling in self._paths)

    def _packages(self, code: Sequence[CodeLine], side: str) -> Iterator[NewPackage]:
        for file in self._files:
            for number, text in getattr(file, side) if is_manifest(file.path) else ():
                place = CodeLine(file.path, number, text, text.strip())
                for name in find_declared(file.path, text[:_LONGEST_LINE]):
                    yield NewPackage(name, place, True)
        for line in code:
            if imported := find_imported(line.path, line.code):
                yield NewPackage(imported, line, False)


def holds_code(path: str) -> bool:
    """Whether a file is product code or a manifest, and not a test, document or lock file."""
    if _ELSEWHERE.search(path) or _NOT_CODE.search(path):
        return False
    return not path.endswith(".txt") or is_manifest(path)


def is_generated(file: FilePatch) -> bool:
    """Whether a file's header says that a program wrote it."""
    header = (text for number, text in file.added[:_HEADER_LINES] if number <= _HEADER_LINES)
    return any(map(_GENERATED.search, header))


def introduces(code: str, quote: str) -> bool:
    """Whether a line defines, sets or raises what is quoted, and does not just refer to it."""
    if quote.startswith("--"):
        if quote in code and "-" in quote[2:]:
            return True
        is_named = any(form in code for form in (quote, f'"{quote[2:]}"', f"'{quote[2:]}'"))
        return is_named and bool(re.search(_READS_OPTIONS, code))
    if ":" in quote or "=" in quote or "->" in quote:
        return True
    before, _, after = code.partition(quote.partition("(")[0] or quote)
    is_set = after.lstrip("\"'? ").startswith((":", "=")) and not after.lstrip().startswith("==")
    keyword = before.split()[-1] if before.strip() else ""
    if is_set and keyword not in ("except", "if", "elif", "case"):
        return True
    return bool(re.search(_INTRODUCING, before))


def calls(code: str, quote: str) -> bool:
    """Whether a line calls what is quoted, or holds the whole of a quoted setting."""
    name = re.escape(quote.partition("(")[0])
    return "=" in quote or bool(re.search(rf"(?<!\w){name}!?\(", code))


def extract_code(lines: Iterable[Line]) -> Iterator[Line]:
    """Yield the lines without their comments and messages, skipping those left empty."""
    block_end, previous = "", 0
    for number, text in lines:
        if number != previous + 1:
            block_end = ""
        previous = number
        if text.startswith("#[cfg(test)]"):
            return  # Rust keeps its tests at the end of the file.
        if len(text) > _LONGEST_LINE or (not block_end and _COMMENT_LINE.match(text)):
            continue
        code, block_end = _strip(text, block_end)
        if code and (code.startswith(("import ", "from ")) or not _SENTENCE.search(code)):
            yield Line(number, code)


def _is_name(string: str) -> bool:
    """Whether a string is short enough to be a name, and not a message or a word list."""
    return len(string.replace("|", " ").split()) < _WORDS_IN_A_MESSAGE


def _strip(text: str, block_end: str) -> tuple[str, str]:
    """Return a line's code, and what would end the comment or docstring that it leaves open."""
    kept: list[str] = []
    while True:
        if block_end:
            _, ended, text = text.partition(block_end)
            block_end = "" if ended else block_end
        if not (piece := _PIECE.search(text)):
            return " ".join([*kept, text]).strip(), block_end
        is_name = piece["string"] and _is_name(piece[0])
        kept.append(text[: piece.end() if is_name else piece.start()])
        text = "" if piece["comment"] else text[piece.end() :]
        if piece["block"]:
            block_end = _BLOCK_ENDS.get(piece[0], piece[0])


def _extract_added(files: Iterable[FilePatch]) -> Iterator[CodeLine]:
    for file in files:
        written = dict(file.added)
        for number, code in extract_code(file.added):
            yield CodeLine(file.path, number, code, written[number].strip())


def _squeeze(code: str) -> str:
    """Remove from a line what a formatter may change."""
    return "".join(code.split()).replace("'", '"').rstrip(",;")


def _in_order(lines: Sequence[str], fragments: Sequence[str]) -> bool:
    """Whether the first line holds the fragments, with the lines that its brackets run over."""
    code, start = "", 0
    for line in lines:
        code += line
        if code.count("(") <= code.count(")"):
            break
    for fragment in fragments:
        if (start := code.find(fragment, start)) < 0:
            return False
        start += len(fragment) - 1
    return True
