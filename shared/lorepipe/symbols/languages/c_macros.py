"""The uses of the preprocessor that most often mislead a parser of C or C++."""

import re
from collections.abc import Iterator
from itertools import pairwise

_PARENTHESES = rb"\((?:[^(){};]++|\((?:[^(){};]++|\([^(){};]*+\))*+\))*+\)"
_MACROS = [
    # `class API Name {` would be a function.
    rb"\b(?:class|struct) ([A-Z_][A-Z0-9_]++)(?= (?!final\b)\w++\s*+(?:final\b|:[^:]|\{))",
    # `BEGIN_NAMESPACE`, alone on its line, would be the type of what follows.
    rb"(?m)^(?<!\\\n)[ \t]*+(?=(?:[A-Z0-9]*+_)*?(?:BEGIN|END|Q_OBJECT))([A-Z_][A-Z0-9_]++)$",
    # `int close(int) __THROW;` would be no prototype.
    rb"(?<=\w)(?<!return) ?%b(?: const)?((?:\s++_[_A-Z]\w++(?: ?%b)?| [A-Z][A-Z0-9_]{3,}+){1,16}+)"
    rb"(?=\s*+[;{])" % (_PARENTHESES, _PARENTHESES),
]
_CONDITIONAL = rb"(?m)^[ \t]*+#[ \t]*+(if|el|endif)(?:\\\n|[^\n])*+"
_NO_CODE = rb"(?m)/\*(?s:.*?)(?:\*/|\Z)|//.*|^[ \t]*+#(?:\\\n|[^\n])*+|\"(?:\\.|[^\"\n])*+\"?|'.'"
_DEEPEST = 16


def hide_macros(source: bytes) -> bytes:
    """With spaces in their place, so that every offset stays."""
    macros = (found.span(1) for pattern in _MACROS for found in re.finditer(pattern, source))
    hidden = bytearray(source)
    for start, end in (*macros, *_broken_conditionals(source)):
        hidden[start:end] = b" " * (end - start)
    return bytes(hidden)


def _broken_conditionals(source: bytes) -> Iterator[tuple[int, int]]:
    """Where an `#if` cuts through a signature or a block, all but its first branch."""
    open_ones: list[list[re.Match[bytes]]] = []
    for directive in re.finditer(_CONDITIONAL, source):
        if directive[1] == b"if":
            open_ones.append([])
        if not open_ones:
            continue
        open_ones[-1].append(directive)
        if directive[1] == b"endif":
            chain = open_ones.pop()
            branches = (source[one.end() : other.start()] for one, other in pairwise(chain))
            if len(open_ones) < _DEEPEST and not all(map(_is_whole, branches)):
                yield chain[0].span()
                yield chain[1].start(), directive.end()


def _is_whole(branch: bytes) -> bool:
    code = re.sub(_NO_CODE, b"", branch).rstrip()
    is_balanced = code.count(b"{") == code.count(b"}")
    # What ends a long branch oddly is a macro, and its functions are not to be lost for that.
    return is_balanced and (not code or code.endswith((b";", b"}")) or b"}" in code)
