"""Render what is in force as the budgeted text that an agent reads.

Records come from stdin if it is piped, and otherwise from the repository.
"""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from msgspec.structs import replace

from lorepipe.briefing import DEFAULT_BUDGET, brief, symbols_own
from lorepipe.cli import tool as numbers
from lorepipe.cli.input import add_stdin_flags, read_piped_records
from lorepipe.cli.memory import add_memory_flags, locate_targets, open_memory, query_targets
from lorepipe.cli.tool import PARTIAL, Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.query import (
    narrow,
    records_for_paths,
    regrade,
    relative_paths,
    suggest_mining,
)
from lorepipe.history.replaced import find_replaced
from lorepipe.protocol.values import ROOT
from lorepipe.wire import Record

_HOOK_FLAG, _HOOK_HOST = "--hook-input", "claude-code"

_Found = tuple[list[Record], list[str], set[str]]
"""The records, the paths that were asked about, and the refs whose code was all replaced."""


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    about = "a file, a folder, FILE#symbol, FILE:LINE or FILE:FIRST-LAST (default: every record)"
    add("paths", nargs="*", metavar="PATH", help=about)
    add("--path", action="append", default=[], help="the same, as CommitLore spells it")
    add(
        "--budget",
        type=numbers.parse_count,
        default=DEFAULT_BUDGET,
        metavar="TOKENS",
        help="the most to print, at four characters a token (default: %(default)s)",
    )
    add(_HOOK_FLAG, action="store_true", help=f"act as `cl-hook {_HOOK_HOST}`, and exit 0")
    add_stdin_flags(parser)
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    args.paths = [*args.paths, *args.path]
    piped = read_piped_records(args, out, empty_means_repository=bool(args.paths))
    found = _from_repository(args, out) if piped is None else _from_pipe(piped, args, out)
    records, paths, replaced = found
    first, is_partial = symbols_own(records, paths), out.status == PARTIAL
    context = brief(
        records, paths, budget=args.budget, first=first, replaced=replaced, partial=is_partial
    ).context
    out.write(context)
    out.count(records=len(context.record_ids))


def _from_repository(args: Namespace, out: Output) -> _Found:
    records, asked, replaced = [], [], set()
    for repo, paths in locate_targets(args.paths) or [(Repository(), [ROOT])]:
        memory = open_memory(repo, args, out)
        if (files := _files_of(paths, memory)) == paths:
            own = records_for_paths(memory, paths, report=out.write)
        else:
            own = query_targets(memory, paths, out, with_symbols=False)
        for notice in [] if own else suggest_mining(memory):
            out.write(notice)
        records += own
        asked += paths
        replaced |= find_replaced(memory, own, files)
    return records, asked, replaced


def _from_pipe(piped: list[Record], args: Namespace, out: Output) -> _Found:
    has_questions = args.paths or any(record.trust == "directive" for record in piped)
    repo = Repository.find() if has_questions else None
    memory = open_memory(repo, args, out, report_gaps=False) if repo else None
    paths = relative_paths(repo, args.paths)
    files = _files_of(paths, memory)
    records = narrow(piped, files, memory)
    if memory and files != paths:
        # Only the repository knows a record's symbols. One that it lacks stands for its file.
        own = {r.ref: r.symbols for r in query_targets(memory, paths, out, with_symbols=False)}
        others = {record.ref for record in records_for_paths(memory, files)}.difference(own)
        kept = {record.ref for record in records}.difference(others).union(own)
        records = [replace(r, symbols=own.get(r.ref, r.symbols)) for r in piped if r.ref in kept]
    replaced = find_replaced(memory, records, files) if memory else set()
    return regrade(records, memory), paths, replaced


def _files_of(names: list[str], memory: Memory | None) -> list[str]:
    """Return each name without its `#symbol` or `:LINE`."""
    if not any("#" in name or ":" in name for name in names):
        return names
    from lorepipe.history.symbols.target import parse_target

    return [
        parse_target(name, memory.ever_held if memory else os.path.lexists).path for name in names
    ]


class InjectTool(Tool):
    """A tool that also runs as a hook, as in CommitLore's settings, and then always exits 0."""

    def __call__(self, argv: Sequence[str] | None = None, *, verb: str | None = None) -> int:
        words = sys.argv[1:] if argv is None else argv
        if _HOOK_FLAG not in words:
            return super().__call__(words, verb=verb)
        from lorepipe.hooks.agent import Budgets, report_failure, serve

        try:
            args = self.parser(self.name).read(words, Namespace(budget=None))
            for directory in filter(None, args.chdir):
                os.chdir(directory)
            serve(_HOOK_HOST, Budgets(args.budget))
        except Exception as error:
            report_failure(error, [_HOOK_HOST])
        return 0


tool = InjectTool(
    name="cl-inject",
    about=__doc__,
    example="cl-inject src/auth/session.py --budget 400 --text",
    add_arguments=add_arguments,
    run=run,
)
