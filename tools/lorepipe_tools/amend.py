"""Correct a record, in your editor or with --replace.

The correction is a new record that supersedes it and keeps its scope and its
other lines. It is a note, and holds at once.
"""

from argparse import Namespace

from lorepipe.capture import authoring
from lorepipe.capture.editor import can_ask, confirm_authorship, edit_trailers
from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.files import digest
from lorepipe.git.repository import Repository
from lorepipe.wire import Line, Trailer


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("id", type=parse_text, metavar="ID", help="the record's id")
    add(
        "--replace",
        action="append",
        nargs=2,
        type=parse_text,
        metavar=("OLD", "NEW"),
        help="replace this text in every line that holds it",
    )
    add("--authored", action="store_true", help="it is a person's own decision; do not ask")


def run(args: Namespace, out: Output) -> None:
    memory = open_memory(Repository(), args, out, report_gaps=False)
    record = authoring.find_in_force(memory, args.id)

    def amend(trailers: list[Trailer]) -> list[Line]:
        new = authoring.plan_amendment(memory, record, trailers)
        return authoring.write(memory, new, authored=args.authored or confirm_authorship(new))

    if args.replace:
        lines = amend(authoring.replace_text(record, args.replace))
    elif can_ask():
        name = f"amend-{digest(record.ref)}"
        with edit_trailers(memory, name, authoring.list_statements(record)) as typed:
            lines = amend(typed)
    else:
        raise LorepipeError("there is no terminal for the editor; give --replace OLD NEW")
    out.write_all(lines)


tool = Tool(
    name="commitlore amend",
    about=__doc__,
    example='commitlore amend r-4f2a9c --replace "5 MB" "10 MB"',
    add_arguments=add_arguments,
    run=run,
)
