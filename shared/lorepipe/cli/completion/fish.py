"""fish: a `complete` for each flag and operand, on the condition that the line has reached it."""

from collections.abc import Iterator

from lorepipe.cli.completion.grammar import Command, Kind, Value, places

_OFFERS: dict[Kind, str] = {
    "files": "-F",
    "folders": "-f -a '(__fish_complete_directories)'",
    "revisions": "-f -a '(__lorepipe_revisions)'",
    "remotes": "-f -a '(git remote 2>/dev/null)'",
    "commands": "-f -a '(__fish_complete_command)'",
    "nothing": "-f",
}


def lines(programs: dict[str, Command]) -> Iterator[str]:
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
        value = f" -r {_offer(flag.values[0])}" if flag.values else ""
        yield "", f"{' '.join(names)}{value} -d {_quoted(flag.about)}"
        if len(flag.values) > 1:  # fish knows of a flag's first value only.
            yield "-lt 0", _offer(flag.values[-1])
    for name, verb in command.verbs.items():
        yield "-eq 0", f"-a {name} -d {_quoted(verb.about)}"
    for index, operand in enumerate(command.operands):
        yield f"-eq {index}", _offer(operand)
    if command.rest:
        yield f"-ge {len(command.operands)}", _offer(command.rest)


def _offer(value: Value) -> str:
    return f"-f -a {_quoted(' '.join(value.choices))}" if value.choices else _OFFERS[value.kind]


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
