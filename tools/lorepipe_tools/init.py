"""Set this repository up: git hooks, trust, notes, the index, and each agent host."""

import sys
from argparse import Namespace
from collections.abc import Iterator

from lorepipe.cli.memory import open_memory
from lorepipe.cli.output import Output
from lorepipe.cli.tool import Parser, Tool, describe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hosts.settings.places import HOSTS
from lorepipe.printable import counted
from lorepipe.setup.host_files import chosen_hosts
from lorepipe.setup.receipt import read_receipt
from lorepipe.setup.state import exclusive
from lorepipe.setup.steps import SETUP, Choices, Steps, perform, removal_steps
from lorepipe.wire import Change, Check, Notice


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    hosts = parser.add_mutually_exclusive_group().add_argument
    hosts(
        "--host",
        action="append",
        choices=HOSTS,
        metavar="NAME",
        help=f"one of {', '.join(HOSTS)}; repeatable (default: those detected)",
    )
    hosts("--no-hosts", action="store_true", help="leave agent hosts alone")
    add("--agents-md", action="store_true", help="write a marked section in AGENTS.md")
    add("-y", "--yes", action="store_true", help="do not ask, even on a terminal")
    add("-n", "--dry-run", action="store_true", help="show the changes and make none")
    add(
        "--remove",
        action="store_true",
        help="restore what was there; with --host or --agents-md, only that",
    )


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    if repo.root is None:
        raise LorepipeError(f"{repo.git_dir} has no work tree here; run this in a checkout")
    read_receipt(repo.common_dir)  # One from a newer release stops us before any change.
    choices = Choices([] if args.no_hosts else args.host, args.agents_md)
    steps = removal_steps(choices) if args.remove else SETUP
    preview = list(perform(steps, repo, choices, dry_run=True))
    changes = [line for line in preview if isinstance(line, Change)]
    if args.dry_run or not changes:
        out.write_all(preview)
    elif args.yes or is_agreed(changes, out):
        change(steps, choices, out)
    else:
        out.write(Notice("declined", "nothing was changed"))
        return
    if not changes:
        out.write(Notice("unchanged", "nothing to remove" if args.remove else "nothing to change"))
    if not (args.remove or args.dry_run):
        build_index(args, out)
        out.write_all(next_steps(repo, choices) if changes else ())


def is_agreed(changes: list[Change], out: Output) -> bool:
    """Off a terminal there is nobody to ask, and running the command was the answer."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return True
    for line in changes:
        out.tell(Change(line.path, line.action, line.detail))
    print("Go ahead? [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline()
    return bool(answer) and answer.strip().lower() in (b"", b"y", b"yes")


def change(steps: Steps, choices: Choices, out: Output) -> None:
    # Planned afresh: files may have changed while we waited for an answer or for the lock.
    with exclusive(Repository()):
        out.write_all(perform(steps, Repository(), choices, dry_run=False))


def build_index(args: Namespace, out: Output) -> None:
    memory = open_memory(Repository(), args, out, report_gaps=False)
    commits, records = memory.commit_count, memory.count_records()
    if fault := memory.index.fault:
        out.write(Check("index", "fail", f"cannot be written: {describe(fault)}", "cl-index"))
    else:
        out.write(
            Notice(
                "indexed", f"indexed {counted(records, 'record')} in {counted(commits, 'commit')}"
            )
        )
    # Set-up succeeded, whatever this clone has yet to fetch.
    out.write_all(Notice(gap.reason, gap.detail) for gap in memory.gaps)
    out.count(commits=commits, records=records)


def next_steps(repo: Repository, choices: Choices) -> Iterator[Notice]:
    for host in chosen_hosts(repo, choices):
        yield Notice("next-step", f"next: {host.next_step}")
    yield Notice("next-step", "next: run commitlore doctor to try each link")


tool = Tool(
    name="cl-init",
    about=__doc__,
    example="cl-init --host claude-code --agents-md --yes",
    add_arguments=add_arguments,
    run=run,
    finding="a step was left undone, and is named",
)
