"""`commitlore`, which runs the tool that a verb names."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from msgspec.structs import replace

from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe_tools.verbs import GROUPS, VERBS

# Words that people try, which no spelling brings near the verb that they want.
_MEANT = {
    **dict.fromkeys(("install", "setup"), "init"),
    **dict.fromkeys(("uninstall", "remove"), "init --remove"),
    **dict.fromkeys(("why", "blame"), "context"),
    **dict.fromkeys(("push", "pull", "fetch"), "sync"),
    "check": "guard",
    "lint": "validate",
    "squash": "squash-preserve",
}


def main(argv: Sequence[str] | None = None) -> int:
    options, words = _split_at_verb(list(sys.argv[1:] if argv is None else argv))
    if words[:1] == ["help"]:
        words = [words[1], "--help"] if words[1:2] not in ([], ["help"]) else ["--help"]
    name, *rest = words or ["--help"]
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


def _build_fallback() -> Tool:
    """Build the tool that answers when no verb does, with help, the version or an error."""
    width = max(map(len, VERBS))
    rows = ["Keep a repository's decisions in git, in front of whoever edits next."]
    for title, verbs in GROUPS.items():
        rows += ["", f"{title}:"]
        rows += [f"  {name:{width}}  {verb.summary}" for name, verb in verbs.items()]
    rows += ["", "`commitlore help VERB` explains one."]
    return Tool(
        name="commitlore",
        about="\n".join(rows),
        example="commitlore ruled-out src/auth",
        finding="a finding, from a verb that checks something",
        add_arguments=_add_arguments,
        run=_refuse,
    )


def _add_arguments(parser: Parser) -> None:
    parser.usage = "commitlore [-C DIR] [--json] VERB [ARGUMENT ...]"
    parser.add_argument("verb", nargs="?", metavar="VERB", help=argparse.SUPPRESS)


def _refuse(args: argparse.Namespace, out: Output) -> None:
    from difflib import get_close_matches

    typed = args.verb or ""
    near = [_MEANT[typed]] if typed in _MEANT else get_close_matches(typed, [*VERBS, "help"], n=1)
    advice = f"did you mean '{near[0]}'?" if near else "`commitlore help` lists them"
    raise LorepipeError(f"'{typed}' is not a verb; {advice}")
