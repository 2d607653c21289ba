"""Show or set whether records may be captured and attached without asking.

`on` lets an agent stage records unattended. `on --local` is also this clone's
consent to attach what was observed. `off` ends both.
"""

from argparse import Namespace
from collections.abc import Iterator
from typing import get_args

from lorepipe.capture.policy import DEFAULT, LOCAL, Mode, Policy, load_policy, why_no_consent
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.setup.capture_policy import set_policy
from lorepipe.setup.edits import carry_out
from lorepipe.wire import Notice, Setting

_UNATTENDED = {"on": True, "off": False}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    actions = [*_UNATTENDED, "status"]
    add("action", nargs="?", choices=actions, metavar="ACTION", help="on, off or status (default)")
    add("--local", action="store_true", help="for this work tree alone, in a file kept out of git")
    add("--mode", choices=get_args(Mode), metavar="MODE", help="set the mode: auto, suggest or off")


def run(args: Namespace, out: Output) -> None:
    if args.mode and args.action == "status":
        raise LorepipeError("status changes nothing; drop it to set --mode")
    repo = Repository()
    policy = load_policy(repo)
    unattended = _UNATTENDED.get(args.action)
    if unattended is not None or args.mode:
        edits = set_policy(repo, policy, unattended=unattended, mode=args.mode, local=args.local)
        out.write_all(carry_out(edits, dry_run=False))
        policy = load_policy(repo)
    out.write_all(settings(policy))
    if policy.error:
        raise LorepipeError(policy.error)
    if (unattended and not policy.unattended) or args.mode not in (None, policy.mode):
        out.write(Notice("overridden", f"{LOCAL} overrides that here; add --local to change it"))
    if policy.local and (objection := why_no_consent(repo)):
        out.write(Notice("no-consent", f"{objection.cause}, so it is no consent; {objection.fix}"))
    out.write(Notice("policy", meaning(policy)))


def settings(policy: Policy) -> Iterator[Setting]:
    for key, value in policy.values.items():
        yield Setting(key, value, policy.source(key))
    yield Setting("local_consent", policy.has_local_consent, LOCAL if policy.local else DEFAULT)
    in_force = [] if policy.error else [file.name for file in reversed(policy.files)]
    yield Setting("policy_identity_hash", policy.identity, " over ".join(in_force) or DEFAULT)


def meaning(policy: Policy) -> str:
    if policy.mode == "off":
        return "capture is off: nothing is staged or attached"
    if policy.mode == "suggest":
        return "unattended capture is off: every record waits in commitlore pending until accepted"
    if policy.has_local_consent:
        return "unattended capture is on: verified records are attached without asking"
    if policy.unattended:
        return (
            "unattended capture is on for agents that stage a record; what is only observed"
            " waits as a suggestion until you run commitlore auto on --local"
        )
    return "unattended capture is off: a record is attached only when someone asks for it"


tool = Tool(
    name="commitlore auto",
    about=__doc__,
    example="commitlore auto on --local",
    add_arguments=add_arguments,
    run=run,
)
