"""Count the three tiers: working memory, records on this branch only, and records on trunk."""

import os
from argparse import Namespace

from lorepipe.capture.spool import Spool, is_on
from lorepipe.capture.suggestions import list_waiting
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool, describe
from lorepipe.files import State
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import current_branch, find_trunk
from lorepipe.history.view import View
from lorepipe.rewrites.stranded import report_stranded
from lorepipe.wire import Gap, Notice, Tiers


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--no-index", action="store_true", help="read git afresh; store nothing")
    parser.set_defaults(mine=False)


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    trunk = find_trunk(repo)
    memory = open_memory(repo, args, out)
    counts, spool = memory.ask(View.count_tiers), Spool(repo.git_dir).summary()
    tiers = Tiers(
        branch=current_branch(repo),
        trunk=trunk,
        observing=is_on(repo.common_dir),
        conversations=spool.conversations,
        turns=spool.turns,
        pending=count_pending(repo, out),
        records=counts.total(),
        branch_records=counts["branch"] if trunk else None,
        trunk_records=counts["trunk"] if trunk else None,
    )
    out.write(tiers)
    if repo.head and not trunk:
        detail = (
            "there is no trunk to compare with; name it with git config commitlore.trunk BRANCH"
        )
        out.write(Notice("no-trunk", detail))
    out.write_all(report_stranded(repo, memory))
    out.count(commits=memory.commit_count, records=tiers.records)


def count_pending(repo: Repository, out: Output) -> int:
    try:
        # Opening the store would create it.
        captures, gaps = (
            list_waiting(repo) if os.path.isdir(State.PENDING.under(repo.git_dir)) else ([], [])
        )
    except OSError as error:
        captures, gaps = [], [Gap("unreadable", f"cannot count the captures: {describe(error)}")]
    out.write_all(gaps)
    return len(captures)


tool = Tool(
    name="commitlore status",
    about=__doc__,
    example="commitlore status",
    add_arguments=add_arguments,
    run=run,
)
