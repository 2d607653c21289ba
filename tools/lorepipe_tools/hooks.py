"""Install, uninstall or list the git hooks, keeping any hooks that are already there."""

import argparse

from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.git.repository import Repository
from lorepipe.setup import git_hooks
from lorepipe.setup.edits import carry_out
from lorepipe.wire import Notice

_PLANS = {"install": git_hooks.install, "uninstall": git_hooks.uninstall}


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=[*_PLANS, "status"],
        default="status",
        metavar="ACTION",
        help="install, uninstall or status (the default)",
    )
    parser.add_argument("--dry-run", action="store_true", help="show the changes; make none")


def run(args: argparse.Namespace, out: Output) -> None:
    repo = Repository()
    if args.action == "status":
        out.write_all(git_hooks.check_hooks(repo))
        return
    edits = _PLANS[args.action](repo)
    out.write_all(carry_out(edits, dry_run=args.dry_run))
    if not edits:
        out.write(Notice("unchanged", f"nothing to {args.action}"))
    if args.action == "install" and not args.dry_run:
        out.write_all(check for check in git_hooks.check_hooks(repo) if check.status != "pass")


tool = Tool(
    name="commitlore hooks",
    about=__doc__,
    example="commitlore hooks install --dry-run",
    add_arguments=add_arguments,
    run=run,
    finding="git would not run one of the hooks",
)
