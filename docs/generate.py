"""Write `reference/flags.md` from the tools' parsers and `lorepipe.wire`, or the file given."""

import sys
from collections import Counter
from pathlib import Path

from lorepipe import wire
from lorepipe.cli.completion import walk_commands
from lorepipe_tools.completion import programs
from lorepipe_tools.verbs import VERBS

PAGE = Path(__file__).parent / "reference" / "flags.md"
SHARED_BY = 2  # A flag that this many commands have is explained once.
MOST_CHOICES = 5
COLUMN = 24
INTRODUCTION = """\
# Flags and line types

`docs/generate.py` writes this page from the code. `commitlore help --all` says what each verb \
does, and `commitlore help VERB` adds an example and the exit codes. A verb with a `cl-` name is \
also that executable."""


def spell(flag):
    """Return a flag as it is typed, such as `--format html|sarif` or `--[no-]mine`."""
    names = flag.names
    if names[1:] == (f"--no-{names[0][2:]}",):
        names = [f"--[no-]{names[0][2:]}"]
    return " ".join(["/".join(names), *map(spell_value, flag.values)])


def spell_value(value):
    """Return a value's name, or its choices if they are few and its help does not list them."""
    is_listed = 0 < len(value.choices) <= MOST_CHOICES and value.choices[0] not in value.help
    return "|".join(value.choices) if is_listed else value.name


def lay_out(name, about=""):
    """Return a row of an indented block, in two columns."""
    return f"    {name:{COLUMN}}  {about}".rstrip()


def list_tools(executables):
    """Yield each tool's verb, usage and other verbs, in the order of `commitlore help --all`."""
    usages = executables["commitlore"].verbs
    for module in dict.fromkeys(verb.module for verb in VERBS.values()):
        own = [name for name, verb in VERBS.items() if verb.module == module]
        if main := next((name for name in own if not VERBS[name].arguments), None):
            yield main, usages[main], [name for name in own if name != main]
        else:
            yield from ((name, usages[name], []) for name in own)


def describe(usage, shared, inherited, indent=""):
    """Yield a row for each operand and flag, and one that names the shared flags."""
    for operand in [*usage.operands, *filter(None, [usage.rest])]:
        name = spell_value(operand) + ("..." if operand is usage.rest else "")
        yield lay_out(indent + name, operand.help)
    flags = [flag for flag in usage.flags if spell(flag) not in inherited]
    yield from (lay_out(indent + spell(flag), flag.help) for flag in flags if flag not in shared)
    if names := [spell(flag).split()[0] for flag in flags if flag in shared]:
        yield lay_out(f"{indent}+ {' '.join(names)}")


def write_flags():
    executables = programs()
    tools = list(list_tools(executables))
    places = dict(walk_commands({name: usage for name, usage, _ in tools}))
    counts = Counter(flag for usage in places.values() for flag in usage.flags)
    common = [flag for flag, count in counts.items() if count > len(tools) * 2 / 3]
    shared = [flag for flag, count in counts.items() if count >= SHARED_BY and flag not in common]
    yield "## Flags of every tool"
    yield "\n".join(lay_out(spell(flag), flag.help) for flag in common)
    yield "## Shared flags"
    yield "Below, a tool names those that it takes after a `+`."
    yield "\n".join(lay_out(spell(flag), flag.help) for flag in shared)
    yield "## Tools"
    everywhere = set(map(spell, common))
    for name, usage, others in tools:
        yield f"### {name}" + (f" (`cl-{name}`)" if f"cl-{name}" in executables else "")
        if others:
            yield "Further verbs: " + ", ".join(f"`{other}`" for other in others) + "."
        rows = list(describe(usage, shared, everywhere))
        for verb, part in usage.verbs.items():
            rows.append(lay_out(verb, part.about))
            inherited = everywhere | set(map(spell, usage.flags))
            rows += describe(part, shared, inherited, indent="  ")
        yield "\n".join(rows) or "It has no flags of its own."


def write_line_types():
    yield "## Line types"
    yield "[Their JSON Schemas](../../schemas) have every field."
    rows = []
    for kind in wire.LINE_TYPES:
        tag, sentence = kind.__struct_config__.tag, " ".join(kind.__doc__.split()).split(". ")[0]
        rows.append(lay_out(tag, sentence.removesuffix(".")))
    yield "\n".join(rows)


def main():
    page = Path(sys.argv[1]) if sys.argv[1:] else PAGE
    blocks = filter(None, [INTRODUCTION, *write_flags(), *write_line_types()])
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
