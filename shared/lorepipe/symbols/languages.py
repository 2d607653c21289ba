"""The rules for finding definitions in Go, Java, Python and Rust."""

import re

import tree_sitter_go
import tree_sitter_java
import tree_sitter_python
import tree_sitter_rust
from tree_sitter import Node

from lorepipe.symbols.syntax import Definition, Language, innermost, named, text_of


def _read_go_method(node: Node, is_local: bool) -> Definition | None:
    """Name a method after its receiver's type."""
    name, receiver = node.child_by_field_name("name"), node.child_by_field_name("receiver")
    if not (name and receiver):
        return None
    types = filter(None, (each.child_by_field_name("type") for each in receiver.named_children))
    owner = [text_of(each).partition("[")[0].strip("(*) ") for each in types]
    return Definition("method", ".".join([*owner, text_of(name)]), name)


def _read_go_variable(node: Node, is_local: bool) -> Definition | None:
    name, values = node.child_by_field_name("name"), node.child_by_field_name("value")
    if name and values and [value.type for value in values.named_children] == ["func_literal"]:
        return Definition("function", text_of(name), name)
    return None


GO = Language(
    tree_sitter_go.language,
    {
        "function_declaration": named("function"),
        "method_declaration": _read_go_method,
        "method_elem": named("method"),
        "type_spec": named("type"),
        "type_alias": named("type"),
        "var_spec": _read_go_variable,
    },
    marks=rb"func|type|interface",
    opener=rb"func |type ",
    wrappers=frozenset({"type_declaration", "var_declaration"}),
)


JAVA = Language(
    tree_sitter_java.language,
    {
        "class_declaration": named("class"),
        "record_declaration": named("class"),
        "interface_declaration": named("interface"),
        "annotation_type_declaration": named("interface"),
        "enum_declaration": named("enum"),
        "enum_constant": named("class", having="body"),
        "method_declaration": named("method"),
        "annotation_type_element_declaration": named("method"),
        "constructor_declaration": named("method"),
        "compact_constructor_declaration": named("method"),
    },
    marks=rb"\{",
)


_PYTHON_TOKEN = (
    rb"(?ms)#[^\n]*+|(?P<long>'{3}|\"{3})(?:\\.|.)*?(?:(?P=long)|\Z)"
    rb"|'(?:\\.|[^'\n])*+'?|\"(?:\\.|[^\"\n])*+\"?"
    rb"|(?P<opens>[(\[{])|(?P<closes>[)\]}])|(?P<defines>^[ \t]*+(?:async def|def|class) |\Z)"
)


def _hide_unclosed_brackets(source: bytes) -> bytes:
    """Blank out Python's unclosed brackets, each of which would swallow every later definition."""
    hidden = bytearray(source)
    unclosed = []
    for token in re.finditer(_PYTHON_TOKEN, source):
        if token.lastgroup == "opens":
            unclosed.append(token.start())
        elif token.lastgroup == "closes":
            del unclosed[-1:]
        elif token.lastgroup == "defines":
            while unclosed:
                hidden[unclosed.pop()] = ord(" ")
    return bytes(hidden)


def _read_assigned_lambda(node: Node, is_local: bool) -> Definition | None:
    name, value = node.child_by_field_name("left"), node.child_by_field_name("right")
    if name and value and name.type == "identifier" and value.type == "lambda" and not is_local:
        return Definition("function", text_of(name), name)
    return None


PYTHON = Language(
    tree_sitter_python.language,
    {
        "function_definition": named("function"),
        "class_definition": named("class"),
        "assignment": _read_assigned_lambda,
    },
    marks=rb"def\s|class\s|lambda",
    repair=_hide_unclosed_brackets,
    opener=rb"(?:async def|def|class) ",
    wrappers=frozenset({"decorated_definition", "expression_statement"}),
)


def _read_rust_impl(node: Node, is_local: bool) -> Definition | None:
    """Name an `impl` block after its type, whatever the trait."""
    target = node.child_by_field_name("type")
    return target and Definition("impl", text_of(innermost(target, "type", "name")), target)


RUST = Language(
    tree_sitter_rust.language,
    {
        "function_item": named("function"),
        "function_signature_item": named("function"),
        "impl_item": _read_rust_impl,
        "struct_item": named("struct"),
        "union_item": named("struct"),
        "enum_item": named("enum"),
        "trait_item": named("trait"),
        "type_item": named("type"),
        "mod_item": named("module", having="body"),
        "macro_definition": named("macro"),
    },
    marks=rb"(?:fn|impl|struct|union|enum|trait|type|mod)\b|macro_rules",
    opener=rb"(?:pub|async fn|fn|impl|struct|enum|trait|mod)\b",
)
