"""Check each part of the set-up by running it, and give the command that fixes each fault."""

from argparse import Namespace

from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--fix",
        action="store_true",
        help="apply the fixes that neither widen trust nor use the network",
    )


def run(args: Namespace, out: Output) -> None:
    from lorepipe.doctor.checks import run_checks

    for line in run_checks(Repository(), fix=args.fix):
        out.write(line)
        out.flush()


tool = Tool(
    name="cl-doctor",
    about=__doc__,
    example="cl-doctor --fix",
    add_arguments=add_arguments,
    run=run,
    finding="a check failed",
)
