"""The rules for finding definitions in C and C++.

A prototype is a symbol too, since a header holds little else.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_c
import tree_sitter_cpp
from tree_sitter import Node

from lorepipe.symbols.syntax import QUALIFIER, Definition, Language, Rule, innermost, named, text_of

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
_UNLABELLED = ("reference_declarator", "parenthesized_declarator", "attributed_declarator")
# What a misread macro leaves in the place of a function's name.
_KEYWORDS = ("if", "for", "while", "switch", "catch", "return", "sizeof", "__attribute__")


def _hide_macros(source: bytes) -> bytes:
    """Replace the macros that most often mislead the parser with spaces, keeping every offset."""
    macros = (found.span(1) for pattern in _MACROS for found in re.finditer(pattern, source))
    hidden = bytearray(source)
    for start, end in (*macros, *_find_broken_conditionals(source)):
        hidden[start:end] = b" " * (end - start)
    return bytes(hidden)


def _find_broken_conditionals(source: bytes) -> Iterator[tuple[int, int]]:
    """Yield all but the first branch of each `#if` that cuts through a signature or a block."""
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


def _list_declarators(node: Node) -> list[Node]:
    """List a declaration's declarators, from the outermost to the name."""
    chain: list[Node] = []
    while node.type != "operator_cast":
        inner = node.child_by_field_name("declarator")
        if inner is None and node.type in _UNLABELLED:
            named_ones = (c for c in node.named_children if not c.type.startswith(("attr", "ms_")))
            inner = next(named_ones, None)
        if inner is None:
            break
        chain.append(node := inner)
    return chain


def _join_with_dots(name: Node) -> str:
    """Spell `Box<T>::size` as `Box.size`."""
    parts = []
    while name.type == "qualified_identifier" and (rest := name.child_by_field_name("name")):
        if scope := name.child_by_field_name("scope"):
            parts.append(text_of(innermost(scope, "name")))
        name = rest
    last = text_of(innermost(name, "name"))
    if name.type == "operator_cast":
        last = last.partition("(")[0].strip()
    elif name.type == "operator_name" and not last[len("operator ") :][:1].isalpha():
        last = last.replace(" ", "")
    return ".".join([*parts, last]).replace("::", ".")


def _read_function(node: Node, is_local: bool) -> Definition | None:
    # In a function, `Lock held(mutex);` and `for_each(x) {` only look like functions.
    if not (chain := _list_declarators(node)) or (is_local and not _is_member(node)):
        return None
    name, types = chain[-1], [each.type for each in chain]
    if types[0] == "init_declarator":
        value = chain[0].child_by_field_name("value")
        is_function = value is not None and value.type == "lambda_expression"
    elif node.type == "function_definition":
        is_function = "function_declarator" in types or "operator" in text_of(name)
    else:
        is_function = types[-2:-1] == ["function_declarator"] or types == ["operator_cast"]
    if not is_function or (dotted := _join_with_dots(name)) in _KEYWORDS:
        return None
    if dotted.isupper() and node.has_error and node.type != "function_definition":
        return None  # A macro around a prototype.
    if dotted.isupper() and node.child_by_field_name("type") is None and not _is_member(node):
        return _read_macro_call(chain[0]) or Definition("function", dotted, name)
    return Definition("function", dotted, name)


def _is_member(node: Node) -> bool:
    return node.parent is not None and node.parent.type == "field_declaration_list"


def _read_macro_call(declarator: Node) -> Definition | None:
    """Name `TEST(Suite, Case) {` as `Suite.Case`."""
    if given := declarator.child_by_field_name("parameters"):
        words = [text_of(each) for each in given.named_children]
        if words and all(map(str.isidentifier, words)):
            return Definition("function", ".".join(words), given)
    return None


def _make_type_rule(kind: str) -> Rule:
    def rule(node: Node, is_local: bool) -> Definition | None:
        name = node.child_by_field_name("name")
        if not (name and node.child_by_field_name("body")):
            return None
        return Definition(kind, _join_with_dots(name), name)

    return rule


def _read_typedef(node: Node, is_local: bool) -> Definition | None:
    """Name a struct that has no tag after its typedef."""
    defined, chain = node.child_by_field_name("type"), _list_declarators(node)
    if not (defined and chain and defined.child_by_field_name("body")):
        return None
    if defined.child_by_field_name("name"):
        return None
    return Definition("type", text_of(chain[-1]), defined.children[0])


def _read_namespace(node: Node, is_local: bool) -> Definition | None:
    """Treat a namespace as a prefix only: it usually spans the whole file."""
    name = node.child_by_field_name("name")
    return name and Definition(QUALIFIER, text_of(name).replace("::", "."), name)


C = Language(
    tree_sitter_c.language,
    {
        "function_definition": _read_function,
        "declaration": _read_function,
        "field_declaration": _read_function,
        "class_specifier": _make_type_rule("class"),
        "struct_specifier": _make_type_rule("struct"),
        "union_specifier": _make_type_rule("struct"),
        "enum_specifier": _make_type_rule("enum"),
        "type_definition": _read_typedef,
        "namespace_definition": _read_namespace,
        "preproc_function_def": named("macro"),
    },
    marks=rb"[{(]",
    local_marks=rb"\b(?:struct|union|enum|class)\b[^;(){]{0,200}+\{|define",
    wrappers=frozenset({"template_declaration", "friend_declaration", "type_definition"}),
    prepare=_hide_macros,
    opener=rb"(?:(?<=\n\}\n)|(?<=\n\}\n\n))(?=[\w/])",
)
# A namespace is seldom indented, and a fresh start inside one would lose its name.
CPP = C._replace(grammar=tree_sitter_cpp.language, opener=b"")
