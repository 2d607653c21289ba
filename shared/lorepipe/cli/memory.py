"""Opening a repository's memory on a tool's behalf."""

import argparse
from collections.abc import Sequence

from lorepipe.cli.output import Output
from lorepipe.cli.progress import ProgressBar
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.protocol.times import parse_moment


def add_memory_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        type=parse_moment,
        metavar="DATE",
        help="answer as of this instant, or the end of this day (UTC)",
    )
    parser.add_argument("--no-index", action="store_true", help="read git afresh; store nothing")


def open_memory(
    repo: Repository,
    args: argparse.Namespace,
    out: Output,
    *,
    tips: Sequence[str] | None = None,
    report_gaps: bool = True,
) -> Memory:
    with indexing_bar(repo, tips) as bar:
        memory = Memory.open(
            repo,
            tips=tips,
            at=getattr(args, "at", None),
            use_index=not getattr(args, "no_index", False),
            progress=bar.advance,
        )
    if report_gaps:
        out.write_all(memory.gaps)
    return memory


def indexing_bar(repo: Repository, tips: Sequence[str] | None = None) -> ProgressBar:
    def count_commits() -> int:
        return int(repo.text("rev-list", "--count", *(tips or ["HEAD"]), "--"))

    return ProgressBar("Indexing commits", count_commits)
