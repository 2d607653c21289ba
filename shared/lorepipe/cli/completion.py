"""Each command's usage as its argparse parser has it, and completion scripts written from that.

Everything is in the script, so that Tab starts no Python. The scripts for bash, zsh and fish each
follow that shell's fixed prelude in `preludes/`.
"""

import argparse
import re
import shlex
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from lorepipe.protocol.keys import KEYS

Kind = Literal["choices", "files", "folders", "revisions", "remotes", "commands", "nothing"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("FILE", "PATH"), "files"),
    **dict.fromkeys(("REV", "REVISION", "RANGE", "A..B", "BASE..HEAD"), "revisions"),
    **dict.fromkeys(("BRANCH", "OLD", "NEW", "ID|COMMIT"), "revisions"),
    **dict.fromkeys(("CMD", "COMMAND"), "commands"),
    "DIR": "folders",
    "REMOTE": "remotes",
}


_FISH_OFFERS: dict[Kind, str] = {
    "files": "-F",
    "folders": "-f -a '(__fish_complete_directories)'",
    "revisions": "-f -a '(__lorepipe_revisions)'",
    "remotes": "-f -a '(git remote 2>/dev/null)'",
    "commands": "-f -a '(__fish_complete_command)'",
    "nothing": "-f",
}
_ZSH_ACTIONS: dict[Kind, str] = {
    "files": "_files",
    "folders": "_files -/",
    "revisions": "_lorepipe_revisions",
    "remotes": "_lorepipe_remotes",
    "commands": "_command_names -e",
    "nothing": " ",
}


class Value(Struct, frozen=True):
    """An operand, or the value of a flag."""

    name: str
    kind: Kind
    choices: tuple[str, ...] = ()
    help: str = ""


class Flag(Struct, frozen=True):
    names: tuple[str, ...]
    help: str
    values: tuple[Value, ...] = ()

    @property
    def about(self) -> str:
        """Its help without the default, for a shell's narrow menu."""
        return self.help.partition(" (default")[0]


class Usage(Struct):
    """What may be typed after a command: flags, and either verbs or operands."""

    about: str = ""
    flags: list[Flag] = field(default_factory=list)
    operands: list[Value] = field(default_factory=list)
    rest: Value | None = None
    """What every operand after those is."""
    verbs: dict[str, "Usage"] = field(default_factory=dict)


def read_usage(parser: argparse.ArgumentParser, about: str = "") -> Usage:
    """Read a command's usage from its parser."""
    command = Usage(about)
    # argparse has no public way to list a parser's arguments.
    for action in parser._actions:
        if action.help == argparse.SUPPRESS:
            continue
        if isinstance(action, argparse._SubParsersAction):
            for verb in action._choices_actions:
                command.verbs[verb.dest] = read_usage(action.choices[verb.dest], verb.help or "")
        elif action.option_strings:
            count = action.nargs if isinstance(action.nargs, int) else 1
            values = tuple(_read_value(action, index) for index in range(count))
            command.flags.append(Flag(tuple(action.option_strings), _read_help(action), values))
        elif action.nargs in ("*", "+"):
            command.rest = _read_value(action)
        else:
            command.operands.append(_read_value(action))
    return command


def walk_commands(commands: dict[str, Usage], before: str = "") -> Iterator[tuple[str, Usage]]:
    """Yield every command and verb, with the words that lead to it: `commitlore journal add`."""
    for name, command in commands.items():
        yield before + name, command
        yield from walk_commands(command.verbs, f"{before}{name} ")


def _read_value(action: argparse.Action, index: int = 0) -> Value:
    metavar = action.metavar or action.dest.upper()
    name = metavar if isinstance(metavar, str) else metavar[index]
    if choices := action.choices or (KEYS if name == "KEY" else ()):
        return Value(name, "choices", tuple(choices), _read_help(action))
    return Value(name, _KINDS.get(name, "nothing"), help=_read_help(action))


def _read_help(action: argparse.Action) -> str:
    return (action.help or "") % vars(action)


def write_bash(programs: dict[str, Usage]) -> Iterator[str]:
    """Yield a bash script: a table, in which the prelude looks words up."""
    yield "_lorepipe_table() {"
    yield '  case "$1" in'
    for place, command in walk_commands(programs):
        for key, answer in _bash_rows(command):
            pattern = (
                shlex.quote(f"{place} #") + "*" if key == "*" else shlex.quote(f"{place} {key}")
            )
            yield f"    {pattern}) found=({shlex.join(answer)}) ;;"
    yield "    *) found=() ;;"
    yield "  esac"
    yield "}"
    yield f"complete -o default -F _lorepipe {' '.join(programs)}"


def _bash_rows(command: Usage) -> Iterator[tuple[str, list[str]]]:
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


def write_fish(programs: dict[str, Usage]) -> Iterator[str]:
    """Yield a fish script: a conditional `complete` for each flag and operand."""
    everywhere = dict(walk_commands(programs))
    yield "set -g __lorepipe_places " + " ".join(map(_quote_for_fish, everywhere))
    # A flag is listed once for each value that it takes.
    yield "set -g __lorepipe_values " + " ".join(
        _quote_for_fish(f"{place} {name}")
        for place, command in everywhere.items()
        for flag in command.flags
        for name in flag.names * len(flag.values)
    )
    for program in programs:
        yield f"complete -c {program} -e"
        yield f"complete -c {program} -f"
    for place, command in everywhere.items():
        for position, offer in _fish_rules(command):
            condition = f'__lorepipe_at "{place}" {position}'.rstrip()
            yield f"complete -c {place.split()[0]} -n {_quote_for_fish(condition)} {offer}"


def _fish_rules(command: Usage) -> Iterator[tuple[str, str]]:
    for flag in command.flags:
        names = (f"-l {n[2:]}" if n.startswith("--") else f"-s {n[1:]}" for n in flag.names)
        value = f" -r {_fish_offer(flag.values[0])}" if flag.values else ""
        yield "", f"{' '.join(names)}{value} -d {_quote_for_fish(flag.about)}"
        if len(flag.values) > 1:  # fish knows of a flag's first value only.
            yield "-lt 0", _fish_offer(flag.values[-1])
    for name, verb in command.verbs.items():
        yield "-eq 0", f"-a {name} -d {_quote_for_fish(verb.about)}"
    for index, operand in enumerate(command.operands):
        yield f"-eq {index}", _fish_offer(operand)
    if command.rest:
        yield f"-ge {len(command.operands)}", _fish_offer(command.rest)


def _fish_offer(value: Value) -> str:
    return (
        f"-f -a {_quote_for_fish(' '.join(value.choices))}"
        if value.choices
        else _FISH_OFFERS[value.kind]
    )


def _quote_for_fish(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def write_zsh(programs: dict[str, Usage]) -> Iterator[str]:
    """Yield a zsh script: a call of `_arguments` for each command and verb."""
    yield "_lorepipe_at() {"
    yield "  local place=$1 curcontext=$curcontext state state_descr line"
    yield "  local -A opt_args"
    yield "  case $place in"
    for place, command in walk_commands(programs):
        specs = " \\\n      ".join(map(shlex.quote, _zsh_specs(command)))
        yield f"    {shlex.quote(place)}) _arguments -C -S \\\n      {specs} && return ;;"
    yield "  esac"
    yield '  [[ $state == verb ]] && _lorepipe_at "$place $words[1]"'
    yield "}"
    yield f"compdef _lorepipe {' '.join(programs)}"


def _zsh_specs(command: Usage) -> Iterator[str]:
    for flag in command.flags:
        values = "".join(map(_zsh_value, flag.values))
        for name in flag.names:
            yield f"*{name}[{_escape_for_zsh(flag.about)}]{values}"
            if values and name.startswith("--"):
                # Understood but not offered: the shell would leave a ~ after = unexpanded.
                yield f"!*{name}=-{values}"
    if command.verbs:
        verbs = (f"{name}\\:{shlex.quote(verb.about)}" for name, verb in command.verbs.items())
        yield f"(-):verb:(({' '.join(verbs)}))"
        yield "(-)*::argument:->verb"
    yield from map(_zsh_value, command.operands)
    if command.rest:
        yield "*" + _zsh_value(command.rest)


def _zsh_value(value: Value) -> str:
    action = f"({' '.join(value.choices)})" if value.choices else _ZSH_ACTIONS[value.kind]
    return f":{_escape_for_zsh(value.name)}:{action}"


def _escape_for_zsh(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)
