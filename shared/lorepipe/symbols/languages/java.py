"""Java."""

import tree_sitter_java

from lorepipe.symbols.languages.language import Language, named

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
