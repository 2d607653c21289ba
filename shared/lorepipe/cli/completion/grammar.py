"""What may be typed after a command, as its parser has it."""

import argparse
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from lorepipe.protocol.vocabulary import KEYS

Kind = Literal["choices", "files", "folders", "revisions", "remotes", "commands", "nothing"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("FILE", "PATH"), "files"),
    **dict.fromkeys(("REV", "REVISION", "RANGE", "A..B", "BASE..HEAD"), "revisions"),
    **dict.fromkeys(("BRANCH", "OLD", "ID|COMMIT"), "revisions"),
    **dict.fromkeys(("CMD", "COMMAND"), "commands"),
    "DIR": "folders",
    "REMOTE": "remotes",
}


class Value(Struct, frozen=True):
    name: str
    kind: Kind
    choices: tuple[str, ...] = ()


class Flag(Struct, frozen=True):
    names: tuple[str, ...]
    about: str
    values: tuple[Value, ...]


class Command(Struct):
    """It has verbs or operands, never both."""

    about: str = ""
    flags: list[Flag] = field(default_factory=list)
    operands: list[Value] = field(default_factory=list)
    rest: Value | None = None
    """What every operand after those is."""
    verbs: dict[str, "Command"] = field(default_factory=dict)


def read(parser: argparse.ArgumentParser, about: str = "") -> Command:
    """argparse has no public way to list a parser's arguments."""
    command = Command(about)
    for action in parser._actions:
        if action.help == argparse.SUPPRESS:
            continue
        if isinstance(action, argparse._SubParsersAction):
            for verb in action._choices_actions:
                command.verbs[verb.dest] = read(action.choices[verb.dest], verb.help or "")
        elif action.option_strings:
            count = action.nargs if isinstance(action.nargs, int) else 1
            names = tuple(action.option_strings)
            command.flags.append(Flag(names, _about(action), (_value(action),) * count))
        elif action.nargs in ("*", "+"):
            command.rest = _value(action)
        else:
            command.operands.append(_value(action))
    return command


def places(commands: dict[str, Command], before: str = "") -> Iterator[tuple[str, Command]]:
    """Every command and verb, with the words that lead to it: `commitlore journal add`."""
    for name, command in commands.items():
        yield before + name, command
        yield from places(command.verbs, f"{before}{name} ")


def _value(action: argparse.Action) -> Value:
    metavar = action.metavar or action.dest.upper()
    name = metavar if isinstance(metavar, str) else metavar[0]
    if choices := action.choices or (KEYS if name == "KEY" else ()):
        return Value(name, "choices", tuple(choices))
    return Value(name, _KINDS.get(name, "nothing"))


def _about(action: argparse.Action) -> str:
    return (action.help or "").partition(" (default")[0].replace("%%", "%")
