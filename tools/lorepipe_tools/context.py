"""Say what is in force for files, folders and functions, under every name that they have had."""

from argparse import Namespace

from msgspec.structs import replace

from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import add_memory_flags, locate_targets, open_memory, query_targets
from lorepipe.cli.pager import add_listing_flags, write_listing
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.history.browse import attach_chains
from lorepipe.history.view import sort_newest_first
from lorepipe.protocol.keys import KEYS
from lorepipe.protocol.values import ROOT
from lorepipe.wire import Notice, Record


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    about = "a file, a folder, FILE#symbol, FILE:LINE or FILE:FIRST-LAST (default: everything)"
    add("paths", nargs="*", metavar="PATH", help=about)
    add("--all", action="store_true", help="show superseded and expired records too")
    add("--key", action="append", type=parse_text, help="only records with this key; repeatable")
    add("--symbols", action="store_true", help="name the functions that each record is about")
    add_listing_flags(parser)
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    keys = {key.lower() for key in args.key or ()}
    for repo, paths in locate_targets(args.paths) or [(Repository(), [ROOT])]:
        memory = open_memory(repo, args, out)
        found = query_targets(memory, paths, out, with_symbols=args.symbols)
        records = [record for record in found if args.all or record.lifecycle == "active"]
        if args.all and (retirements := memory.retirements(paths)):
            records = sort_newest_first(records + retirements)
        if keys:
            # What a withheld record says is unknown, so it may have any key.
            records = [r for r in records if r.trust == "blocked" or keep_keys(keys, r).trailers]
        attach_chains(memory, records)
        listed = (keep_keys(keys, r) if keys and out.as_text else r for r in records)
        write_listing(listed, repo, args, out, verb="context")
        out.count(commits=memory.commit_count, records=len(records))
        if not records:
            explain_silence(args, out, keys)


def keep_keys(keys: set[str], record: Record) -> Record:
    return replace(record, trailers=[t for t in record.trailers if t.key.lower() in keys])


def explain_silence(args: Namespace, out: Output, keys: set[str]) -> None:
    for key in sorted(keys - {key.lower() for key in KEYS}):
        out.write(Notice("unknown-key", f"{key} is none of the protocol's keys: {', '.join(KEYS)}"))
    if out.as_text:
        out.write(Notice("no-records", "no records" if args.all else "no records in force"))


tool = Tool(
    name="cl-context",
    about=__doc__,
    example="cl-context src/auth --key Ruled-out",
    add_arguments=add_arguments,
    run=run,
)
