"""Anyone's words as Markdown that shows those words and does nothing else.

A forge finds mentions, references and addresses after it has parsed the Markdown, when a
backslash is long gone. It leaves code spans alone, so such words go into one.
"""

import re

from lorepipe.printable import one_line

# No bracket, backtick, pipe or backslash, so a span of these cannot be closed or misread.
_WORD = re.compile(r"[\w@#$%&!~^+=?:./-]+")
_ACTIVE = re.compile(
    r"""
      [@$] | :/ | www\.          # a mention, mail or web address, or mathematics
    | [#!%&^]\w | ~[^\W\d]       # an issue, merge request, milestone, epic or label
    | [#!%&~]$(?<!\w[!%])        # the same with a quoted name, but not 50% or an exclamation
    | ~\d | gh-\d | (?-i:[A-Z]-\d)  # a label's number, an issue, or a tracker's ticket
    | :[\w+-]+: | ::             # an emoji, or a command to a CI runner
    | [0-9a-f]{7}                # a commit
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SENTENCE_ENDS = ".:?"
_ESCAPES = str.maketrans(
    {"<": "&lt;", ">": "&gt;", "&": "&amp;"} | {char: f"\\{char}" for char in "\\`*_[]{}|~#!"}
)
_BLOCK_START = re.compile(r"^(\d*)([-+=.)/:])")


def shorten(words: str, limit: int) -> str:
    """One visible line of at most `limit` characters."""
    line = one_line(words[: limit + 1]).strip()
    return line if len(line) <= limit and len(words) <= limit else f"{line[: limit - 1]}…"


def text(words: str, limit: int = 600) -> str:
    line = shorten(words, limit)
    pieces, done = [], 0
    for found in _WORD.finditer(line):
        if _ACTIVE.search(word := found.group()):
            word = word if word.endswith(":") else word.rstrip(_SENTENCE_ENDS)
            pieces += [line[done : found.start()].translate(_ESCAPES), f"`{word}`"]
            done = found.start() + len(word)
    pieces.append(line[done:].translate(_ESCAPES))
    return _BLOCK_START.sub(r"\1\\\2", "".join(pieces))


def code(words: str, limit: int = 200) -> str:
    """A name, such as a path or an id: in a code span if one can hold it safely."""
    line = shorten(words, limit)
    is_safe = line and not any(char in line for char in "`<>[]|\\")
    return f"`{line}`" if is_safe else text(words, limit)
