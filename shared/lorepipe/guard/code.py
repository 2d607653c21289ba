"""Telling code from what only talks about it: comments, messages, docs, tests and lock files."""

import re
from collections.abc import Iterable, Iterator

from lorepipe.git.patch import Line

_LONGEST_LINE = 1000  # Longer ones are minified, or data.
_NOT_CODE = re.compile(
    r"""(?:^|/)(?:docs?|tests?|__tests__|testdata|fixtures|node_modules|vendor|dist)/
    | (?:^|/)(?:test_[^/]*+|conftest\.py|go\.sum|readme|licen[cs]e|changelog|notice|authors)$
    | (?:[._](?:test|spec)|-lock|-shrinkwrap|\.lock|\.min)\.\w++$
    | \.(?:md|mdx|markdown|rst|adoc|txt|lock|lockfile|map|snap|svg|csv|jsonl|log|diff|patch)$""",
    re.VERBOSE | re.IGNORECASE,
)
_MANIFEST = re.compile(
    r"""(?:^|/)(?:package\.json|composer\.json|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|Gemfile
    | (?:requirements|constraints)[\w./-]{0,64}\.(?:txt|in)|Cargo\.toml|go\.mod|pom\.xml|mix\.exs
    | build\.gradle(?:\.kts)?|pubspec\.yaml|Package\.swift|CMakeLists\.txt|[^/]{1,64}\.csproj)$""",
    re.VERBOSE,
)
_IMPORT = re.compile(
    r"""(?:\b(?:require|import|from)[\ (]|\#include\ )["'<]([^"'>]++)
    | ^(?:from|use|extern\ crate)\ (\w++)
    | ^(?:import|using|FROM|image:)\ ([\w./-]++)(?!.{0,200}\bfrom\b)
    | ^(?:\w++\ )?"([\w-]++\.[\w.-]++/[\w./-]++)"$  # A line of Go's import block.""",
    re.VERBOSE,
)
_SETTING = re.compile(r"""["']?[\w-]++["']?\s*+[:=](?!=)[^\d*]*+$""")  # A key, and no version.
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
    return bool(_MANIFEST.search(path)) or not _NOT_CODE.search(path)


def dependency_in(path: str, code: str) -> str | None:
    """What a line of a manifest, or an import from outside the project, brings in."""
    if _MANIFEST.search(path):
        return None if _SETTING.match(code) else code
    name = "".join(found.groups("")) if (found := _IMPORT.search(code)) else ""
    return name if name and not name.startswith((".", "/", "@/", "~/")) else None


def code_lines(lines: Iterable[Line]) -> Iterator[Line]:
    """The lines without their comments and messages. Those with nothing else are left out."""
    block_end, previous = "", 0
    for number, text in lines:
        if number != previous + 1:
            block_end = ""
        previous = number
        if len(text) > _LONGEST_LINE or (not block_end and _COMMENT_LINE.match(text)):
            continue
        code, block_end = _strip(text, block_end)
        if code and (_IMPORT.search(code) or not _SENTENCE.search(code)):
            yield Line(number, code)


def _strip(text: str, block_end: str) -> tuple[str, str]:
    """The code in a line, and what would end the comment or docstring that it leaves open."""
    kept: list[str] = []
    while True:
        if block_end:
            _, ended, text = text.partition(block_end)
            block_end = "" if ended else block_end
        if not (piece := _PIECE.search(text)):
            return " ".join([*kept, text]).strip(), block_end
        is_name = piece["string"] and len(piece[0].split()) < _WORDS_IN_A_MESSAGE
        kept.append(text[: piece.end() if is_name else piece.start()])
        text = "" if piece["comment"] else text[piece.end() :]
        if piece["block"]:
            block_end = _BLOCK_ENDS.get(piece[0], piece[0])
