"""Browse decisions in git log's manner, the retired ones too.

Revisions and ranges are git's. Paths follow `--`, and are traced through
renames. On a terminal, the text goes through git's pager.
"""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.pager import choose_brush, page
from lorepipe.cli.tool import Output, Parser, Tool, parse_count
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import check_date, list_branch_tips, resolve_revisions, select
from lorepipe.history.browse import list_in_log_order
from lorepipe.history.query import check_paths, relative_paths
from lorepipe.protocol.values import end_of_day
from lorepipe.render import text
from lorepipe.wire import Notice, Record

_LIMITS = ("-n", "--max-count", "--limit")


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTION ...] [REVISION ...] [-- PATH ...]"
    add = parser.add_argument
    add("revisions", nargs="*", metavar="REVISION", help="a revision or range (default: HEAD)")
    add("--path", action="append", default=[], help="only this file's or folder's records")
    add("--all", action="store_true", help="start from every branch and tag")
    add(*_LIMITS, dest="limit", type=_limit, metavar="N", help="at most N records; also -N")
    add("--since", "--after", metavar="DATE", help="only commits from this date on")
    add("--until", "--before", metavar="DATE", help="only commits up to this date")
    add("--author", action="append", default=[], metavar="PATTERN", help="only by this author")
    add("--grep", action="append", default=[], metavar="PATTERN", help="only messages that match")
    add("-i", "--regexp-ignore-case", action="store_true", help="patterns match in any case")
    add("--first-parent", action="store_true", help="leave out the commits that were merged in")
    add("--oneline", action="store_true", help="one line a record")
    add("--reverse", action="store_true", help="oldest first")
    add("--no-pager", action="store_true", help="print straight to the terminal")
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    revisions, paths = revisions_and_paths(repo, args)
    options = list(git_options(repo, args))
    tips = list(dict.fromkeys(name for name in revisions if not name.startswith("^")))
    memory = open_memory(repo, args, out, tips=tips)
    out.write_all(check_paths(memory, paths))
    out.count(commits=memory.commit_count, records=0)
    found = islice(list_in_log_order(memory, select(repo, revisions, options), paths), args.limit)
    records = counting(reversed(list(found)) if args.reverse else found, out)
    if out.as_text:
        brush, layout = choose_brush(), text.render_oneline if args.oneline else text.render_entry
        texts = ("\n".join(layout(record, brush)) + "\n" for record in records)
        page(texts, repo, out, verb=None if args.no_pager else "log")
    else:
        out.write_all(records)


def revisions_and_paths(repo: Repository, args: Namespace) -> tuple[list[str], list[str]]:
    """As with git, a path that exists needs no `--` before it."""
    revisions, paths = list_branch_tips(repo) if args.all else [], list(args.path)
    for word in args.revisions:
        if (named := resolve_revisions(repo, word)) is not None:
            revisions += named
        elif os.path.lexists(word):
            paths.append(word)
        else:
            fix = "run git fetch --unshallow" if repo.is_shallow else "put -- before a deleted path"
            raise LorepipeError(f"'{word}' is neither a revision nor a path here; {fix}")
    return revisions or list(filter(None, [repo.head])), relative_paths(repo, paths)


def git_options(repo: Repository, args: Namespace) -> Iterator[str]:
    for flag, date, edge in (("since", args.since, "00:00:00"), ("until", args.until, "23:59:59")):
        if date is not None:
            check_date(repo, date)
            # Git would fill in the present time of day, and the answer would drift with it.
            yield f"--{flag}={date}" + ("" if end_of_day(date) is None else f" {edge} +0000")
    yield from (f"--author={pattern}" for pattern in args.author)
    yield from (f"--grep={pattern}" for pattern in args.grep)
    yield from ["--regexp-ignore-case"] if args.regexp_ignore_case else []
    yield from ["--first-parent"] if args.first_parent else []


def counting(records: Iterable[Record], out: Output) -> Iterator[Record]:
    record = None
    for record in records:
        out.count(records=1)
        yield record
    if record is None and out.as_text:
        out.write(Notice("no-records", "no records"))


def _limit(text: str) -> int:
    return 0 if text == "0" else parse_count(text)


class GitStyleTool(Tool):
    """Takes `-5` and `-- PATH`, neither of which argparse can tell from a revision."""

    def __call__(self, argv: Sequence[str] | None = None, *, verb: str | None = None) -> int:
        words = iter(sys.argv[1:] if argv is None else argv)
        plain: list[str] = []
        for word in words:
            if word == "--":
                plain += [f"--path={path}" for path in words]
            elif word[:1] == "-" and word[1:].isdigit() and not (plain and plain[-1] in _LIMITS):
                plain += ["-n", word[1:]]
            else:
                plain.append(word)
        return super().__call__(plain, verb=verb)


tool = GitStyleTool(
    name="cl-log",
    about=__doc__,
    example="cl-log --oneline main..HEAD -- src/auth",
    add_arguments=add_arguments,
    run=run,
)
