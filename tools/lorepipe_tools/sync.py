"""Fetch, merge and push the records that are kept in notes.

Notes are merged by record and never forced. Only those on commits that the
remote has are published, so the notes of a private branch stay private.
"""

import os
from argparse import Namespace

from lorepipe.cli import tool as numbers
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.remote import TransportOptions
from lorepipe.git.repository import Repository
from lorepipe.sync.exchange import DivergedError, get_sync_remote, sync
from lorepipe.wire import Notice, Sync


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("remote", nargs="?", metavar="REMOTE", help="default: commitlore.syncRemote, or origin")
    add("-n", "--dry-run", action="store_true", help="say what would happen, and move no ref")
    add(
        "--timeout",
        type=numbers.parse_seconds,
        metavar="SECONDS",
        help="how long to wait for each answer of the remote (default: 30, or at a terminal,"
        " where git may ask for a password, no limit)",
    )


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    remote = get_sync_remote(repo) if args.remote is None else args.remote
    if args.remote is None and not repo.config.subsections("remote", "url"):
        out.include([Sync(remote=remote, outcome="nothing-to-do", dry_run=args.dry_run)])
        out.write(Notice("no-remote", "this repository has no remote to share notes with"))
        return
    try:
        out.write(sync(repo, remote, dry_run=args.dry_run, manner=_manner(args.timeout)))
    except LorepipeError as error:
        failure = Sync(remote=remote, outcome="failed", dry_run=args.dry_run)
        if isinstance(error, DivergedError):
            failure.outcome = "diverged"
        if not out.as_text:
            out.write(failure)
        raise


def _manner(timeout: float | None) -> TransportOptions:
    if timeout is not None:
        return TransportOptions(timeout)
    return (
        TransportOptions(None, terminal=True)
        if os.isatty(0) and os.isatty(2)
        else TransportOptions()
    )


tool = Tool(
    name="cl-sync",
    about=__doc__,
    example="cl-sync --dry-run origin",
    add_arguments=add_arguments,
    run=run,
)
