"""Extracts the code that a change adds.

Comments, messages, docs, tests, lock files and lines that only moved are left out, since they
mention things without adopting them.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, islice, pairwise
from operator import and_
from typing import Literal, NamedTuple

from lorepipe.english.terms import terms
from lorepipe.git.patch import DiffLine, FilePatch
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
_STRETCH_SIZE = 100_000  # Characters. An index takes up to a hundred times as many bytes.
_LINE_OVERHEAD = 10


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


class _RemovedCode:
    """What a change removes. It keeps only hashes, to stay smaller than the diff."""

    def __init__(self, files: Sequence[FilePatch]) -> None:
        self._files = files
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)
        self._searched: dict[tuple[str, ...], bool] = {}
        for file in files:
            for package in _find_declared(file.path, file.removed):
                self._add("package", package.name.lower())
            for line in extract_code(file.path, file.removed):
                self._add("line", _squeeze(line.code))
                for term in terms(line.code):
                    self._add("term", term)
                if imported := find_imported(file.path, line.code):
                    self._add("package", imported.lower())

    def holds(self, kind: Literal["line", "term", "package"], text: str) -> bool:
        bucket, digest = self._locate(kind, text)
        return digest in self._buckets.get(bucket, b"")

    def holds_fragments(self, fragments: tuple[str, ...]) -> bool:
        if fragments not in self._searched:
            self._searched[fragments] = self._search(fragments)
        return self._searched[fragments]

    def _search(self, fragments: tuple[str, ...]) -> bool:
        code = (line.code for file in self._files for line in extract_code(file.path, file.removed))
        window: deque[str] = deque(maxlen=_SIGNATURE_LINES)
        for line in chain(map(space_tokens, code), [""] * _SIGNATURE_LINES):
            window.append(line)
            if fragments[0] in window[0] and _in_order(window, fragments):
                return True
        return False

    def _add(self, kind: str, text: str) -> None:
        bucket, digest = self._locate(kind, text)
        if digest not in self._buckets[bucket]:
            self._buckets[bucket] += digest

    @staticmethod
    def _locate(kind: str, text: str) -> tuple[int, bytes]:
        key = hash((kind, text))
        return key & 0xFFFF, (key >> 16).to_bytes(6, signed=True)


class CodeChange:
    """A stretch of the code that one commit adds, indexed by term."""

    def __init__(
        self, lines: Sequence[CodeLine | NewPackage], removed: _RemovedCode, paths: set[str]
    ) -> None:
        self.added = [line for line in lines if isinstance(line, CodeLine)]
        self._declared = [line for line in lines if isinstance(line, NewPackage)]
        self._removed = removed
        self._paths = paths
        self._around: dict[str, int] = {}

    @cached_property
    def new_terms(self) -> set[str]:
        """The added terms that no removed line has."""
        return {term for term in self.lines_with if not self._removed.holds("term", term)}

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
        imports = ((find_imported(line.path, line.code), line) for line in self.added)
        imported = (NewPackage(name, line, False) for name, line in imports if name)
        seen, found = set(), defaultdict(list)
        for package in chain(self._declared, imported):
            key = package.name.lower()
            if not (key in seen or self._removed.holds("package", key) or self._is_own(package)):
                seen.add(key)
                for name, is_whole in list_aliases(package.name).items():
                    found[name].append((package, is_whole))
        return dict(found)

    def removes(self, term: str, fragments: Sequence[str]) -> bool:
        """Whether the removed code holds these spaced fragments, whose first term is `term`."""
        return term not in self.new_terms and self._removed.holds_fragments(tuple(fragments))

    def lines_holding(self, term: str, fragments: Sequence[str]) -> Iterator[int]:
        """Yield the positions that hold `term` and at which these spaced fragments start."""
        for at in self.lines_with.get(term, ()):
            if fragments[0] in space_tokens(self.added[at].code):
                onward = self.added[at : at + _SIGNATURE_LINES]
                own = [space_tokens(line.code) for line in onward if line.path == onward[0].path]
                if _in_order(own, fragments):
                    yield at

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

    @cached_property
    def _top_folders(self) -> set[str]:
        return {name for path in self._paths for name in path.split("/")[:-1][:2]}


def read_change(files: Iterable[FilePatch]) -> Iterator[CodeChange]:
    """Yield the code that one commit's files add, in stretches small enough to index."""
    own = [file for file in files if holds_code(file.path) and not is_generated(file)]
    if not any(file.added for file in own):
        return
    removed, paths = _RemovedCode(own), {file.path for file in own}
    lines: list[CodeLine | NewPackage] = []
    size = 0
    for file in own:
        code = extract_code(file.path, file.added)
        new = (line for line in code if not removed.holds("line", _squeeze(line.code)))
        for line in chain[CodeLine | NewPackage](_find_declared(file.path, file.added), new):
            lines.append(line)
            size += _LINE_OVERHEAD + len(line.written if isinstance(line, CodeLine) else line.name)
            if size > _STRETCH_SIZE:
                yield CodeChange(lines, removed, paths)
                lines, size = lines[-_SIGNATURE_LINES:], 0
    if size:
        yield CodeChange(lines, removed, paths)


def count_long_lines(files: Iterable[FilePatch]) -> int:
    """Count the added lines of code that are too long to be read for their words."""
    own = (file for file in files if holds_code(file.path) and not is_manifest(file.path))
    return sum(len(line.text) > _LONGEST_LINE for file in own for line in file.added)


def holds_code(path: str) -> bool:
    """Whether a file is product code or a manifest, and not a test, document or lock file."""
    if _ELSEWHERE.search(path) or _NOT_CODE.search(path):
        return False
    return not path.endswith(".txt") or is_manifest(path)


def is_generated(file: FilePatch) -> bool:
    """Whether a file's header says that a program wrote it."""
    header = (text for number, text in islice(file.added, _HEADER_LINES) if number <= _HEADER_LINES)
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


def extract_code(path: str, lines: Iterable[DiffLine]) -> Iterator[CodeLine]:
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
            yield CodeLine(path, number, code, text.strip())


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


def _find_declared(path: str, lines: Iterable[DiffLine]) -> Iterator[NewPackage]:
    for number, text in lines if is_manifest(path) else ():
        for name in find_declared(path, text):
            yield NewPackage(name, CodeLine(path, number, "", text[:_LONGEST_LINE].strip()), True)


def _squeeze(code: str) -> str:
    """Remove from a line what a formatter may change."""
    return "".join(code.split()).replace("'", '"').rstrip(",;")


def _in_order(lines: Iterable[str], fragments: Sequence[str]) -> bool:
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
