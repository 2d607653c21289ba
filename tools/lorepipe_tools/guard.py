"""Check whether a proposal revives something that was ruled out.

Records piped to stdin are the memory; otherwise the repository is. Given no
proposal, it checks the first that exists: your uncommitted changes, the
branch's commits since trunk, HEAD.
"""

import argparse

from lorepipe.cli import tool as numbers
from lorepipe.cli.input import (
    add_stdin_flags,
    name_input,
    parse_text,
    read_bytes,
    read_piped_records,
    read_words,
)
from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.guard.check import Guard, JudgeOptions
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import THRESHOLD
from lorepipe.history.query import count_left_out, relative_paths, suggest_mining
from lorepipe.text import counted
from lorepipe.wire import Notice

_STDIN_NAMES = ("-", "/dev/stdin")


def add_arguments(parser: Parser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--proposal", metavar="TEXT", help="check these words, or with @FILE those in a file")
    add("--diff", metavar="FILE", help="check a unified diff; - is stdin")
    add("--staged", action="store_true", help="check the staged changes")
    add("--range", metavar="A..B", help="check each of these commits")
    add = parser.add_argument
    add("--path", action="append", default=[], help="use only the records for PATH (repeatable)")
    add(
        "--threshold",
        type=numbers.parse_share,
        default=THRESHOLD,
        metavar="SCORE",
        help="the score from 0 to 1 that makes a match (default: %(default)s)",
    )
    add(
        "--candidates",
        type=numbers.parse_count,
        metavar="N",
        help="print the N nearest rulings instead",
    )
    add("--judge", metavar="CMD", help="ask this command too (default: local commitlore.judge)")
    add(
        "--judge-timeout",
        type=numbers.parse_seconds,
        default=60,
        metavar="SECONDS",
        help="how long the judge may take (default: %(default)s)",
    )
    add_stdin_flags(parser)
    add_memory_flags(parser)


def run(args: argparse.Namespace, out: Output) -> None:
    piped = None if _proposal_takes_stdin(args) else read_piped_records(args, out)
    proposal = _given_proposal(args)
    repo = Repository.find() if proposal and piped is not None else Repository()
    memory = None
    if repo:
        proposal = proposal or _proposal_from_git(repo, args)
        tips = list(dict.fromkeys(filter(None, [repo.head, *proposal.commits[-1:]])))
        if piped and not args.mine:
            args.mine = False  # The setting must not widen a pipe.
        memory = open_memory(repo, args, out, tips=tips)
        if piped is not None:
            refs = {record.ref for record in piped}
            piped += (record for record in memory.mined() if record.ref not in refs)
    assert proposal is not None

    guard = Guard(memory, piped=piped, paths=relative_paths(repo, args.path))
    if args.candidates:
        result = guard.shortlist(proposal, args.candidates, by_meaning=True)
    else:
        judge = JudgeOptions(args.judge, args.judge_timeout)
        result = guard.check(proposal, threshold=args.threshold, judge=judge)
    against = counted(guard.ruling_count, "recorded ruling")
    out.write(Notice("checked", f"checked {proposal.description} against {against}"))
    if memory and piped is not None:
        _report_left_out(count_left_out(piped, memory), out)
    if memory and not piped:
        out.write_all(suggest_mining(memory))
    out.write_all(result.lines())
    out.count(rulings=guard.ruling_count)
    if proposal.commits:
        out.count(commits=len(proposal.commits))


def _report_left_out(count: int, out: Output) -> None:
    out.count(left_out=count)
    held = f"left out {count:,} of" if count else "held all of"
    out.write(Notice("left-out", f"stdin {held} the repository's active records"))


def _proposal_takes_stdin(args: argparse.Namespace) -> bool:
    takes = args.diff in _STDIN_NAMES or args.proposal in [f"@{name}" for name in _STDIN_NAMES]
    if takes and args.stdin:
        raise LorepipeError("stdin cannot hold both the records and the proposal; name a file")
    return takes


def _given_proposal(args: argparse.Namespace) -> Proposal | None:
    if args.diff is not None:
        name = parse_text(name_input(args.diff))
        return Proposal.from_diff(read_bytes(args.diff, DIFF_LIMIT), name)
    if args.proposal is None:
        return None
    if not args.proposal.startswith("@"):
        return Proposal.from_words(parse_text(args.proposal))
    name = args.proposal[1:]
    text = read_words(name, DIFF_LIMIT._replace(kind="a proposal"))
    return Proposal.from_words(text, None if name in _STDIN_NAMES else parse_text(name))


def _proposal_from_git(repo: Repository, args: argparse.Namespace) -> Proposal:
    if args.range is not None:
        return Proposal.from_range(repo, args.range)
    return Proposal.from_staged(repo) if args.staged else Proposal.from_current_work(repo)


tool = Tool(
    name="cl-guard",
    about=__doc__,
    example='git log | cl-parse | cl-guard --proposal "Keep the sessions in Redis"',
    finding="the proposal revives a ruled-out alternative",
    add_arguments=add_arguments,
    run=run,
)
