"""Vouch for a record: stage an authored copy, which supersedes it, for your next commit."""

from argparse import Namespace

from lorepipe.capture.authoring import can_write_directive, endorse
from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.setup.git_hooks import warn_if_not_attaching
from lorepipe.wire import Notice


def add_arguments(parser: Parser) -> None:
    parser.add_argument("ids", nargs="+", type=parse_text, metavar="ID", help="a record's id")


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    memory = open_memory(repo, args, out)
    out.write_all(endorse(memory, ref).line() for ref in args.ids)
    out.write(Notice("staged", "your next commit takes it, even: git commit --allow-empty"))
    out.write_all(warn_if_not_attaching(repo))
    if not can_write_directive(repo):
        fix = "git config --add commitlore.trustedAuthor YOUR-ADDRESS"
        out.write(Notice("untrusted-author", f"it stays a claim until you run: {fix}"))


tool = Tool(
    name="commitlore endorse",
    about=__doc__,
    example="commitlore endorse r-4f2a9c && git commit --allow-empty -m 'Endorse the limit'",
    add_arguments=add_arguments,
    run=run,
)
