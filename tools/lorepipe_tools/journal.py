"""Keep the work journal: goals, open tasks, and which claims were checked."""

import argparse
import os
from argparse import Namespace
from collections.abc import Callable

import msgspec

from lorepipe import wire
from lorepipe.cli.input import parse_text
from lorepipe.cli.tool import FINDING, Output, Parser, Tool, parse_count
from lorepipe.errors import LorepipeError
from lorepipe.journal.file import KINDS, OUTCOMES, Journal, Row

_DB_HELP = "the journal (default: .cortexlog.jsonl here if it exists, else at the root)"
_RECORD_OPTIONS = {
    "limit": "--limit TEXT",
    "ruled-out": '--ruled-out "WHAT | WHY"',
    "warn": "--warn TEXT",
    "x-forbid": '--forbid "GLOB | TEXT"',
}


class _Form(argparse.Action):
    """Makes `--format` choose a document in place of the stream, wherever `--json` is given."""

    def __call__(
        self, _: object, namespace: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if flag == "--format":
            namespace.format = value
        namespace.as_text = bool(getattr(namespace, "format", None))


def add_verbs(parser: Parser) -> None:
    parser.add_argument("--db", metavar="FILE", help=_DB_HELP)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB", prog=parser.prog)
    for name, (summary, add_arguments) in _VERBS.items():
        verb = verbs.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog=(parser.epilog or "").rpartition("\n\n")[2],
            formatter_class=parser.formatter_class,
            allow_abbrev=False,
        )
        if parser.prog == f"commitlore {name}":
            verb.prog = parser.prog
        add_arguments(verb)
        _add_common(verb)


def _add_common(parser: Parser) -> None:
    """Accept after the verb the options that may also come before it."""
    add = parser.add_argument_group(
        "common options", argument_default=argparse.SUPPRESS
    ).add_argument
    add("--db", metavar="FILE", help=_DB_HELP)
    add("-C", dest="then_chdir", action="append", default=[], metavar="DIR", help="run in DIR")
    add("--json", dest="as_text", action=_Form, nargs=0, help="print JSON Lines")
    add("--text", dest="as_text", action="store_const", const=True, help="print text")


def _add_text(parser: Parser, flag: str, about: str, *, required: bool = False) -> None:
    parser.add_argument(
        flag, type=parse_text, default="", required=required, metavar="TEXT", help=about
    )


def _add_items(parser: Parser, flag: str, about: str) -> None:
    parser.add_argument(flag, type=_split, action="extend", default=[], metavar="A,B", help=about)


def _split(value: str) -> list[str]:
    from lorepipe.protocol.secrets import strip_private

    return strip_private(parse_text(value)).split(",")


def _day(value: str) -> str:
    from lorepipe.protocol.values import end_of_day

    if end_of_day(value) is None:
        raise argparse.ArgumentTypeError(f"{value} is not a date written as YYYY-MM-DD")
    return value


def _add_remarks(parser: Parser) -> None:
    _add_items(parser, "--tags", "tags, kept in lower case")
    _add_text(parser, "--note", "anything else worth knowing")


def _add_kind(parser: Parser) -> None:
    parser.add_argument("--kind", type=str.lower, choices=KINDS, help="only entries of this kind")


def _add_format(parser: Parser) -> None:
    about = "print one document instead of the stream"
    parser.add_argument("--format", action=_Form, choices=("prompt", "json"), help=about)


def _add_note_arguments(parser: Parser) -> None:
    parser.add_argument("note", type=parse_text, metavar="NOTE")
    _add_items(parser, "--tags", "tags, kept in lower case")


def _add_checkpoint_arguments(parser: Parser) -> None:
    _add_text(parser, "--goal", "what the work is for", required=True)
    _add_text(parser, "--decision", "what was last decided", required=True)
    parser.add_argument(
        "--next",
        type=parse_text,
        action="extend",
        nargs="+",
        required=True,
        metavar="TASK",
        help="open a task; its commas are kept",
    )
    _add_items(parser, "--files", "the files being worked on")
    _add_remarks(parser)


def _add_trace_arguments(parser: Parser) -> None:
    _add_text(parser, "--claim", "what is said to hold", required=True)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--outcome", type=str.lower, choices=OUTCOMES, help="the result of checking the claim")
    add("--run", action="store_true", help="run COMMAND for the outcome; exits 0 even if it fails")
    _add_items(parser, "--evidence", "what shows it")
    _add_items(parser, "--depends-on", "ids or uids of the traces that it rests on")
    _add_text(parser, "--id", "its id (default: the next t<N>)")
    _add_remarks(parser)
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="for --run, after --")


def _add_resolve_arguments(parser: Parser) -> None:
    parser.add_argument("task", type=parse_text, metavar="TASK", help="in any letter case")
    _add_remarks(parser)


def _add_list_arguments(parser: Parser) -> None:
    parser.add_argument("--day", type=_day, metavar="YYYY-MM-DD", help="only this day, in UTC")
    _add_kind(parser)


def _add_search_arguments(parser: Parser) -> None:
    parser.add_argument("query", type=parse_text, metavar="QUERY", help="in any letter case")
    _add_kind(parser)


def _add_handoff_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--limit", type=parse_count, default=20, metavar="N", help="recent entries (default: 20)")
    add("--budget", type=parse_count, metavar="TOKENS", help="the most text to print")
    add("--verified", action="store_true", help="include the verification's report")
    _add_format(parser)


_VERBS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "add": ("add a note", _add_note_arguments),
    "checkpoint": ("note the goal, the decision and what is next", _add_checkpoint_arguments),
    "trace": ("note a claim, and how it was checked", _add_trace_arguments),
    "resolve": ("close an open task", _add_resolve_arguments),
    "list": ("list the entries", _add_list_arguments),
    "search": ("list the entries that hold a text", _add_search_arguments),
    "stats": ("count the entries by day, kind and tag", lambda _: None),
    "verify": ("find claims that contradict or rest on nothing", _add_format),
    "handoff": ("brief whoever works next", _add_handoff_arguments),
}


def run(args: Namespace, out: Output) -> None:
    for directory in filter(None, args.then_chdir):
        os.chdir(directory)
    if args.db == "":
        raise LorepipeError("--db is empty; name the journal's file")
    journal = Journal.find(".", args.db)
    readers = {"list": _list, "search": _list, "stats": _stats}
    (readers | {"verify": _verify, "handoff": _handoff}).get(args.verb, _write)(journal, args, out)


def _write(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal import write
    from lorepipe.journal.entries import entries, screen_row

    shared = {"note": args.note, "tags": args.tags, "tell": out.write}
    if args.verb == "add":
        row = write.add(journal, **shared)
        _point_to_record(row.note, out)
    elif args.verb == "resolve":
        row = write.resolve(journal, args.task, **shared)
    elif args.verb == "checkpoint":
        row = write.checkpoint(
            journal,
            goal=args.goal,
            decision=args.decision,
            next_actions=args.next,
            files=args.files,
            **shared,
        )
    elif args.run != bool(args.command):
        raise LorepipeError("--run and a command go together, as in --run -- make test")
    else:
        row = write.trace(
            journal,
            claim=args.claim,
            outcome=args.outcome or "",
            command=args.command,
            evidence=args.evidence,
            depends_on=args.depends_on,
            trace_id=args.id,
            **shared,
        )
    out.write_all(entries([row]))
    if screen_row(row) != row:
        detail = "the entry is stored, but what reads as an order to an agent is not shown"
        out.write(wire.Notice("withheld", detail))


def _point_to_record(note: str, out: Output) -> None:
    """Say how to record a decision, if the note reads like one."""
    key, colon, _ = note.partition(":")
    if colon and (option := _RECORD_OPTIONS.get(key.strip().lower())):
        detail = "this went to the work journal, and guards nothing; to record a decision:"
        out.write(wire.Notice("not-a-record", f"{detail} commitlore record {option}"))


def _read(journal: Journal, out: Output) -> list[Row]:
    rows, gaps = journal.read()
    out.write_all(gaps)
    _note_absence(journal, out)
    return rows


def _note_absence(journal: Journal, out: Output) -> None:
    if not os.path.exists(journal.path):
        out.write(wire.Notice("no-journal", f"there is no journal at {journal.path}"))


def _list(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal.entries import entries, select

    rows = _read(journal, out)
    day, query = vars(args).get("day") or "", vars(args).get("query", "")
    chosen = select(rows, day=day, kind=args.kind or "", query=query)
    if rows and not chosen:
        out.write(wire.Notice("no-match", f"no entry matches, of {len(rows):,}"))
    out.write_all(entries(chosen))


def _stats(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal.entries import tally

    out.write(tally(_read(journal, out)))


def _verify(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal import verify as report
    from lorepipe.journal.tree_hash import read_work_state
    from lorepipe.journal.verify import verify

    rows, state = _read(journal, out), None
    try:
        state = read_work_state(".", journal.path) if any(row.state for row in rows) else None
    except LorepipeError as error:
        out.write(wire.Gap("no-state", f"cannot tell which claims are stale: {error}"))
    verification = verify(rows, state)
    if not verification.passed:
        out.worsen(FINDING)
    if args.format == "json":
        _print_json(report.format_json(verification), out)
    elif args.format == "prompt":
        out.print(report.format_text(verification))
    else:
        out.write_all(report.format_lines(verification))


def _handoff(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.briefing import DEFAULT_BUDGET
    from lorepipe.journal.handoff import handoff

    budget = args.budget or DEFAULT_BUDGET
    brief = handoff(journal, limit=args.limit, budget=budget, verified=args.verified)
    if args.format == "json":
        _print_json(brief.document(), out)
    else:
        out.write(brief.context)
    out.write_all(brief.gaps)
    _note_absence(journal, out)


def _print_json(document: object, out: Output) -> None:
    out.print(msgspec.json.format(msgspec.json.encode(document)).decode() + "\n")


tool = Tool(
    name="cl-journal",
    about=__doc__,
    example='cl-journal trace --claim "All tests pass" --run -- make test',
    finding="verify found a fault",
    add_arguments=add_verbs,
    run=run,
)
