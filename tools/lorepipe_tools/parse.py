"""Read the output of git log, or one commit message, and print its records."""

import argparse
import os
import time
from functools import partial

from lorepipe.cli.input import name_input, read_chunks
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.log_text import Log, recognise
from lorepipe.git.repository import Repository
from lorepipe.history.piped import PipedLog
from lorepipe.wire import Gap


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="a log or message (default: stdin)")
    add("--strict", action="store_true", help="read by the grammar alone, recovering nothing")
    add("--no-repo", action="store_true", help="use the text only, even inside its repository")
    parser.set_defaults(mine=False)


def run(args: argparse.Namespace, out: Output) -> None:
    if args.file == "-" and os.isatty(0):
        raise LorepipeError(
            "pipe a log or a message in, as in `git log | cl-parse`, or name a file"
        )
    name = name_input(args.file)
    given = recognise(read_chunks(args.file), name)
    if isinstance(given, Log):
        _parse_log(given, args, out)
    elif given.strip():
        _parse_message(given, args, out)
    else:
        detail = f"{name} was empty, as it is when git log fails or lists no commits; run it alone"
        out.write(Gap("empty-input", detail))
        out.count(commits=0, records=0)


def _parse_log(given: Log, args: argparse.Namespace, out: Output) -> None:
    repo = None if args.no_repo else Repository.find()
    opener = partial(open_memory, args=args, out=out)
    log = PipedLog(repo, opener, strict=args.strict, now=time.time())
    for lines in log.read(given.batches):
        out.write_all(lines)
    out.count(commits=log.commit_count, records=log.record_count)


def _parse_message(message: str, args: argparse.Namespace, out: Output) -> None:
    from lorepipe.history.text_records import read_message_records

    records = read_message_records(message, strict=args.strict, now=time.time())
    out.write_all(records)
    out.count(commits=0, records=len(records))


tool = Tool(
    name="cl-parse",
    about=__doc__,
    example="git log | cl-parse | cl-guard",
    add_arguments=add_arguments,
    run=run,
)
