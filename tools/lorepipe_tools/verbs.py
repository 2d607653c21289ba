"""The verbs of `commitlore`, which its help and the shells' completion both list."""

from typing import NamedTuple


class Verb(NamedTuple):
    """A verb: the module of its tool, imported on use, and the arguments that it implies."""

    module: str
    summary: str
    arguments: tuple[str, ...] = ()


GROUPS = {
    "get started": {
        "demo": Verb("demo", "watch the pipe work on a throwaway repository"),
        "init": Verb("init", "set this repository up, or with --remove undo that"),
        "doctor": Verb("doctor", "prove that the set-up works"),
        "completion": Verb("completion", "print the completion script for bash, zsh or fish"),
    },
    "look decisions up": {
        "why": Verb("why", "explain a line, a function or a question from history"),
        "context": Verb("context", "show what is in force for files or folders"),
        "limits": Verb("context", "show only the limits", ("--key", "Limit")),
        "ruled-out": Verb(
            "context", "show only what was tried and dropped", ("--key", "Ruled-out")
        ),
        "warnings": Verb("context", "show only the warnings", ("--key", "Warn")),
        "constraints": Verb("constraints", "list the limits beside those in AGENTS.md"),
        "search": Verb("search", "find records by what they say"),
        "query": Verb("search", "the same as search"),
        "log": Verb("log", "browse decisions in git log's manner"),
        "show": Verb("show", "show one record with its chain, evidence and fate"),
        "status": Verb("status", "count what is unrecorded, on this branch, and on trunk"),
        "stale": Verb("stale", "list the records that no longer hold"),
        "mine": Verb("mine", "list what reverts, manifests and documents imply"),
    },
    "check a change": {
        "guard": Verb("guard", "check whether a change revives something ruled out"),
        "validate": Verb("validate", "check the records of a message, commit or range"),
        "gate": Verb("gate", "list what needs a person's approval"),
        "report": Verb("report", "write findings as Markdown, annotations, SARIF or HTML"),
        "ci": Verb("ci", "run the job of a forge's CI"),
    },
    "write decisions": {
        "record": Verb("record", "write down a limit, a warning or what was ruled out"),
        "amend": Verb("amend", "correct a record"),
        "retire": Verb("retire", "retire a record, or one line of it"),
        "allow": Verb("allow", "make an exception to a record for some files"),
    },
    "capture them from conversations": {
        "harvest": Verb("harvest", "draft records from a transcript"),
        "harvest-verify": Verb("harvest_verify", "check drafts against their evidence"),
        "capture": Verb("capture", "stage a checked draft for the next commit"),
        "pending": Verb("pending", "list, accept or drop the captures that wait"),
        "endorse": Verb("endorse", "vouch for a drafted record as your own"),
        "backfill": Verb("backfill", "give past commits records, as notes"),
        "auto": Verb("auto", "show or set whether records are attached unasked"),
        "start": Verb("observe", "start observing agents' conversations", ("start",)),
        "stop": Verb("observe", "stop observing", ("stop",)),
        "commit": Verb("commit", "commit with the staged records, or distil for HEAD"),
    },
    "keep and share them": {
        "squash-preserve": Verb("squash_preserve", "carry records through a squash"),
        "recover": Verb("recover", "restore records that a rewrite left behind"),
        "sync": Verb("sync", "fetch, merge and push the notes"),
    },
    "hand work over": {
        "checkpoint": Verb(
            "journal", "note the goal, the decision and what is next", ("checkpoint",)
        ),
        "trace": Verb("journal", "note a claim, and how it was checked", ("trace",)),
        "add": Verb("journal", "add a note to the journal", ("add",)),
        "resolve": Verb("journal", "close an open task", ("resolve",)),
        "handoff": Verb("journal", "brief whoever works next", ("handoff",)),
        "verify": Verb("journal", "find claims that contradict or rest on nothing", ("verify",)),
        "list": Verb("journal", "list the journal's entries", ("list",)),
        "stats": Verb("journal", "count the journal's entries", ("stats",)),
        "journal": Verb("journal", "keep the work journal"),
    },
    "plumbing": {
        "parse": Verb("parse", "read records from `git log` output or a message"),
        "inject": Verb("inject", "render records as the text that an agent reads"),
        "index": Verb("index", "refresh or rebuild the cache"),
        "hooks": Verb("hooks", "install, uninstall or list the git hooks"),
        "hook": Verb("hook", "answer one event of git or an agent host"),
        "mcp": Verb("mcp", "serve MCP on stdio"),
    },
}
VERBS = {name: verb for group in GROUPS.values() for name, verb in group.items()}

DAILY = {
    "set up": ("init", "doctor"),
    "ask": ("why", "context", "search"),
    "write": ("record", "amend", "retire"),
    "check": ("guard", "allow"),
}
"""The verbs that `commitlore help` shows without `--all`."""
