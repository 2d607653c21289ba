"""`commitlore`, which runs the tool that a verb names."""

import argparse
import importlib
import sys
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe_tools.verbs import DAILY, GROUPS, VERBS

_USAGE = "commitlore [-C DIR] [--json] VERB [ARGUMENT ...]"
_MORE = "`commitlore help VERB` explains one, and `commitlore help --all` lists the rest."
_EVERY_VERB = {"--all", "-a"}
# Words that people try, which no spelling brings near the verb that they want.
_MEANT = {
    **dict.fromkeys(("install", "setup"), "init"),
    **dict.fromkeys(("uninstall", "remove"), "init --remove"),
    **dict.fromkeys(("blame", "explain", "ask"), "why"),
    **dict.fromkeys(("new", "write", "decide"), "record"),
    **dict.fromkeys(("edit", "fix", "update"), "amend"),
    **dict.fromkeys(("delete", "rm", "supersede"), "retire"),
    **dict.fromkeys(("ignore", "waive"), "allow"),
    "restore": "recover",
    **dict.fromkeys(("push", "pull", "fetch"), "sync"),
    "check": "guard",
    "lint": "validate",
    "squash": "squash-preserve",
}


def main(argv: Sequence[str] | None = None) -> int:
    options, words = _split_at_verb(list(sys.argv[1:] if argv is None else argv))
    name, *rest = words or ["help"]
    if name in ("help", "--help", "-h") and not _EVERY_VERB.isdisjoint(rest):
        return _build_help(GROUPS, "`commitlore help VERB` explains one.")([*options, "--text"])
    if name == "help":
        if rest[:1] in ([], ["help"], ["--help"], ["-h"]):
            return _build_help(DAILY, _MORE)([*options, "--text"])
        name, rest = rest[0], ["--help"]
    name = "--version" if name == "version" else name
    if verb := VERBS.get(name):
        tool: Tool = importlib.import_module(f"lorepipe_tools.{verb.module}").tool
        if verb.arguments[:1] == ("--key",):  # Its tool's help would not say what sets it apart.
            about = f"{verb.summary.capitalize()}: `context {' '.join(verb.arguments)}`."
            tool = replace(tool, about=about, example=f"commitlore {name} src/auth")
        return tool([*options, *verb.arguments, *rest], verb=name)
    form = "--json" if "--json" in options + rest else "--text"
    return _build_fallback()([*options, form, name])


def _split_at_verb(argv: list[str]) -> tuple[list[str], list[str]]:
    """Split the arguments into the options that precede the verb, and the rest."""
    at = 0
    while at < len(argv) and argv[at].startswith(("--json", "--text", "-C", "--db")):
        at += 2 if argv[at] in ("-C", "--db") else 1
    return argv[:at], argv[at:]


def _list_verbs(groups: Mapping[str, Collection[str]], last_row: str) -> str:
    width = max(len(name) for names in groups.values() for name in names)
    rows = ["Keep a repository's decisions in git, in front of whoever edits next."]
    for title, names in groups.items():
        rows += ["", f"{title}:", *(f"  {name:{width}}  {VERBS[name].summary}" for name in names)]
    return "\n".join([*rows, "", last_row])


def _build_help(groups: Mapping[str, Collection[str]], last_row: str) -> Tool:
    """Build the tool that lists these verbs."""
    text = f"usage: {_USAGE}\n{_list_verbs(groups, last_row)}\n"
    return replace(_build_fallback(), run=lambda args, out: out.print(text))


def _build_fallback() -> Tool:
    """Build the tool that answers when no verb does, with `--help`, the version or an error."""
    return Tool(
        name="commitlore",
        about=_list_verbs(DAILY, _MORE),
        example="commitlore why src/auth/session.py:42",
        finding="a finding, from a verb that checks something",
        add_arguments=_add_arguments,
        run=_refuse,
    )


def _add_arguments(parser: Parser) -> None:
    parser.usage = _USAGE
    parser.add_argument("verb", nargs="?", metavar="VERB", help=argparse.SUPPRESS)


def _refuse(args: argparse.Namespace, out: Output) -> None:
    from difflib import get_close_matches

    typed = args.verb or ""
    near = [_MEANT[typed]] if typed in _MEANT else get_close_matches(typed, [*VERBS, "help"], n=1)
    advice = f"did you mean '{near[0]}'?" if near else "`commitlore help` lists them"
    raise LorepipeError(f"'{typed}' is not a verb; {advice}")
