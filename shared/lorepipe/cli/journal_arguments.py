"""The journal's verbs and their flags, which are CortexLog's and a few more."""

import argparse
from collections.abc import Callable

from lorepipe.cli.files import text_argument
from lorepipe.cli.numbers import count
from lorepipe.cli.tool import Parser
from lorepipe.journal.rows import KINDS, OUTCOMES

_DB_HELP = "the journal (default: .cortexlog.jsonl here if it exists, else at the root)"


class _Form(argparse.Action):
    """`--format` asks for a document in place of the stream, wherever `--json` stands."""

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
        _common(verb)


def _common(parser: Parser) -> None:
    """The same options as before the verb, whose values stand unless given again."""
    add = parser.add_argument_group(
        "common options", argument_default=argparse.SUPPRESS
    ).add_argument
    add("--db", metavar="FILE", help=_DB_HELP)
    add("-C", dest="then_chdir", action="append", default=[], metavar="DIR", help="run in DIR")
    add("--json", dest="as_text", action=_Form, nargs=0, help="print JSON Lines")
    add("--text", dest="as_text", action="store_const", const=True, help="print text")


def _text(parser: Parser, flag: str, about: str, *, required: bool = False) -> None:
    parser.add_argument(
        flag, type=text_argument, default="", required=required, metavar="TEXT", help=about
    )


def _items(parser: Parser, flag: str, about: str) -> None:
    parser.add_argument(flag, type=_split, action="extend", default=[], metavar="A,B", help=about)


def _split(value: str) -> list[str]:
    return text_argument(value).split(",")


def _day(value: str) -> str:
    from lorepipe.protocol.times import end_of_day

    if end_of_day(value) is None:
        raise argparse.ArgumentTypeError(f"{value} is not a date written as YYYY-MM-DD")
    return value


def _remarks(parser: Parser) -> None:
    _items(parser, "--tags", "tags, kept in lower case")
    _text(parser, "--note", "anything else worth knowing")


def _kind(parser: Parser) -> None:
    parser.add_argument("--kind", type=str.lower, choices=KINDS, help="only entries of this kind")


def _format(parser: Parser) -> None:
    about = "print one document instead of the stream"
    parser.add_argument("--format", action=_Form, choices=("prompt", "json"), help=about)


def _add(parser: Parser) -> None:
    parser.add_argument("note", type=text_argument, metavar="NOTE")
    _items(parser, "--tags", "tags, kept in lower case")


def _checkpoint(parser: Parser) -> None:
    _text(parser, "--goal", "what the work is for", required=True)
    _text(parser, "--decision", "what was last decided", required=True)
    parser.add_argument(
        "--next",
        type=text_argument,
        action="extend",
        nargs="+",
        required=True,
        metavar="TASK",
        help="open a task; its commas are kept",
    )
    _items(parser, "--files", "the files at hand")
    _remarks(parser)


def _trace(parser: Parser) -> None:
    _text(parser, "--claim", "what is said to hold", required=True)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--outcome", type=str.lower, choices=OUTCOMES, help="how the claim stands")
    add("--run", action="store_true", help="run COMMAND for the outcome; exits 0 even if it fails")
    _items(parser, "--evidence", "what shows it")
    _items(parser, "--depends-on", "ids or uids of the traces that it rests on")
    _text(parser, "--id", "its id (default: the next t<N>)")
    _remarks(parser)
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="for --run, after --")


def _resolve(parser: Parser) -> None:
    parser.add_argument("task", type=text_argument, metavar="TASK", help="in any letter case")
    _remarks(parser)


def _list(parser: Parser) -> None:
    parser.add_argument("--day", type=_day, metavar="YYYY-MM-DD", help="only this day, in UTC")
    _kind(parser)


def _search(parser: Parser) -> None:
    parser.add_argument("query", type=text_argument, metavar="QUERY", help="in any letter case")
    _kind(parser)


def _handoff(parser: Parser) -> None:
    add = parser.add_argument
    add("--limit", type=count, default=20, metavar="N", help="recent entries (default: 20)")
    add("--budget", type=count, metavar="TOKENS", help="the most text to print")
    add("--verified", action="store_true", help="include the verification's report")
    _format(parser)


_VERBS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "add": ("add a note", _add),
    "checkpoint": ("note the goal, the decision and what is next", _checkpoint),
    "trace": ("note a claim, and how it was checked", _trace),
    "resolve": ("close an open task", _resolve),
    "list": ("list the entries", _list),
    "search": ("list the entries that hold a text", _search),
    "stats": ("count the entries by day, kind and tag", lambda _: None),
    "verify": ("find claims that contradict or rest on nothing", _format),
    "handoff": ("brief whoever works next", _handoff),
}
