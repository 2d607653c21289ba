"""Find records by what they say, best first. Any text is a query; put -- before a leading dash."""

from argparse import BooleanOptionalAction, Namespace

from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import ProgressBar, add_memory_flags, open_memory
from lorepipe.cli.pager import add_listing_flags, write_listing
from lorepipe.cli.tool import Output, Parser, Tool, parse_count
from lorepipe.git.repository import Repository
from lorepipe.history.browse import attach_chains
from lorepipe.history.query import check_paths, locate
from lorepipe.protocol.keys import KEYS
from lorepipe.protocol.values import ROOT
from lorepipe.search import model
from lorepipe.search.find import Query, find
from lorepipe.wire import Notice, Record


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="*", type=parse_text, metavar="TEXT", help="a question, or some words")
    add("--path", action="append", default=[], help="only this file or folder; repeatable")
    add("--key", action="append", type=parse_text, help="look only under this key; repeatable")
    add("--all", action="store_true", help="find superseded, expired and reverted records too")
    add(
        "-n",
        "--limit",
        type=parse_count,
        default=10,
        metavar="N",
        help="the most records (default: 10)",
    )
    add(
        "--semantic",
        action=BooleanOptionalAction,
        help="rank by meaning too (default: if there is a model)",
    )
    add("--model", metavar="DIR", help="the model's folder (default: commitlore.embeddingModel)")
    add("--download-model", action="store_true", help=f"download {model.NAME}")
    add_listing_flags(parser)
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    if args.download_model:
        out.write(Notice("model-ready", f"{model.NAME} is in {model.download()}"))
        if not args.words:
            return
    query = Query(" ".join(args.words), args.key or ())
    found: list[Record] = []
    for repo, paths in locate(args.path) or [(Repository(), [ROOT])]:
        if meaning := model.choose_model(repo, args.model, args.semantic, out.write):
            meaning.bar = lambda total: ProgressBar("Embedding records", lambda: total)
        memory = open_memory(repo, args, out)
        out.write_all(check_paths(memory, paths))
        records = find(
            memory,
            query,
            limit=args.limit,
            paths=paths,
            retired_too=args.all,
            meaning=meaning,
            bar=lambda total: ProgressBar("Indexing records", lambda: total),
        )
        attach_chains(memory, records)
        found += records
        out.count(commits=memory.commit_count)
    best = sorted(found, key=lambda record: -(record.score or 0))[: args.limit]
    out.count(records=len(best))
    if best:
        write_listing(best, repo, args, out, verb="search")
    else:
        explain_silence(query, args, out)


def explain_silence(query: Query, args: Namespace, out: Output) -> None:
    for key in query.keys:
        if key not in map(str.lower, KEYS) and not key.startswith("x-"):
            known = ", ".join(KEYS)
            out.write(Notice("unknown-key", f"{key} is none of the protocol's keys: {known}"))
    if out.as_text:
        detail = "no record matches" if args.all else "no record in force matches; try --all"
        out.write(Notice("no-records", detail))


tool = Tool(
    name="cl-search",
    about=__doc__,
    example='cl-search "why not a queue?" --path src --limit 5',
    add_arguments=add_arguments,
    run=run,
)
