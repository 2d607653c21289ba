"""The front door: a table from verbs to tools."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NamedTuple

from lorepipe.cli.output import Output
from lorepipe.cli.tool import Parser, Tool
from lorepipe.errors import LorepipeError


class Verb(NamedTuple):
    """`module` holds the tool, and is imported only when its verb is typed."""

    module: str
    summary: str
    arguments: tuple[str, ...] = ()


VERBS = {
    "init": Verb("init", "set this repository up, or with --remove undo that"),
    "doctor": Verb("doctor", "prove that the set-up works"),
    "context": Verb("context", "show what is in force for files or folders"),
    "limits": Verb("context", "show only the constraints", ("--key", "Limit")),
    "ruled-out": Verb("context", "show only what was tried and dropped", ("--key", "Ruled-out")),
    "warnings": Verb("context", "show only the warnings", ("--key", "Warn")),
    "search": Verb("search", "find records by what they say"),
    "query": Verb("search", "the same as search"),
    "log": Verb("log", "browse decisions in git log's manner"),
    "show": Verb("show", "show one record with its chain, evidence and fate"),
    "status": Verb("status", "count what is unrecorded, on this branch, and on trunk"),
    "constraints": Verb("constraints", "list the limits beside those in AGENTS.md"),
    "guard": Verb("guard", "check whether a change revives something ruled out"),
    "stale": Verb("stale", "list the records that no longer hold"),
    "gate": Verb("gate", "list what needs a person's approval"),
    "validate": Verb("validate", "check the records of a message, commit or range"),
    "parse": Verb("parse", "read records from `git log` output or a message"),
    "index": Verb("index", "refresh or rebuild the cache"),
    "harvest": Verb("harvest", "draft records from a transcript"),
    "harvest-verify": Verb("harvest_verify", "check drafts against their evidence"),
    "capture": Verb("capture", "stage a checked draft for the next commit"),
    "pending": Verb("pending", "list, accept or drop the captures that wait"),
    "endorse": Verb("endorse", "vouch for a drafted record as your own"),
    "auto": Verb("auto", "show or set whether records are attached unasked"),
    "start": Verb("observe", "start observing agents' conversations", ("start",)),
    "stop": Verb("observe", "stop observing", ("stop",)),
    "commit": Verb("commit", "distil what was observed into a record for HEAD"),
    "backfill": Verb("backfill", "give past commits records, as notes"),
    "squash-preserve": Verb("squash_preserve", "carry records through a squash"),
    "sync": Verb("sync", "fetch, merge and push the notes"),
    "report": Verb("report", "write findings as Markdown, annotations, SARIF or HTML"),
    "ci": Verb("ci", "run the job of a forge's CI"),
    "journal": Verb("journal", "keep the work journal"),
    "add": Verb("journal", "add a note to the journal", ("add",)),
    "checkpoint": Verb("journal", "note the goal, the decision and what is next", ("checkpoint",)),
    "trace": Verb("journal", "note a claim, and how it was checked", ("trace",)),
    "resolve": Verb("journal", "close an open task", ("resolve",)),
    "list": Verb("journal", "list the journal's entries", ("list",)),
    "stats": Verb("journal", "count the journal's entries", ("stats",)),
    "verify": Verb("journal", "find claims that contradict or rest on nothing", ("verify",)),
    "handoff": Verb("journal", "brief whoever works next", ("handoff",)),
    "inject": Verb("inject", "render records as the text that an agent reads"),
    "hooks": Verb("hooks", "install, uninstall or list the git hooks"),
    "hook": Verb("hook", "answer one event of git or an agent host"),
    "mcp": Verb("mcp", "serve MCP on stdio"),
    "demo": Verb("demo", "watch the pipe work on a throwaway repository"),
}


def main(argv: Sequence[str] | None = None) -> int:
    options, words = _split_at_verb(list(sys.argv[1:] if argv is None else argv))
    if words[:1] == ["help"]:
        words = [words[1], "--help"] if words[1:2] not in ([], ["help"]) else ["--help"]
    name, *rest = words or ["--help"]
    if verb := VERBS.get(name):
        tool: Tool = importlib.import_module(f"lorepipe_tools.{verb.module}").tool
        return tool([*options, *verb.arguments, *rest], verb=name)
    form = "--json" if "--json" in options + rest else "--text"
    return _front_door()([*options, form, name])


def _split_at_verb(argv: list[str]) -> tuple[list[str], list[str]]:
    """The options that may come first, the journal's among them, and everything after them."""
    at = 0
    while at < len(argv) and argv[at].startswith(("--json", "--text", "-C", "--db")):
        at += 2 if argv[at] in ("-C", "--db") else 1
    return argv[:at], argv[at:]


def _front_door() -> Tool:
    """What answers when no verb does: help, the version and mistakes."""
    width = max(map(len, VERBS))
    rows = [f"  {name:{width}}  {verb.summary}" for name, verb in VERBS.items()]
    about = "Keep a repository's decisions in git, in front of whoever edits next."
    return Tool(
        name="commitlore",
        about="\n".join([about, "", "verbs:", *rows]),
        example="commitlore ruled-out src/auth",
        finding="a finding, from a verb that checks something",
        add_arguments=_add_arguments,
        run=_refuse,
    )


def _add_arguments(parser: Parser) -> None:
    parser.usage = "commitlore [-C DIR] [--json] VERB [ARGUMENT ...]"
    parser.add_argument("verb", nargs="?", metavar="VERB", help="see `commitlore help VERB`")


def _refuse(args: argparse.Namespace, out: Output) -> None:
    from difflib import get_close_matches

    typed = args.verb or ""
    near = get_close_matches(typed, [*VERBS, "help"], n=1)
    advice = f"did you mean '{near[0]}'?" if near else "`commitlore help` lists them"
    raise LorepipeError(f"'{typed}' is not a verb; {advice}")
