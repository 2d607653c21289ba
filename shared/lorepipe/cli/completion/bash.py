"""bash: a table, which a fixed function looks words up in."""

import shlex
from collections.abc import Iterator

from lorepipe.cli.completion.grammar import Command, Value, places


def lines(programs: dict[str, Command]) -> Iterator[str]:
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
            yield name, [str(len(flag.values)), *_offer(flag.values[0])]
    if command.verbs:
        yield "#0", ["verbs", *command.verbs]
    for index, operand in enumerate(command.operands):
        yield f"#{index}", _offer(operand)
    if command.rest:
        yield "*", _offer(command.rest)


def _offer(value: Value) -> list[str]:
    return [value.kind, *value.choices]
