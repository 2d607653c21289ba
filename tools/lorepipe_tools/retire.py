"""Retire a record that no longer holds, or with --only one line of it.

This writes a superseding record as a note, which holds at once. History keeps
the old one.
"""

from argparse import Namespace

from lorepipe.capture import authoring
from lorepipe.capture.editor import confirm_authorship
from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("id", type=parse_text, metavar="ID", help="the record's id")
    add("--because", required=True, type=parse_text, metavar="TEXT", help="why it is retired")
    add("--only", type=parse_text, metavar="TEXT", help="retire the one line that holds TEXT")
    add("--authored", action="store_true", help="it is a person's own decision; do not ask")


def run(args: Namespace, out: Output) -> None:
    memory = open_memory(Repository(), args, out, report_gaps=False)
    record = authoring.find_in_force(memory, args.id)
    new = authoring.plan_retirement(memory, record, args.because, args.only)
    out.write_all(authoring.write(memory, new, authored=args.authored or confirm_authorship(new)))


tool = Tool(
    name="commitlore retire",
    about=__doc__,
    example='commitlore retire r-4f2a9c --only Redis --because "we run it for the queue now"',
    add_arguments=add_arguments,
    run=run,
)
