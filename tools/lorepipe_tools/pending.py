"""List the captures that wait, show one, or settle it.

Accepting writes a note on the commit that the capture was drafted for. If that
commit is still to be made, the capture is staged for it.
"""

from argparse import Namespace

from lorepipe.capture import suggestions
from lorepipe.capture.pending import find
from lorepipe.cli.input import parse_text
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.wire import Notice

_ALIASES = {"ls": "list", "rm": "drop"}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        choices=["list", "show", "accept", "drop", *_ALIASES],
        default="list",
        metavar="ACTION",
        help="list (the default), show, accept or drop",
    )
    add("id", nargs="?", type=parse_text, metavar="ID", help="a capture's id, or its start")
    add("--commit", metavar="REV", help="for accept: the commit that gets the note")
    add("--all", action="store_true", help="list consumed and empty captures too")


def run(args: Namespace, out: Output) -> None:
    action = _ALIASES.get(args.action, args.action)
    if (action == "list") != (args.id is None):
        raise LorepipeError("show, accept and drop take an ID, and list takes none")
    if args.commit is not None and action != "accept":
        raise LorepipeError("--commit is for accept")
    repo = Repository()
    if action == "accept":
        commit = None if args.commit is None else repo.commit(args.commit)
        out.write(suggestions.accept(repo, args.id, commit).line())
    elif action == "drop":
        out.write(suggestions.drop(repo, args.id))
    elif action == "show":
        out.write(find(suggestions.list_waiting(repo, everything=True)[0], args.id).line())
    else:
        captures, gaps = suggestions.list_waiting(repo, everything=args.all)
        out.write_all([*(pending.line() for pending in captures), *gaps])
        if out.as_text and not captures and not gaps:
            out.write(Notice("none-pending", "no captures are waiting"))


tool = Tool(
    name="commitlore pending",
    about=__doc__,
    example="commitlore pending accept 3fa85f64",
    add_arguments=add_arguments,
    run=run,
)
