"""List what no longer holds: superseded, expired and flagged records, and dangling references."""

from argparse import Namespace

from lorepipe.cli.memory import add_memory_flags, flag_dead_symbols, open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.history.browse import check_references, select_stale
from lorepipe.rewrites.stranded import report_stranded


def add_arguments(parser: Parser) -> None:
    about = "also find records whose functions are gone; slow the first time"
    parser.add_argument("--symbols", action="store_true", help=about)
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    memory = open_memory(Repository(), args, out)
    records = flag_dead_symbols(memory, out) if args.symbols else memory.unsettled()
    out.write_all(select_stale(records))
    out.write_all(check_references(records, memory))
    if args.at is None:
        out.write_all(report_stranded(memory.repo, memory))
    out.count(commits=memory.commit_count, records=memory.count_records())


tool = Tool(
    name="cl-stale",
    about=__doc__,
    example="cl-stale --at 2027-06-30",
    add_arguments=add_arguments,
    run=run,
)
