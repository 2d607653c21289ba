"""What the walk over a syntax tree needs to know of a language."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tree_sitter import Node

from lorepipe.decoding import decode

QUALIFIER = ""
"""The kind of a definition that lends its name to those inside it, and is no symbol itself."""


class Definition(NamedTuple):
    kind: str
    name: str
    named_by: Node
    """The body begins where this ends."""


Rule = Callable[[Node, bool], Definition | None]
"""Given a node and whether it lies in a function, what it defines."""


class Language(NamedTuple):
    grammar: Callable[[], object]
    rules: Mapping[str, Rule]
    """By type of node."""
    marks: bytes
    """A pattern that every definition holds. Subtrees without it are not walked."""
    wrappers: frozenset[str] = frozenset()
    """Nodes that belong to the one definition that they hold, such as `export` or `template`."""
    prepare: Callable[[bytes], bytes] = bytes
    """Hides from the parser what would mislead it, and keeps every offset."""
    mend: Callable[[bytes], bytes] = bytes
    """The same, for a file with syntax errors."""
    opener: bytes = b""
    """How an unindented line begins if it starts a definition. Parsing may start afresh there."""


def text_of(node: Node) -> str:
    return " ".join(decode(node.text or b"").split())


def named(kind: str, *, having: str = "name") -> Rule:
    """The rule for a node that has its name in the field `name`."""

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
