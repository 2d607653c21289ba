"""Set this repository up: git hooks, trust, notes, the index, and each agent host."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from lorepipe.capture import observe, spool
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool, describe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.hosts.events import HOSTS
from lorepipe.setup.edits import Choices, carry_out, check_receipt
from lorepipe.setup.hosts import choose_hosts
from lorepipe.setup.steps import (
    MINING,
    REVIEW,
    SETUP,
    GitSetting,
    Steps,
    choose_removal_steps,
    count_mined,
    is_first_setup,
    lock_setup,
    needs_journal_merge,
    perform,
    propose_setting,
    suggest_journal_merge,
    suggest_question,
)
from lorepipe.text import counted
from lorepipe.wire import Change, Check, Notice

_CONSENT = """\
Records can be drafted from your conversations with agents. Your prompts and their replies would
be kept under the git directory, with secrets masked, until a commit uses them.
Observe conversations? [y/N] """
_UNION = "Merge branches' journals by union, with a line in .gitattributes? [Y/n] "
_MINE = "Use the decisions that were mined from history in queries, hooks and the guard? [Y/n] "
_REVIEW = """\
An agent is shown the rulings near its work. Its commit or plan can also be held, once, until it
has read them.
Hold it? [y/N] """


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
    add(
        "-y",
        "--yes",
        action="store_true",
        help="do not ask; a first set-up turns mining on, and none turns observation on",
    )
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
    for git_dir in dict.fromkeys([repo.common_dir, repo.git_dir]):
        out.write_all(check_receipt(git_dir))
    choices = choose(repo, args)
    steps = choose_removal_steps(choices) if args.remove else SETUP
    preview = list(perform(steps, repo, choices, dry_run=True))
    changes = [line for line in preview if isinstance(line, Change)]
    if args.dry_run or not changes:
        out.write_all(preview)
    elif not may_ask(args):  # With nobody to ask, running the command was the answer.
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
        finish(choices, args, out, has_changed=bool(changes))


def choose(repo: Repository, args: Namespace) -> Choices:
    merge_journal = args.merge_journal
    # The attribute goes in a file of the project's, so it takes the flag or an answer.
    if not (merge_journal or args.remove or args.dry_run) and may_ask(args):
        merge_journal = needs_journal_merge(repo) and confirm(_UNION)
    mine = args.yes and is_first_setup(repo)
    return Choices([] if args.no_hosts else args.host, args.agents_md, merge_journal, mine)


def finish(choices: Choices, args: Namespace, out: Output, *, has_changed: bool) -> None:
    """Read the history, make the remaining offers, and end with what there is to try."""
    repo = Repository()
    hosts = choose_hosts(repo, choices) if has_changed else []
    if has_changed and not args.no_hosts:
        offer_observation(repo, args, out)
    out.write_all(suggest_journal_merge(repo, is_first_run=has_changed))
    memory = read_history(repo, args, out)
    if mined := count_mined(memory):
        offer(MINING, _MINE, args, out, default=True)
    elif has_changed:
        offer(MINING, None, args, out)
    if hosts:
        offer(REVIEW, _REVIEW if mined or memory.rulings() else None, args, out)
    for host in hosts:
        out.write(Notice("next-step", f"next: {host.settings.next_step}"))
    if has_changed:
        out.write(Notice("next-step", "next: run commitlore doctor to check the set-up"))
    if memory.catalog:
        nothing = "no reverted change, dropped dependency or decision document"
        out.write(Notice("learned", f"history holds {mined or nothing}"))
    if question := suggest_question(memory):
        out.write(Notice("try-why", f"try: {question}"))


def confirm_changes(changes: list[Change], out: Output) -> bool:
    for line in changes:
        out.tell(Change(line.path, line.action, line.detail))
    return confirm("Go ahead? [Y/n] ")


def confirm(question: str, *, default: bool = True) -> bool:
    """Ask on the terminal. `default` is the meaning of Enter alone; the end of input is a no."""
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.buffer.readline()
    return answer.strip().lower() in (b"y", b"yes") or (default and answer.isspace())


def may_ask(args: Namespace) -> bool:
    return not args.yes and bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def offer(
    setting: GitSetting,
    question: str | None,
    args: Namespace,
    out: Output,
    *,
    default: bool = False,
) -> None:
    """Offer a setting that the user has not chosen. With no question, only say how to set it."""
    repo = Repository()
    if setting.is_chosen(repo):
        return
    if question and may_ask(args) and confirm(question, default=default):
        with lock_setup(repo):
            out.write_all(carry_out(propose_setting(repo, setting), dry_run=False))
    else:
        command = f"git config {setting.key} {setting.value}"
        out.write(Notice("offer", f"to {setting.purpose}: {command}"))


def offer_observation(repo: Repository, args: Namespace, out: Output) -> None:
    """Ask whether to observe conversations. Prompts are private, so only a typed yes counts."""
    if spool.is_on(repo.common_dir):
        return
    if may_ask(args) and confirm(_CONSENT, default=False):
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


def read_history(repo: Repository, args: Namespace, out: Output) -> Memory:
    """Build the index, and mine the history unless the user has turned that off."""
    mine = repo.config.flag(MINING.key) or not MINING.is_chosen(repo)
    memory = open_memory(repo, Namespace(**vars(args), mine=mine), out, report_gaps=False)
    commits, records = memory.commit_count, memory.count_records() - len(memory.mined())
    if fault := memory.index.fault:
        out.write(Check("index", "fail", f"cannot be written: {describe(fault)}", "cl-index"))
    else:
        amount = f"{counted(records, 'record')} in {counted(commits, 'commit')}"
        out.write(Notice("indexed", f"indexed {amount}"))
    # Set-up succeeded, whatever this clone has yet to fetch.
    out.write_all(Notice(gap.reason, gap.detail) for gap in memory.gaps)
    out.count(commits=commits, records=records)
    return memory


tool = Tool(
    name="cl-init",
    about=__doc__,
    example="cl-init --host claude-code --agents-md --yes",
    add_arguments=add_arguments,
    run=run,
    finding="a step was left undone, and is named",
)
