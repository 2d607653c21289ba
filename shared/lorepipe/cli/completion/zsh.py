"""zsh: a call of `_arguments` for each command and verb."""

import re
from collections.abc import Iterator
from shlex import quote

from lorepipe.cli.completion.grammar import Command, Kind, Value, places

_ACTIONS: dict[Kind, str] = {
    "files": "_files",
    "folders": "_files -/",
    "revisions": "_lorepipe_revisions",
    "remotes": "_lorepipe_remotes",
    "commands": "_command_names -e",
    "nothing": " ",
}


def lines(programs: dict[str, Command]) -> Iterator[str]:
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
        values = "".join(map(_value, flag.values))
        for name in flag.names:
            yield f"*{name}[{_escaped(flag.about)}]{values}"
            if values and name.startswith("--"):
                # Understood but not offered: the shell would leave a ~ after = unexpanded.
                yield f"!*{name}=-{values}"
    if command.verbs:
        verbs = (f"{name}\\:{quote(verb.about)}" for name, verb in command.verbs.items())
        yield f"(-):verb:(({' '.join(verbs)}))"
        yield "(-)*::argument:->verb"
    yield from map(_value, command.operands)
    if command.rest:
        yield "*" + _value(command.rest)


def _value(value: Value) -> str:
    action = f"({' '.join(value.choices)})" if value.choices else _ACTIONS[value.kind]
    return f":{_escaped(value.name)}:{action}"


def _escaped(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)
