"""What an MCP tool is to us: a name, a Struct of arguments and a function. No SDK here."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from lorepipe.errors import LorepipeError
from lorepipe.server.visit import Visit

Json = dict[str, Any]

Path = Annotated[
    str,
    Meta(
        max_length=4096,
        description="A file or folder, from the repository's root or absolute; . is everything.",
    ),
]
Part = Annotated[
    str,
    Meta(
        max_length=4096,
        description="A file or folder, from the repository's root or absolute; . is everything."
        " FILE#name, FILE:LINE or FILE:FIRST-LAST narrows it to a function or class.",
    ),
]


class Arguments(Struct, forbid_unknown_fields=True, kw_only=True):
    """A misspelt `path` must be an error, or it would ask about the whole repository."""


Given = TypeVar("Given", bound=Arguments)


class Operation(NamedTuple, Generic[Given]):
    name: str
    title: str
    description: str
    arguments: type[Given]
    answer: Callable[[Visit, Given], Json]
    only_reads: bool = True

    @property
    def schema(self) -> Json:
        """Flat, since some hosts cannot follow a `$ref`."""
        _, components = msgspec.json.schema_components([self.arguments])
        schema: Json = components[self.arguments.__name__]
        required, fields = schema["required"], schema["properties"]
        return {
            "type": "object",
            "properties": {name: fields[name] for name in (*required, *fields)},
            "required": required,
            "additionalProperties": False,
        }

    def read(self, given: Mapping[str, Any]) -> Given:
        try:
            return msgspec.convert(given, self.arguments)
        except msgspec.ValidationError as error:
            raise LorepipeError(f"{self.name} takes {self._signature()}: {error}") from None

    def _signature(self) -> str:
        schema = self.schema
        words = []
        for name, field in schema["properties"].items():
            kind = " | ".join(field.get("enum") or [field["type"]])
            words.append(f"{name} ({kind}{'' if name in schema['required'] else ', optional'})")
        return ", ".join(words) or "no arguments"
