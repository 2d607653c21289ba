"""Start or stop observing agents' conversations in this clone.

While it is on, prompts and replies are kept under the git directory, with
secrets masked, and each commit drafts a record from those that led to it.
Stopping deletes what is kept. Pending suggestions stay.
"""

from argparse import SUPPRESS, Namespace
from collections.abc import Iterator

from lorepipe.capture import observe, spool
from lorepipe.capture.policy import load_policy
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.setup.git_hooks import check_hooks
from lorepipe.wire import Notice, Setting


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", choices=("start", "stop"), help=SUPPRESS)
    parser.add_argument(
        "--keep", action="store_true", help="when stopping, keep the spool for later commits"
    )


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    if args.action == "stop":
        out.write(observe.stop(repo, keep=args.keep))
    elif args.keep:
        raise LorepipeError("--keep is for commitlore stop")
    else:
        out.write(observe.start(repo))
        out.write_all(next_steps(repo))
    if not out.as_text:
        out.write(Setting("observation", spool.is_on(repo.common_dir), "this clone"))


def next_steps(repo: Repository) -> Iterator[Notice]:
    policy = load_policy(repo)
    if any(check.status == "fail" for check in check_hooks(repo)):
        yield Notice("next-step", "next: run commitlore init, since the git hooks are not set up")
    if policy.mode == "off":
        yield Notice("capture-off", "the capture policy is off, so nothing will be drafted")
    elif not policy.has_local_consent:
        detail = "drafts wait in commitlore pending; commitlore auto on --local attaches them"
        yield Notice("suggesting", detail)


tool = Tool(
    name="commitlore",
    about=__doc__,
    example="commitlore start",
    add_arguments=add_arguments,
    run=run,
)
