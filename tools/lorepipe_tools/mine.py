"""Print the records that history implies: reverts, dropped dependencies and decision documents.

It needs no record to have been written, and writes nothing but its cache.
"""

from argparse import Namespace
from typing import get_args

from lorepipe.cli.memory import open_memory
from lorepipe.cli.pager import add_listing_flags, write_listing
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.wire import Notice, Origin


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--origin", action="append", choices=get_args(Origin), help="only this kind; repeatable")
    add("--no-index", action="store_true", help="read git afresh; store nothing")
    add_listing_flags(parser)
    parser.set_defaults(mine=True)


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    memory = open_memory(repo, args, out)
    records = [r for r in memory.mined() if not args.origin or r.origin in args.origin]
    out.count(commits=memory.commit_count, records=len(records))
    if not records and out.as_text:
        out.write(Notice("no-records", "this history implies no such record"))
    write_listing(records, repo, args, out, verb="mine")


tool = Tool(
    name="cl-mine",
    about=__doc__,
    example="cl-mine | cl-guard",
    add_arguments=add_arguments,
    run=run,
)
