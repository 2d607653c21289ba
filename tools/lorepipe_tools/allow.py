"""Make an exception to a record, so that the guard waives its matches in some files.

The exception is a record in a note, and holds at once. To end it, retire it.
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
    add("id", type=parse_text, metavar="ID", help="the id of the record that matches")
    add(
        "--path",
        required=True,
        action="append",
        type=parse_text,
        metavar="GLOB",
        help="the files, from the root, as in .gitignore",
    )
    add("--because", required=True, type=parse_text, metavar="TEXT", help="why it is allowed")
    add("--authored", action="store_true", help="it is a person's own decision; do not ask")


def run(args: Namespace, out: Output) -> None:
    memory = open_memory(Repository(), args, out, report_gaps=False)
    record = authoring.find_in_force(memory, args.id)
    new = authoring.plan_exception(memory, record, args.path, args.because)
    out.write_all(authoring.write(memory, new, authored=args.authored or confirm_authorship(new)))


tool = Tool(
    name="commitlore allow",
    about=__doc__,
    example='commitlore allow r-4f2a9c --path "bench/**" --because "only to compare against"',
    add_arguments=add_arguments,
    run=run,
)
