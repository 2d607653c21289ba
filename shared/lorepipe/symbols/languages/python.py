"""Python."""

import tree_sitter_python
from tree_sitter import Node

from lorepipe.symbols.languages.language import Definition, Language, named, text_of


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
    wrappers=frozenset({"decorated_definition", "expression_statement"}),
)
