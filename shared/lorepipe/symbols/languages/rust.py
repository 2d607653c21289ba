"""Rust. An `impl` block is named after its type, whatever the trait."""

import tree_sitter_rust
from tree_sitter import Node

from lorepipe.symbols.languages.language import Definition, Language, innermost, named, text_of


def _impl(node: Node, is_local: bool) -> Definition | None:
    target = node.child_by_field_name("type")
    return target and Definition("impl", text_of(innermost(target, "type", "name")), target)


RUST = Language(
    tree_sitter_rust.language,
    {
        "function_item": named("function"),
        "function_signature_item": named("function"),
        "impl_item": _impl,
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
