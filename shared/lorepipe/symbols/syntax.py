"""Finds the definitions in a tree-sitter syntax tree, by the rules of a language.

One syntax error can swallow all that follows it, so such a file is parsed again in pieces.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Language as Grammar
from tree_sitter import Node, Parser, Range

from lorepipe.symbols.outline import Span
from lorepipe.text import decode

QUALIFIER = ""
"""The kind of a definition that lends its name to those inside it, and is no symbol itself."""

_PREAMBLE_STARTS = (b"@", b"#", b"//", b"/*", b" *")

_DEEPEST = 400  # Nodes. Only generated code goes further, and each level hashes the text again.
_LONG_LIST = 64
_CALLABLE = ("function", "method")
_HEADER = rb"(?m)^(?:[a-z]++ ){0,3}?(def|function|func|fn|class) (\w++)"
_PREAMBLE = ("comment", "line_comment", "block_comment", "decorator", "attribute_item")


class Definition(NamedTuple):
    """What a node defines, as a language's rule reports it."""

    kind: str
    name: str
    named_by: Node
    """The body begins where this ends."""


Rule = Callable[[Node, bool], Definition | None]
"""Given a node and whether it lies in a function, what it defines."""


class Language(NamedTuple):
    """A grammar, and the rules for finding definitions in its trees."""

    grammar: Callable[[], object]
    rules: Mapping[str, Rule]
    """By type of node."""
    marks: bytes
    """A pattern that every definition holds. Subtrees without it are not walked."""
    wrappers: frozenset[str] = frozenset()
    """Nodes that belong to the one definition that they hold, such as `export` or `template`."""
    prepare: Callable[[bytes], bytes] = bytes
    """Hides from the parser what would mislead it, and keeps every offset."""
    repair: Callable[[bytes], bytes] = bytes
    """The same, for a file with syntax errors."""
    opener: bytes = b""
    """How an unindented line begins if it starts a definition. Parsing may start afresh there."""
    local_marks: bytes = b""
    """As `marks`, for inside a function, where fewer things may be definitions."""


class _Scope(NamedTuple):
    prefix: str = ""
    kind: str = ""
    span: int | None = None


def text_of(node: Node) -> str:
    return " ".join(decode(node.text or b"").split())


def named(kind: str, *, having: str = "name") -> Rule:
    """Make the rule for a node that has its name in the field `name`."""

    def rule(node: Node, is_local: bool) -> Definition | None:
        name = node.child_by_field_name("name")
        if name is None or node.child_by_field_name(having) is None:
            return None
        return Definition(kind, text_of(name).strip("'\"`"), name)

    return rule


def innermost(node: Node, *fields: str) -> Node:
    """Follow any of `fields` for as long as there is one."""
    while inner := next(filter(None, map(node.child_by_field_name, fields)), None):
        node = inner
    return node


def find_spans(source: bytes, language: Language) -> tuple[list[Span], bool]:
    """Return the spans, outer before inner, and whether the text is free of syntax errors."""
    tries = list(_parse_attempts(source, language))
    results = (_read(source, roots, language) for roots in tries)
    best = max(results, key=lambda spans: (sum(s.parent is None for s in spans), len(spans)))
    return best, not tries[0][0].has_error


def find_cuts(source: bytes, language: Language) -> list[int]:
    """List the offsets at which outermost definitions seem to start, and the text's two ends."""
    openers = re.finditer(b"(?m)^" + language.opener, source) if language.opener else ()
    return sorted({0, *(_skip_up_preamble(source, at.start()) for at in openers), len(source)})


def _parse_attempts(source: bytes, language: Language) -> Iterator[list[Node]]:
    """Yield each attempt to parse a file, as the roots of its pieces. Valid text needs one."""
    parser = Parser(Grammar(language.grammar()))
    text = language.prepare(source)
    root = parser.parse(text).root_node
    yield [root]
    if root.has_error and (repaired := language.repair(text)) != text:
        text, root = repaired, parser.parse(repaired).root_node
        yield [root]
    if root.has_error and language.opener:
        opener = re.compile(b"^" + language.opener, re.MULTILINE)
        damaged = (node for node in root.children if node.has_error)
        # A definition that was recognised may keep its own opener.
        stretches = ((node.start_byte + (not node.is_error), node.end_byte) for node in damaged)
        if root.is_error or any(opener.search(text, *stretch) for stretch in stretches):
            yield list(_parse_pieces(parser, text, find_cuts(text, language)))


def _skip_up_preamble(text: bytes, at: int) -> int:
    while at and text.startswith(_PREAMBLE_STARTS, above := text.rfind(b"\n", 0, at - 1) + 1):
        at = above
    return at


def _parse_pieces(parser: Parser, text: bytes, cuts: list[int]) -> Iterator[Node]:
    row = 0
    for start, end in pairwise(cuts):
        first, row = row, row + text.count(b"\n", start, end)
        column = end - text.rfind(b"\n", 0, end) - 1
        parser.included_ranges = [Range((first, 0), (row, column), start, end)]
        yield parser.parse(text).root_node


def _read(source: bytes, roots: Sequence[Node], language: Language) -> list[Span]:
    spans: list[Span] = []
    for root in roots:
        before = len(spans)
        _walk(source, root, language, spans)
        if len(spans) == before and root.has_error and len(roots) > 1:
            spans += _guess_from_header(source, root)
    return spans


def _guess_from_header(source: bytes, piece: Node) -> Iterator[Span]:
    """Yield the span of a definition whose header is broken, going by its first words."""
    start, end = _find_extent(source, piece)
    if found := re.compile(_HEADER).search(source, start, end):
        kind = "class" if found[1] == b"class" else "function"
        yield Span(found[2].decode(), kind, start, found.end(), end, None)


def _walk(source: bytes, root: Node, language: Language, spans: list[Span]) -> None:
    marks = re.compile(language.marks), re.compile(language.local_marks or language.marks)
    rules = language.rules
    stack = [(root, _Scope(), 0)]
    while stack:
        node, scope, depth = stack.pop()
        rule = rules.get(node.type)
        if rule and (found := rule(node, scope.kind in _CALLABLE)) and found.name:
            name = scope.prefix + found.name
            if found.kind == QUALIFIER:
                scope = scope._replace(prefix=f"{name}.")
            else:
                is_method = found.kind == "function" and scope.kind not in (
                    "",
                    "module",
                    *_CALLABLE,
                )
                kind = "method" if is_method else found.kind
                start, end = _find_extent(source, _include_wrappers(node, language))
                spans.append(Span(name, kind, start, found.named_by.end_byte, end, scope.span))
                scope = _Scope(f"{name}.", kind, len(spans) - 1)
        has_mark = marks[scope.kind in _CALLABLE].search
        if depth < _DEEPEST and has_mark(source, node.start_byte, node.end_byte):
            stack += [(child, scope, depth + 1) for child in reversed(node.named_children)]


def _include_wrappers(node: Node, language: Language) -> Node:
    while (outer := node.parent) and outer.type in language.wrappers:
        if _holds_several(outer, node.type):
            break
        node = outer
    return node


def _holds_several(wrapper: Node, node_type: str) -> bool:
    """Return whether a wrapper holds more than one definition, as `const a = ..., b = ...` does."""
    # Counting a long list for each of its members would be quadratic.
    if wrapper.named_child_count > _LONG_LIST:
        return True
    return sum(node.type == node_type for node in wrapper.named_children) > 1


def _find_extent(source: bytes, node: Node) -> tuple[int, int]:
    """Return a node's offsets, including its decorators and the comments directly above it."""
    start, end = node.start_byte, node.end_byte
    while end > start + 1 and source[end - 1 : end].isspace():
        end -= 1
    while (before := _find_previous(node)) and before.type in _PREAMBLE:
        if before.type.endswith("comment") and not _is_attached(source, before, start):
            break
        node, start = before, before.start_byte
    return start, end


def _find_previous(node: Node) -> Node | None:
    """Return the node before this one. Python puts a block's first comment outside the block."""
    if (before := node.prev_sibling) or not (outer := node.parent):
        return before
    return outer.prev_sibling


def _is_attached(source: bytes, comment: Node, start: int) -> bool:
    at = comment.start_byte
    ends_a_line_of_code = source[source.rfind(b"\n", 0, at) + 1 : at].strip()
    is_of_the_file = source.startswith(b"#!", at) or comment.child_by_field_name("inner")
    is_adjacent = source.count(b"\n", comment.end_byte - 1, start) <= 1
    return is_adjacent and not ends_a_line_of_code and not is_of_the_file
