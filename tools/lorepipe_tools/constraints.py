"""List the Limits in force beside AGENTS.md's "Key Architectural Constraints"."""

from argparse import Namespace

from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.pager import choose_brush
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.history.constraints import FILE, TITLE, read_constraints
from lorepipe.history.query import check_paths, records_for_paths, relative_paths
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.values import ROOT
from lorepipe.render import text
from lorepipe.wire import Constraint, Gap, Record


def add_arguments(parser: Parser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only these files' Limits")
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    paths = relative_paths(repo, args.paths) or [ROOT]
    memory = open_memory(repo, args, out)
    records = list(filter(may_constrain, records_for_paths(memory, paths, report=out.write)))
    written = list(read_constraints(repo))
    bullets = [line for line in written if isinstance(line, Constraint)]
    out.write_all(check_paths(memory, paths))
    out.write_all(line for line in written if isinstance(line, Gap))
    if out.as_text:
        out.print(render_sections(records, bullets))
    else:
        out.write_all([*records, *bullets])
    out.count(commits=memory.commit_count, records=len(records))


def may_constrain(record: Record) -> bool:
    """Whether a record in force has a Limit, or is withheld and so may have one."""
    has_limit = record.trust == "blocked" or bool(record.values("Limit"))
    return has_limit and in_force(record) and "orphaned" not in record.flags


def render_sections(records: list[Record], bullets: list[Constraint]) -> str:
    brush = choose_brush()
    sections = {
        "Limits in force": [row for record in records for row in text.render_limits(record, brush)],
        f"{TITLE} ({FILE})": [row for bullet in bullets for row in text.render_rows(bullet, brush)],
    }
    return "\n".join(
        "\n".join([brush(title, "bold"), *(rows or ["  none"]), ""])
        for title, rows in sections.items()
    )


tool = Tool(
    name="commitlore constraints",
    about=__doc__,
    example="commitlore constraints src/auth",
    add_arguments=add_arguments,
    run=run,
)
