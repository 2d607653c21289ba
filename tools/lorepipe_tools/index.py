"""Bring the index up to date. Queries do so themselves: this only pays the cost ahead of time."""

from argparse import Namespace

from lorepipe.cli.memory import make_indexing_bar
from lorepipe.cli.tool import Output, Parser, Tool, describe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.index import Index
from lorepipe.history.memory import Memory
from lorepipe.text import counted
from lorepipe.wire import Notice


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="start again from git")


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    tips = [repo.head] if repo.head else []
    with make_indexing_bar(repo) as bar:
        index = Index(repo, progress=bar.advance)
        if args.rebuild:
            index.rebuild(tips)
        memory = Memory(index, tips)
        commits, records = memory.commit_count, memory.count_records()
    if index.fault:
        raise LorepipeError(f"cannot write the index in {index.folder}: {describe(index.fault)}")
    out.write_all(memory.gaps)
    amount = f"{counted(records, 'record')} in {counted(commits, 'commit')}"
    out.write(Notice("indexed", f"indexed {amount}"))
    out.count(commits=commits, records=records)


tool = Tool(
    name="cl-index",
    about=__doc__,
    example="cl-index --rebuild",
    add_arguments=add_arguments,
    run=run,
)
