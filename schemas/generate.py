"""Write the JSON Schemas beside this file from `lorepipe.wire`, or into the folder given."""

import json
import sys
from pathlib import Path

import msgspec

from lorepipe import wire

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def definitions(kinds):
    _, found = msgspec.json.schema_components(kinds)
    for schema in found.values():
        # Python 3.13 dedents docstrings and earlier versions do not.
        schema["description"] = " ".join(schema["description"].split())
    return found


def one_line_type(kind):
    parts = definitions([kind])
    return DIALECT | parts.pop(kind.__name__) | ({"$defs": parts} if parts else {})


def any_line():
    return DIALECT | {
        "title": "Line",
        "description": "Any line of the stream. A type that is not listed here is valid too.",
        "type": "object",
        "properties": {"type": {"type": "string"}},
        "required": ["type"],
        "allOf": [
            {
                "if": {"properties": {"type": {"const": kind.__struct_config__.tag}}},
                "then": {"$ref": f"#/$defs/{kind.__name__}"},
            }
            for kind in wire.LINE_TYPES
        ],
        "$defs": definitions(wire.LINE_TYPES),
    }


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    schemas = {kind.__struct_config__.tag: one_line_type(kind) for kind in wire.LINE_TYPES}
    for name, schema in (schemas | {"line": any_line()}).items():
        text = json.dumps(schema, indent=2) + "\n"
        (folder / f"{name}.schema.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
