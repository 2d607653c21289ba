"""Distil the observed conversations that led to HEAD into a record for it.

It makes no commit. With this clone's consent (commitlore auto on --local) the
record is written as a note. Otherwise it waits in commitlore pending.
"""

from argparse import Namespace

from lorepipe.capture import observe, spool
from lorepipe.capture.stage import require_policy
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.wire import Notice


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the drafts; change nothing")


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    if repo.root is None:
        raise LorepipeError("conversations are observed in a work tree; run this in one")
    if (head := repo.head) is None:
        raise LorepipeError("there is no commit to distil for; run git commit first")
    policy = require_policy(repo)
    if open_memory(repo, args, out).declared_by([head]):
        out.write(Notice("already-recorded", f"{head[:12]} has a record already"))
    elif args.dry_run:
        out.write_all(observe.preview(repo, head, policy) or [_nothing(repo, head)])
    else:
        captures = observe.distil_head(repo, head, policy)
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
    example="commitlore commit --dry-run",
    add_arguments=add_arguments,
    run=run,
)
