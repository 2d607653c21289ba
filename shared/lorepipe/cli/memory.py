"""Opening and querying a repository's memory for a tool, with its flags and progress bars.

A query of plain paths imports nothing that parses code.
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from lorepipe.cli.tool import Output
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import count_commits
from lorepipe.history.memory import Memory
from lorepipe.history.query import check_paths, locate, locate_parts, records_for_paths
from lorepipe.protocol.values import parse_moment
from lorepipe.text import decode_path, encode_path
from lorepipe.wire import Record

if TYPE_CHECKING:
    from rich.progress import Progress


_QUIET_SECONDS = 0.3
_FOLLOWING = "Following symbols"


class ProgressBar:
    """A bar on stderr that appears only on a terminal, and only when work takes a while."""

    def __init__(self, label: str, total: Callable[[], int] = lambda: 0) -> None:
        self._label = label
        self._total = total
        self._done = 0
        self._due = time.monotonic() + _QUIET_SECONDS if os.isatty(2) else float("inf")
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._due = float("inf")
        if self._bar:
            self._bar.stop()

    def advance(self, steps: int) -> None:
        self._done += steps
        if time.monotonic() >= self._due:
            self._bar = self._bar or self._start()
            self._bar.update(self._bar.task_ids[0], completed=self._done)

    def report(self, done: int, total: int) -> None:
        """Move the bar to `done` of `total`, for work that learns its size as it goes."""
        self._total = lambda: total
        self.advance(done - self._done)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], total=total)

    def _start(self) -> "Progress":
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = Progress(*columns, console=Console(stderr=True), transient=True)
        bar.add_task(self._label, total=self._total(), completed=self._done)
        bar.start()
        return bar


def add_memory_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        type=parse_moment,
        metavar="DATE",
        help="answer as of this instant, or the end of this day (UTC)",
    )
    parser.add_argument("--no-index", action="store_true", help="read git afresh; store nothing")
    add_mine_flag(parser)


def add_mine_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mine",
        action=argparse.BooleanOptionalAction,
        help="add the records that history implies (default: commitlore.mine)",
    )


def open_memory(
    repo: Repository,
    args: argparse.Namespace,
    out: Output,
    *,
    tips: Sequence[str] | None = None,
    report_gaps: bool = True,
) -> Memory:
    """Open the memory as the flags ask, and write its gaps to `out`."""
    with make_indexing_bar(repo, tips) as bar, ProgressBar("Mining history") as mining:
        memory = Memory.open(
            repo,
            tips=tips,
            at=getattr(args, "at", None),
            use_index=not getattr(args, "no_index", False),
            progress=bar.advance,
            mine=getattr(args, "mine", None),
            mining_progress=mining.report,
        )
    if report_gaps:
        out.write_all(memory.gaps)
    return memory


def make_indexing_bar(repo: Repository, tips: Sequence[str] | None = None) -> ProgressBar:
    """Make the bar that counts commits as they are indexed."""
    return ProgressBar("Indexing commits", lambda: count_commits(repo, tips or ["HEAD"]))


def locate_targets(arguments: Sequence[str]) -> list[tuple[Repository, list[str]]]:
    """Group paths by their repository. Each may end in `#symbol` or `:LINE`."""
    if not _may_narrow(arguments):
        return locate(arguments)
    from lorepipe.history.symbols.target import parse_target

    paths = {argument: parse_target(argument).path for argument in arguments}
    return locate_parts([(path, _as_text(whole[len(path) :])) for whole, path in paths.items()])


def query_targets(
    memory: Memory, names: Sequence[str], out: Output, *, with_symbols: bool
) -> list[Record]:
    """Return the records of what `locate_targets` named. Notices and gaps go to `out`."""
    if not with_symbols and not _may_narrow(names):
        out.write_all(check_paths(memory, names))
        return records_for_paths(memory, names, report=out.write)
    from lorepipe.history.symbols import query
    from lorepipe.history.symbols.query import SymbolLocator, drop_repeats, query_target
    from lorepipe.history.symbols.target import parse_target

    def is_known(name: str) -> bool:
        location = os.path.join(os.fsencode(memory.repo.directory), encode_path(name))
        return memory.ever_held(name) or os.path.lexists(location)

    targets = [parse_target(name, is_known) for name in names]
    out.write_all(check_paths(memory, [target.path for target in targets]))
    records = []
    for target in targets:
        if not target.is_whole:
            records += query_target(memory, target.path, target, out.write)
    if paths := [target.path for target in targets if target.is_whole]:
        own = records_for_paths(memory, paths, report=out.write)
        with SymbolLocator(memory) as locator, ProgressBar(_FOLLOWING, own.__len__) as bar:
            records += query.attach_symbols_and_moved(locator, paths, own, bar.advance)
        out.write_all(locator.gaps)
    return drop_repeats(records)


def flag_dead_symbols(memory: Memory, out: Output) -> list[Record]:
    """Return every record, flagged `orphaned` if its functions are gone."""
    from lorepipe.history.symbols import query
    from lorepipe.history.symbols.query import SymbolLocator

    records = memory.records()
    with SymbolLocator(memory) as locator, ProgressBar(_FOLLOWING, records.__len__) as bar:
        records = query.flag_orphans(locator, records, bar.advance)
    out.write_all(locator.gaps)
    return records


def _may_narrow(names: Sequence[str]) -> bool:
    return any("#" in name or ":" in name for name in names)


def _as_text(argument: str) -> str:
    return decode_path(os.fsencode(argument))
