"""Syntax trees, with second tries for a file in which one error has swallowed what follows."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Language as Grammar
from tree_sitter import Node, Parser, Range

from lorepipe.symbols.languages.language import Language

_PREAMBLE = (b"@", b"#", b"//", b"/*", b" *")


def parsings(source: bytes, language: Language) -> Iterator[list[Node]]:
    """Each is the roots of the file's pieces. A sound file has one parsing, in one piece."""
    parser = Parser(Grammar(language.grammar()))
    text = language.prepare(source)
    root = parser.parse(text).root_node
    yield [root]
    if root.has_error and (mended := language.mend(text)) != text:
        text, root = mended, parser.parse(mended).root_node
        yield [root]
    if root.has_error and language.opener:
        opener = re.compile(b"^" + language.opener, re.MULTILINE)
        damaged = (node for node in root.children if node.has_error)
        # A definition that was recognised may keep its own opener.
        stretches = ((node.start_byte + (not node.is_error), node.end_byte) for node in damaged)
        if root.is_error or any(opener.search(text, *stretch) for stretch in stretches):
            cuts = {_above_preamble(text, found.start()) for found in opener.finditer(text)}
            yield list(_pieces(parser, text, sorted({0, *cuts, len(text)})))


def _above_preamble(text: bytes, at: int) -> int:
    while at and text.startswith(_PREAMBLE, above := text.rfind(b"\n", 0, at - 1) + 1):
        at = above
    return at


def _pieces(parser: Parser, text: bytes, cuts: list[int]) -> Iterator[Node]:
    row = 0
    for start, end in pairwise(cuts):
        first, row = row, row + text.count(b"\n", start, end)
        column = end - text.rfind(b"\n", 0, end) - 1
        parser.included_ranges = [Range((first, 0), (row, column), start, end)]
        yield parser.parse(text).root_node
