"""Check the records of a commit message, a commit or a range, and say how to fix each fault."""

import argparse
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lorepipe.cli.input import read_message_text
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import DIFF_LIMIT, MESSAGE_LIMIT, LorepipeError
from lorepipe.git.repository import Config, Repository
from lorepipe.git.revisions import list_next_parents, resolve_range
from lorepipe.history import validate

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory

# Read as a message, git's log or our own stream holds no record and would always pass.
_NO_MESSAGE = r'commit [0-9a-f]{7,64}.*\n(?:Merge: .*\n)?(?:Author:|tree) |\{"type":"'


def add_arguments(parser: Parser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--message-file", metavar="FILE", help="check what git will store of FILE, not stdin")
    add("--commit", metavar="REV", help="check a commit and its note")
    add("--range", metavar="A..B", help="check each commit of a range, and its note")
    add("--conserve", nargs=2, metavar=("OLD", "NEW"), help="report the records a rewrite lost")
    parser.add_argument("--strict", action="store_true", help="refuse dialects and foreign keys")
    parser.set_defaults(mine=False)


def run(args: argparse.Namespace, out: Output) -> None:
    if args.conserve:
        _check_conservation(args, out)
        return
    in_history = args.commit is not None or args.range is not None
    result = _review_commits(args, out) if in_history else _review_message(args, out)
    out.count(records=result.records)
    out.write_all([*result.problems, *result.gaps])


def _check_conservation(args: argparse.Namespace, out: Output) -> None:
    from lorepipe.git.revisions import resolve_rewrite
    from lorepipe.rewrites import conserve

    repo = Repository()
    before, after = resolve_rewrite(repo, *args.conserve)
    result = conserve.check(repo, before.commits, after.commits)
    out.count(commits=len(before.commits), records=result.records)
    out.write_all([*result.problems, *before.gaps, *after.gaps, *result.gaps])


def _review_commits(args: argparse.Namespace, out: Output) -> validate.Validation:
    repo = Repository()
    if args.range is None:
        tip = repo.commit(args.commit)
        commits = [tip]
    else:
        tip, commits, gaps = resolve_range(repo, args.range)
        out.write_all(gaps)
    out.count(commits=len(commits))
    rules = validate.read_rules(repo, strict=args.strict)
    return validate.validate_commits(repo, commits, rules, lambda: _memory(repo, args, out, [tip]))


def _review_message(args: argparse.Namespace, out: Output) -> validate.Validation:
    if args.message_file is None and os.isatty(0):
        raise LorepipeError("pipe a message in, or give --message-file, --commit or --range")
    repo = Repository.find()
    rules = validate.read_rules(repo, strict=args.strict)
    memory = (lambda: _memory(repo, args, out, list_next_parents(repo))) if repo else None
    if args.message_file is None:
        message = read_message_text("-", MESSAGE_LIMIT)
        if re.match(_NO_MESSAGE, message):
            raise LorepipeError("stdin is a log, not one message; use --commit or --range")
        return validate.validate_message(message, rules, memory)
    # Under `git commit --verbose` the file holds the whole diff too.
    content = read_message_text(args.message_file, DIFF_LIMIT)
    return validate.validate_message_file(
        content, repo.config if repo else Config(b""), rules, memory
    )


def _memory(
    repo: Repository, args: argparse.Namespace, out: Output, tips: Sequence[str]
) -> "Memory":
    # Most messages name no id, and need not pay for the index or its imports.
    from lorepipe.cli.memory import open_memory

    return open_memory(repo, args, out, tips=tips, report_gaps=False)


tool = Tool(
    name="cl-validate",
    about=__doc__,
    example="cl-validate --range origin/main..HEAD",
    add_arguments=add_arguments,
    run=run,
    finding="a record breaks a rule, or a rewrite lost one",
)
