"""Check whether a proposal revives something that was ruled out.

Records piped to stdin are the memory; otherwise the repository is. Given no
proposal, it checks the first that exists: your uncommitted changes, the
branch's commits since trunk, HEAD.
"""

import argparse
import os

from lorepipe.cli.files import display_name, read_bytes, read_text, text_argument
from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.output import Output
from lorepipe.cli.stream import add_stdin_flags, piped_records
from lorepipe.cli.tool import Parser, Tool
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.guard import proposal as proposals
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulings import is_withheld, rulings_of
from lorepipe.guard.selection import count_left_out, narrow
from lorepipe.guard.verdict import find_matches
from lorepipe.history.locate import relative_path
from lorepipe.history.memory import Memory
from lorepipe.protocol.lifecycle import in_force
from lorepipe.wire import Notice, Record

_STDIN_NAMES = ("-", "/dev/stdin")


def add_arguments(parser: Parser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--proposal", metavar="TEXT", help="check these words, or with @FILE those in a file")
    add("--diff", metavar="FILE", help="check a unified diff; - is stdin")
    add("--staged", action="store_true", help="check the staged changes")
    add("--range", metavar="A..B", help="check each of these commits")
    parser.add_argument(
        "--path", action="append", default=[], help="use only the records for PATH (repeatable)"
    )
    add_stdin_flags(parser)
    add_memory_flags(parser)


def run(args: argparse.Namespace, out: Output) -> None:
    piped = None if _proposal_takes_stdin(args) else piped_records(args, out)
    proposal = _given_proposal(args)
    repo = Repository.find() if proposal and piped is not None else Repository()
    memory = None
    if repo:
        proposal = proposal or _proposal_from_git(repo, args)
        tips = list(dict.fromkeys(filter(None, [repo.head, *proposal.commits[-1:]])))
        memory = open_memory(repo, args, out, tips=tips)
    assert proposal is not None
    out.write_all(proposal.gaps)

    records = [record for record in _records(piped, memory, args.path, out) if in_force(record)]
    rulings = rulings_of(records)
    matches = find_matches(proposal.passages, rulings, memory)
    if withheld := sum(map(is_withheld, records)):
        out.write(Notice("withheld", f"blocked or colliding records not consulted: {withheld}"))
    against = f"{len(rulings)} ruling{'' if len(rulings) == 1 else 's'}"
    out.write(Notice("checked", f"checked {proposal.description} against {against}"))
    out.write_all(matches)
    out.count(records=len(records), rulings=len(rulings))
    if proposal.commits:
        out.count(commits=len(proposal.commits))


def _proposal_takes_stdin(args: argparse.Namespace) -> bool:
    takes = args.diff in _STDIN_NAMES or args.proposal in [f"@{name}" for name in _STDIN_NAMES]
    if takes and args.stdin:
        raise LorepipeError("stdin cannot hold both the records and the proposal; name a file")
    return takes


def _given_proposal(args: argparse.Namespace) -> Proposal | None:
    if args.diff is not None:
        name = text_argument(display_name(args.diff))
        return proposals.of_diff(read_bytes(args.diff, DIFF_LIMIT), name)
    if args.proposal is None:
        return None
    if not args.proposal.startswith("@"):
        return proposals.of_words(text_argument(args.proposal))
    name = args.proposal[1:]
    text = read_text(name, DIFF_LIMIT._replace(kind="a proposal"))
    return proposals.of_words(text, None if name in _STDIN_NAMES else text_argument(name))


def _proposal_from_git(repo: Repository, args: argparse.Namespace) -> Proposal:
    if args.range is not None:
        return proposals.of_range(repo, args.range)
    return proposals.of_staged(repo) if args.staged else proposals.of_current_work(repo)


def _records(
    piped: list[Record] | None, memory: Memory | None, paths: list[str], out: Output
) -> list[Record]:
    if memory is None:
        names = [os.path.normpath(path) for path in paths]
        claims = narrow(piped or [], [] if os.curdir in names else names, None)
        for record in claims:
            # Only a repository can vouch for a directive.
            record.trust = "claim" if record.trust == "directive" else record.trust
        return claims
    paths = [relative_path(memory.repo, path) for path in paths]
    if piped is None:
        return memory.for_paths(paths) if paths else memory.records()
    left_out = count_left_out(piped, memory)
    out.count(left_out=left_out)
    out.write(Notice("left-out", f"stdin left out {left_out} of the repository's active records"))
    return memory.regrade(narrow(piped, paths, memory))


tool = Tool(
    name="cl-guard",
    about=__doc__,
    example='git log | cl-parse | cl-guard --proposal "Keep the sessions in Redis"',
    finding="the proposal revives a ruled-out alternative",
    add_arguments=add_arguments,
    run=run,
)
