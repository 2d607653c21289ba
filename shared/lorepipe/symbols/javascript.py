"""The rules for finding definitions in JavaScript and TypeScript, with or without JSX."""

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Node

from lorepipe.symbols.syntax import QUALIFIER, Definition, Language, Rule, named, text_of

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_TRANSPARENT = ("parenthesized_expression", "as_expression", "satisfies_expression")
_NO_PART_OF_A_NAME = ("module", "exports", "prototype", "this")


def _make_binding_rule(name_field: str, value_field: str) -> Rule:
    """Make the rule for a variable, field or property, which is whatever its value is."""

    def rule(node: Node, is_local: bool) -> Definition | None:
        name, value = node.child_by_field_name(name_field), node.child_by_field_name(value_field)
        if not (name and value) or name.type.endswith(("_pattern", "subscript_expression")):
            return None
        if (kind := _classify(value, is_local)) is None:
            return None
        parts = text_of(name).strip("'\"").split(".")
        if own := ".".join(part for part in parts if part not in _NO_PART_OF_A_NAME):
            return Definition(kind, own, name)
        return _read_default_export(value, kind, name) if parts == ["module", "exports"] else None

    return rule


def _classify(value: Node, is_local: bool) -> str | None:
    while value.type in _TRANSPARENT and value.named_child_count:
        value = value.named_children[0]
    if value.type in _FUNCTIONS or _wraps_function(value, is_local):
        return "function"
    if value.type == "object":
        return "object" if not is_local and any(map(_is_method, value.children)) else QUALIFIER
    return "class" if value.type == "class" else None


def _is_method(member: Node) -> bool:
    value = member.child_by_field_name("value")
    return member.type == "method_definition" or (value is not None and value.type in _FUNCTIONS)


def _wraps_function(call: Node, is_local: bool) -> bool:
    """Return whether a call makes a function, as `memo(() => ...)` does and `map` does not."""
    while call.type == "call_expression":
        callee, given = call.child_by_field_name("function"), call.child_by_field_name("arguments")
        if not (callee and given and given.named_child_count):
            break
        name = text_of(callee)
        if (is_local and not name.endswith("useCallback")) or ("." in name and name[0].islower()):
            break
        if any(argument.type in _FUNCTIONS for argument in given.named_children):
            return True
        call = given.named_children[0]
    return False


def _read_export(node: Node, is_local: bool) -> Definition | None:
    value = node.child_by_field_name("value")
    kind = value and _classify(value, is_local)
    return _read_default_export(value, kind, node.children[0]) if value and kind else None


def _read_default_export(value: Node, kind: str, keyword: Node) -> Definition | None:
    if value.type == "object" or value.child_by_field_name("name"):
        return None
    return Definition(kind, "default", keyword)


def _make_expression_rule(kind: str) -> Rule:
    """Make the rule for a named function or class in an expression that no variable names."""
    by_own_name = named(kind)

    def rule(node: Node, is_local: bool) -> Definition | None:
        holder = node.parent
        while holder and holder.type in (*_TRANSPARENT, "arguments", "call_expression"):
            holder = holder.parent
        is_bound = holder and holder.type in _BINDINGS and _BINDINGS[holder.type](holder, False)
        return None if is_bound else by_own_name(node, is_local)

    return rule


_BINDINGS = {
    "variable_declarator": _make_binding_rule("name", "value"),
    "assignment_expression": _make_binding_rule("left", "right"),
    "pair": _make_binding_rule("key", "value"),
    "field_definition": _make_binding_rule("property", "value"),
    "public_field_definition": _make_binding_rule("name", "value"),
}

JAVASCRIPT = Language(
    tree_sitter_javascript.language,
    {
        **_BINDINGS,
        "export_statement": _read_export,
        "function_expression": _make_expression_rule("function"),
        "generator_function": _make_expression_rule("function"),
        "class": _make_expression_rule("class"),
        "function_declaration": named("function"),
        "generator_function_declaration": named("function"),
        "function_signature": named("function"),
        "method_definition": named("method"),
        "method_signature": named("method"),
        "abstract_method_signature": named("method"),
        "class_declaration": named("class"),
        "abstract_class_declaration": named("class"),
        "interface_declaration": named("interface"),
        "enum_declaration": named("enum"),
        "type_alias_declaration": named("type"),
        "internal_module": named("module"),
        "module": named("module"),
    },
    marks=rb"\{|=>|function|type\s",
    opener=rb"(?:export|async function|function|(?:abstract )?class|const|interface)\b",
    wrappers=frozenset(
        {
            "export_statement",
            "lexical_declaration",
            "variable_declaration",
            "expression_statement",
            "ambient_declaration",
        }
    ),
)
TYPESCRIPT = JAVASCRIPT._replace(grammar=tree_sitter_typescript.language_typescript)
TSX = JAVASCRIPT._replace(grammar=tree_sitter_typescript.language_tsx)
