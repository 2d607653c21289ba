"""Commit with the staged records, or distil the observed conversations for HEAD.

With -m, it runs git commit, and the records that are staged for the change join the message even
where no git hook runs.

Without -m it makes no commit. With this clone's consent (commitlore auto on --local) HEAD's record
is written as a note. Otherwise it waits in commitlore pending.
"""

from argparse import Namespace

from lorepipe.capture import observe, spool
from lorepipe.capture.attach import commit_with_records, consume
from lorepipe.capture.stage import require_policy
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.text import counted
from lorepipe.wire import Notice


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "-m", "--message", action="append", help="commit what is staged, as git does"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the drafts; change nothing")


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    if repo.root is None:
        raise LorepipeError("there is no work tree here; run this in a checkout")
    if args.message is None:
        _distil(repo, args, out)
    elif args.dry_run:
        raise LorepipeError("--dry-run is not for -m; commitlore pending shows what is staged")
    else:
        _commit(repo, "\n\n".join(args.message), args, out)


def _commit(repo: Repository, message: str, args: Namespace, out: Output) -> None:
    if not message.strip():
        raise LorepipeError("the message is empty")
    if not (commit := commit_with_records(repo, message)):
        raise LorepipeError("git made no commit; any staged record still waits for one")
    repo = Repository()
    for line in consume(repo):
        out.write(Notice("suggested", line.removeprefix("lorepipe: ")))
    records = open_memory(repo, args, out, report_gaps=False).of_commits([commit])
    out.write_all(records)
    out.write(Notice("committed", f"made {commit[:12]}, with {counted(len(records), 'record')}"))


def _distil(repo: Repository, args: Namespace, out: Output) -> None:
    if (head := repo.head) is None:
        raise LorepipeError("there is no commit to distil for; run git commit first")
    policy = require_policy(repo)
    if open_memory(repo, args, out).declared_by([head]):
        out.write(Notice("already-recorded", f"{head[:12]} has a record already"))
    elif args.dry_run:
        out.write_all(observe.preview(repo, head, policy) or [_nothing(repo, head)])
    else:
        captures, gaps = observe.distil_head(repo, head, policy)
        out.write_all(gaps)
        out.write_all([each.line() for each in captures] or [_nothing(repo, head)])
        for name in (each.short_id for each in captures if each.phase == "suggested"):
            out.write(Notice("next-step", f"to keep it, run: commitlore pending accept {name}"))


def _nothing(repo: Repository, head: str) -> Notice:
    if not spool.is_on(repo.common_dir):
        detail = "nothing to distil, and observation is off; commitlore start turns it on"
        return Notice("not-observing", detail)
    return Notice("no-decision", f"no observed conversation holds a decision for {head[:12]}")


tool = Tool(
    name="commitlore commit",
    about=__doc__,
    example='commitlore commit -m "Cap the retries"',
    add_arguments=add_arguments,
    run=run,
)
