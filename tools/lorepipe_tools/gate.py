"""List the records that need a person's approval: `Blast: system` and `Undo: permanent`."""

from argparse import Namespace

from lorepipe.cli.input import add_stdin_flags, read_piped_records
from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import resolve_range
from lorepipe.history.index import SHALLOW
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.records import Declaration, list_approvals


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--range", metavar="A..B", help="the commits to check (default: every record in force)"
    )
    add_stdin_flags(parser)
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    records = read_piped_records(args, out)
    declarations: list[Declaration] = []
    if args.range is not None:
        repo = Repository()
        tip, commits, gaps = resolve_range(repo, args.range)
        memory = open_memory(repo, args, out, tips=[tip], report_gaps=False)
        # The range has its own gap if it reaches the end of a shallow clone.
        out.write_all([*gaps, *(gap for gap in memory.gaps if gap is not SHALLOW)])
        out.count(commits=len(commits))
        declarations = memory.declared_by(commits)
        in_range = memory.of_commits(commits)
        piped = {record.ref for record in records or ()}
        records = [record for record in in_range if records is None or record.ref in piped]
    elif records is None:
        memory = open_memory(Repository(), args, out)
        records = list(filter(in_force, memory.records()))
        # A collision withholds a record's content, which must not open the gate.
        declarations = memory.declarations(r.ref for r in records if "collision" in r.flags)
    out.write_all(list_approvals(records, declarations))
    out.count(records=len(records))


tool = Tool(
    name="cl-gate",
    about=__doc__,
    example="cl-gate --range origin/main..HEAD",
    finding="a record needs approval",
    add_arguments=add_arguments,
    run=run,
)
