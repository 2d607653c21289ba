"""Completion scripts for shells, written from argparse's parsers, so that Tab starts no Python.

bash: a table, which a fixed function looks words up in.

fish: a `complete` for each flag and operand, on the condition that the line has reached it.

What may be typed after a command, as its parser has it.

zsh: a call of `_arguments` for each command and verb.
"""

import argparse
import re
import shlex
from collections.abc import Iterator
from shlex import quote
from typing import Literal

from msgspec import Struct, field

from lorepipe.protocol.keys import KEYS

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


def write_bash(programs: dict[str, Command]) -> Iterator[str]:
    yield "_lorepipe_table() {"
    yield '  case "$1" in'
    for place, command in places(programs):
        for key, answer in _rows(command):
            pattern = (
                shlex.quote(f"{place} #") + "*" if key == "*" else shlex.quote(f"{place} {key}")
            )
            yield f"    {pattern}) found=({shlex.join(answer)}) ;;"
    yield "    *) found=() ;;"
    yield "  esac"
    yield "}"
    yield f"complete -o default -F _lorepipe {' '.join(programs)}"


def _rows(command: Command) -> Iterator[tuple[str, list[str]]]:
    yield "flags", ["choices", *(name for flag in command.flags for name in flag.names)]
    for flag in command.flags:
        for name in flag.names if flag.values else ():
            yield name, [str(len(flag.values)), *_bash_offer(flag.values[0])]
    if command.verbs:
        yield "#0", ["verbs", *command.verbs]
    for index, operand in enumerate(command.operands):
        yield f"#{index}", _bash_offer(operand)
    if command.rest:
        yield "*", _bash_offer(command.rest)


def _bash_offer(value: Value) -> list[str]:
    return [value.kind, *value.choices]


_OFFERS: dict[Kind, str] = {
    "files": "-F",
    "folders": "-f -a '(__fish_complete_directories)'",
    "revisions": "-f -a '(__lorepipe_revisions)'",
    "remotes": "-f -a '(git remote 2>/dev/null)'",
    "commands": "-f -a '(__fish_complete_command)'",
    "nothing": "-f",
}


def write_fish(programs: dict[str, Command]) -> Iterator[str]:
    everywhere = dict(places(programs))
    yield "set -g __lorepipe_places " + " ".join(map(_quoted, everywhere))
    # A flag stands here once for each value that it takes.
    yield "set -g __lorepipe_values " + " ".join(
        _quoted(f"{place} {name}")
        for place, command in everywhere.items()
        for flag in command.flags
        for name in flag.names * len(flag.values)
    )
    for program in programs:
        yield f"complete -c {program} -e"
        yield f"complete -c {program} -f"
    for place, command in everywhere.items():
        for position, offer in _offers(command):
            condition = f'__lorepipe_at "{place}" {position}'.rstrip()
            yield f"complete -c {place.split()[0]} -n {_quoted(condition)} {offer}"


def _offers(command: Command) -> Iterator[tuple[str, str]]:
    for flag in command.flags:
        names = (f"-l {n[2:]}" if n.startswith("--") else f"-s {n[1:]}" for n in flag.names)
        value = f" -r {_fish_offer(flag.values[0])}" if flag.values else ""
        yield "", f"{' '.join(names)}{value} -d {_quoted(flag.about)}"
        if len(flag.values) > 1:  # fish knows of a flag's first value only.
            yield "-lt 0", _fish_offer(flag.values[-1])
    for name, verb in command.verbs.items():
        yield "-eq 0", f"-a {name} -d {_quoted(verb.about)}"
    for index, operand in enumerate(command.operands):
        yield f"-eq {index}", _fish_offer(operand)
    if command.rest:
        yield f"-ge {len(command.operands)}", _fish_offer(command.rest)


def _fish_offer(value: Value) -> str:
    return f"-f -a {_quoted(' '.join(value.choices))}" if value.choices else _OFFERS[value.kind]


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


_ACTIONS: dict[Kind, str] = {
    "files": "_files",
    "folders": "_files -/",
    "revisions": "_lorepipe_revisions",
    "remotes": "_lorepipe_remotes",
    "commands": "_command_names -e",
    "nothing": " ",
}


def write_zsh(programs: dict[str, Command]) -> Iterator[str]:
    yield "_lorepipe_at() {"
    yield "  local place=$1 curcontext=$curcontext state state_descr line"
    yield "  local -A opt_args"
    yield "  case $place in"
    for place, command in places(programs):
        specs = " \\\n      ".join(map(quote, _specs(command)))
        yield f"    {quote(place)}) _arguments -C -S \\\n      {specs} && return ;;"
    yield "  esac"
    yield '  [[ $state == verb ]] && _lorepipe_at "$place $words[1]"'
    yield "}"
    yield f"compdef _lorepipe {' '.join(programs)}"


def _specs(command: Command) -> Iterator[str]:
    for flag in command.flags:
        values = "".join(map(_zsh_value, flag.values))
        for name in flag.names:
            yield f"*{name}[{_escaped(flag.about)}]{values}"
            if values and name.startswith("--"):
                # Understood but not offered: the shell would leave a ~ after = unexpanded.
                yield f"!*{name}=-{values}"
    if command.verbs:
        verbs = (f"{name}\\:{quote(verb.about)}" for name, verb in command.verbs.items())
        yield f"(-):verb:(({' '.join(verbs)}))"
        yield "(-)*::argument:->verb"
    yield from map(_zsh_value, command.operands)
    if command.rest:
        yield "*" + _zsh_value(command.rest)


def _zsh_value(value: Value) -> str:
    action = f"({' '.join(value.choices)})" if value.choices else _ACTIONS[value.kind]
    return f":{_escaped(value.name)}:{action}"


def _escaped(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)
