"""Go. A method is named after its receiver's type."""

import tree_sitter_go
from tree_sitter import Node

from lorepipe.symbols.languages.language import Definition, Language, named, text_of


def _method(node: Node, is_local: bool) -> Definition | None:
    name, receiver = node.child_by_field_name("name"), node.child_by_field_name("receiver")
    if not (name and receiver):
        return None
    types = filter(None, (each.child_by_field_name("type") for each in receiver.named_children))
    owner = [text_of(each).partition("[")[0].strip("(*) ") for each in types]
    return Definition("method", ".".join([*owner, text_of(name)]), name)


def _variable(node: Node, is_local: bool) -> Definition | None:
    name, values = node.child_by_field_name("name"), node.child_by_field_name("value")
    if name and values and [value.type for value in values.named_children] == ["func_literal"]:
        return Definition("function", text_of(name), name)
    return None


GO = Language(
    tree_sitter_go.language,
    {
        "function_declaration": named("function"),
        "method_declaration": _method,
        "method_elem": named("method"),
        "type_spec": named("type"),
        "type_alias": named("type"),
        "var_spec": _variable,
    },
    marks=rb"func|type|interface",
    opener=rb"func |type ",
    wrappers=frozenset({"type_declaration", "var_declaration"}),
)
