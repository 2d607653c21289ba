"""Set this repository up: git hooks, trust, notes, the index, and each agent host."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from lorepipe.capture import observe, spool
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool, describe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hosts.events import HOSTS
from lorepipe.setup.edits import Choices, read_receipt
from lorepipe.setup.hosts import choose_hosts
from lorepipe.setup.steps import (
    SETUP,
    Steps,
    choose_removal_steps,
    lock_setup,
    needs_journal_merge,
    perform,
    suggest_journal_merge,
)
from lorepipe.text import counted
from lorepipe.wire import Change, Check, Notice

_CONSENT = """\
Records can be drafted from your conversations with agents. Your prompts and their replies would
be kept under the git directory, with secrets masked, until a commit uses them.
Observe conversations? [y/N] """
_UNION = "Merge branches' journals by union, with a line in .gitattributes? [Y/n] "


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
    add(
        "--merge-journal",
        action="store_true",
        help="merge=union for the journal, in .gitattributes",
    )
    add("-y", "--yes", action="store_true", help="do not ask; observation stays off")
    add("-n", "--dry-run", action="store_true", help="show the changes and make none")
    add(
        "--remove",
        action="store_true",
        help="restore what was there; with --host, --agents-md or --merge-journal, only that",
    )


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    if repo.root is None:
        raise LorepipeError(f"{repo.git_dir} has no work tree here; run this in a checkout")
    read_receipt(repo.common_dir)  # One from a newer release stops us before any change.
    choices = Choices([] if args.no_hosts else args.host, args.agents_md, args.merge_journal)
    if not (args.remove or args.dry_run or args.merge_journal) and wants_union(repo, args):
        choices = choices._replace(merge_journal=True)
    steps = choose_removal_steps(choices) if args.remove else SETUP
    preview = list(perform(steps, repo, choices, dry_run=True))
    changes = [line for line in preview if isinstance(line, Change)]
    if args.dry_run or not changes:
        out.write_all(preview)
    elif args.yes or not can_ask():  # With nobody to ask, running the command was the answer.
        apply_steps(steps, choices, out)
    elif confirm_changes(changes, out):
        apply_steps(steps, choices, out, on_screen=changes if out.as_text and os.isatty(1) else ())
    else:
        out.write(Notice("declined", "nothing was changed"))
        return
    if not changes:
        out.write(Notice("unchanged", "nothing to remove" if args.remove else "nothing to change"))
    if args.remove and not (args.dry_run or args.host or args.agents_md or args.merge_journal):
        end_observation(repo, out)
    if not (args.remove or args.dry_run):
        if changes and not args.no_hosts:
            offer_observation(repo, args, out)
        out.write_all(suggest_journal_merge(repo, is_first_run=bool(changes)))
        build_index(args, out)
        out.write_all(list_next_steps(repo, choices) if changes else ())


def confirm_changes(changes: list[Change], out: Output) -> bool:
    for line in changes:
        out.tell(Change(line.path, line.action, line.detail))
    return confirm("Go ahead? [Y/n] ")


def wants_union(repo: Repository, args: Namespace) -> bool:
    """Ask whether to change `.gitattributes`, which is the project's file."""
    return not args.yes and can_ask() and needs_journal_merge(repo) and confirm(_UNION)


def confirm(question: str) -> bool:
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline()
    return bool(answer) and answer.strip().lower() in (b"", b"y", b"yes")


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def offer_observation(repo: Repository, args: Namespace, out: Output) -> None:
    """Ask whether to observe conversations. Prompts are private, so only a typed yes counts."""
    if spool.is_on(repo.common_dir):
        return
    if can_ask() and not args.yes:
        print(_CONSENT, end="", file=sys.stderr, flush=True)
        if sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes"):
            out.write(observe.start(repo))
            return
    detail = "observation is off; commitlore start drafts records from agents' conversations"
    out.write(Notice("not-observing", detail))


def end_observation(repo: Repository, out: Output) -> None:
    """Stop observing, or a later set-up would observe without having asked."""
    if spool.is_on(repo.common_dir):
        out.write(observe.stop(repo, keep=True))


def apply_steps(
    steps: Steps, choices: Choices, out: Output, on_screen: Sequence[Change] = ()
) -> None:
    """Make the changes. Those in `on_screen` are counted, and not listed again."""
    listed, made = {(line.path, line.detail) for line in on_screen}, 0
    # Planned afresh: files may have changed while we waited for an answer or for the lock.
    with lock_setup(Repository()):
        for line in perform(steps, Repository(), choices, dry_run=False):
            if isinstance(line, Change) and (line.path, line.detail) in listed:
                made += 1
            else:
                out.write(line)
    if made:
        out.write(Notice("changed", f"made {counted(made, 'change')}"))
    out.flush()


def build_index(args: Namespace, out: Output) -> None:
    memory = open_memory(Repository(), args, out, report_gaps=False)
    commits, records = memory.commit_count, memory.count_records()
    if fault := memory.index.fault:
        out.write(Check("index", "fail", f"cannot be written: {describe(fault)}", "cl-index"))
    else:
        amount = f"{counted(records, 'record')} in {counted(commits, 'commit')}"
        out.write(Notice("indexed", f"indexed {amount}"))
    # Set-up succeeded, whatever this clone has yet to fetch.
    out.write_all(Notice(gap.reason, gap.detail) for gap in memory.gaps)
    out.count(commits=commits, records=records)


def list_next_steps(repo: Repository, choices: Choices) -> Iterator[Notice]:
    for host in choose_hosts(repo, choices):
        yield Notice("next-step", f"next: {host.settings.next_step}")
    yield Notice("next-step", "next: run commitlore doctor to try each link")


tool = Tool(
    name="cl-init",
    about=__doc__,
    example="cl-init --host claude-code --agents-md --yes",
    add_arguments=add_arguments,
    run=run,
    finding="a step was left undone, and is named",
)
