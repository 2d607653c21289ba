"""Telling code from what only talks about it: comments, messages, docs, tests and lock files."""

import re
from collections.abc import Iterable, Iterator

from lorepipe.git.patch import FilePatch, Line
from lorepipe.guard.dependencies import is_manifest

LONGEST_LINE = 1000  # Longer ones are minified, or data.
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
# What stands before a name that is being defined, raised or read from the environment.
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


def holds_code(path: str) -> bool:
    if _ELSEWHERE.search(path) or _NOT_CODE.search(path):
        return False
    return not path.endswith(".txt") or is_manifest(path)


def is_generated(file: FilePatch) -> bool:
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


def code_lines(lines: Iterable[Line]) -> Iterator[Line]:
    """The lines without their comments and messages. Those with nothing else are left out."""
    block_end, previous = "", 0
    for number, text in lines:
        if number != previous + 1:
            block_end = ""
        previous = number
        if text.startswith("#[cfg(test)]"):
            return  # Rust keeps its tests at the end of the file.
        if len(text) > LONGEST_LINE or (not block_end and _COMMENT_LINE.match(text)):
            continue
        code, block_end = _strip(text, block_end)
        if code and (code.startswith(("import ", "from ")) or not _SENTENCE.search(code)):
            yield Line(number, code)


def _is_name(string: str) -> bool:
    """As against a message, or a pattern that lists words to look for."""
    return len(string.replace("|", " ").split()) < _WORDS_IN_A_MESSAGE


def _strip(text: str, block_end: str) -> tuple[str, str]:
    """The code in a line, and what would end the comment or docstring that it leaves open."""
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
