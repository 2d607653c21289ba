"""Lists what the installed lorepipe offers to programs, as one string for each thing offered.

It runs under a release and under the current code, so that the two lists can be compared.
"""

import argparse
import contextlib
import inspect
import sys
from importlib.metadata import distribution
from unittest import mock

from lorepipe import wire
from lorepipe_tools.verbs import VERBS
from testing.mcp_client import connect


class _ParserBuilt(BaseException):
    """Stops a tool as it starts to read its arguments."""


def list_commands():
    scripts = {script.name: script.load() for script in distribution("lorepipe").entry_points}
    front_door = scripts.pop("commitlore")
    for name, main in scripts.items():
        yield from _list_arguments(name, _catch_parser(main, name))
    for verb in VERBS:
        parser = _catch_parser(front_door, "commitlore", verb)
        yield from _list_arguments(f"commitlore {verb}", parser)


def list_wire_names():
    for name, value in vars(wire).items():
        if name.startswith("_"):
            continue
        if not inspect.isclass(value):
            yield f"wire.{name}"
        elif value.__module__ == wire.__name__:
            yield from (f"wire.{name}.{member}" for member in dir(value) if member[0] != "_")
            for place, parameter in enumerate(inspect.signature(value).parameters.values()):
                if parameter.kind != parameter.KEYWORD_ONLY:
                    yield f"wire.{name} takes {parameter.name} at {place}"
                if parameter.default is parameter.empty:
                    yield f"wire.{name} requires {parameter.name}"


def list_mcp():
    with connect() as server:
        for tool in server.ask("list_tools").tools:
            yield from list_schema(f"MCP {tool.name}", tool.input_schema)
        for resource in server.ask("list_resources").resources:
            yield f"MCP {resource.uri}"
        for template in server.ask("list_resource_templates").resource_templates:
            yield f"MCP {template.uri_template}"


def list_schema(place, schema):
    """Yields a JSON Schema's fields, with their types, values and which are required."""
    yield place
    if isinstance(kinds := schema.get("type", []), str):
        kinds = [kinds]
    yield from (f"{place} is {kind}" for kind in kinds)
    yield from (f"{place} may be {value}" for value in schema.get("enum", []))
    yield from (f"{place} requires {name}" for name in schema.get("required", []))
    for name, part in (schema.get("properties", {}) | schema.get("$defs", {})).items():
        yield from list_schema(f"{place}.{name}", part)
    for part in schema.get("anyOf", []):
        yield from list_schema(place, part)
    if "items" in schema:
        yield from list_schema(f"{place}[]", schema["items"])


def _catch_parser(main, *words):
    def stop(parser, *_):
        raise _ParserBuilt(parser)

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(sys, "argv", [*words, "--help"]))
        patches.enter_context(mock.patch.object(argparse.ArgumentParser, "parse_known_args", stop))
        try:
            main()
        except _ParserBuilt as built:
            return built.args[0]
    raise AssertionError(f"{words} read no arguments")


def _list_arguments(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for verb, subparser in action.choices.items():
                yield from _list_arguments(f"{command} {verb}", subparser)
            continue
        for flag in action.option_strings or ["ARGUMENT"]:
            yield f"{command} {flag}" + (" VALUE" if action.nargs != 0 else "")
            yield from (f"{command} {flag} {choice}" for choice in action.choices or ())
