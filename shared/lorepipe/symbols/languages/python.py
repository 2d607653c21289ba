"""Python."""

import re

import tree_sitter_python
from tree_sitter import Node

from lorepipe.symbols.languages.language import Definition, Language, named, text_of

_TOKEN = (
    rb"(?ms)#[^\n]*+|(?P<long>'{3}|\"{3})(?:\\.|.)*?(?:(?P=long)|\Z)"
    rb"|'(?:\\.|[^'\n])*+'?|\"(?:\\.|[^\"\n])*+\"?"
    rb"|(?P<opens>[(\[{])|(?P<closes>[)\]}])|(?P<defines>^[ \t]*+(?:async def|def|class) |\Z)"
)


def _hide_unclosed_brackets(source: bytes) -> bytes:
    """One of them would swallow every definition after it."""
    hidden = bytearray(source)
    unclosed = []
    for token in re.finditer(_TOKEN, source):
        if token.lastgroup == "opens":
            unclosed.append(token.start())
        elif token.lastgroup == "closes":
            del unclosed[-1:]
        elif token.lastgroup == "defines":
            while unclosed:
                hidden[unclosed.pop()] = ord(" ")
    return bytes(hidden)


def _assigned_lambda(node: Node, is_local: bool) -> Definition | None:
    name, value = node.child_by_field_name("left"), node.child_by_field_name("right")
    if name and value and name.type == "identifier" and value.type == "lambda" and not is_local:
        return Definition("function", text_of(name), name)
    return None


PYTHON = Language(
    tree_sitter_python.language,
    {
        "function_definition": named("function"),
        "class_definition": named("class"),
        "assignment": _assigned_lambda,
    },
    marks=rb"def\s|class\s|lambda",
    mend=_hide_unclosed_brackets,
    opener=rb"(?:async def|def|class) ",
    wrappers=frozenset({"decorated_definition", "expression_statement"}),
)
