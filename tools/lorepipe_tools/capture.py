"""Verify drafted records, and stage those that pass for the next commit.

With no STEP it runs the whole transaction, on --draft or on stdin. Given no
draft at all, it prepares a capture and prints the prompt.

  prepare     bind a capture to the staged change, and print the prompt
  verify ID   check a draft against the transcript and that change
  stage ID    have the next commit take the records
  gc          delete the captures that have expired
"""

import os
from argparse import Namespace

from lorepipe.capture import stage, suggestions
from lorepipe.capture.pending import Pending, announce
from lorepipe.capture.policy import load_policy
from lorepipe.capture.stage import CaptureSource, Outcome
from lorepipe.cli.drafts import parse_draft_input, read_draft_text
from lorepipe.cli.input import parse_text, read_text
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.setup.git_hooks import warn_if_not_attaching
from lorepipe.wire import Draft, Notice, Prompt, Rejection

Drafts = list[Draft | Rejection]

_TAKES = {
    None: {"transcript", "draft", "diff", "commit", "unattended"},
    "prepare": {"transcript", "commit", "unattended"},
    "verify": {"id", "transcript", "draft", "diff"},
    "stage": {"id"},
    "gc": set(),
}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    steps = list(filter(None, _TAKES))
    add("step", nargs="?", choices=steps, metavar="STEP", help="run one step alone")
    add("id", nargs="?", type=parse_text, metavar="ID", help="the id that prepare printed")
    add("--nonce", type=parse_text, metavar="ID", help="another way to give the ID")
    add("--transcript", metavar="FILE", help="the conversation (default: the one the drafts name)")
    add("--draft", metavar="FILE", help="draft JSON, or our stream (default: stdin)")
    add("--diff", metavar="FILE", help="the diff that was drafted from, which must be staged")
    add("--commit", metavar="REV", help="capture for this commit, which is already made")
    add("--unattended", action="store_true", default=None, help="refuse unless the policy consents")


def run(args: Namespace, out: Output) -> None:
    check_arguments(args)
    repo = Repository()
    if args.step == "gc":
        removed, gaps = suggestions.collect(repo)
        out.write_all([*removed, *gaps])
        return
    if error := load_policy(repo).error:
        out.write(Notice("invalid-policy", error))
    if args.step == "stage":
        report(repo, stage.stage(repo, args.id), out)
        return
    drafts = None if args.step == "prepare" else given_drafts(args, out)
    diff = read_text(args.diff, DIFF_LIMIT) if args.diff else None
    if args.step == "verify":
        if drafts is None:
            raise LorepipeError("verify needs a draft; give --draft FILE, or pipe one in")
        source = CaptureSource.of_file(args.transcript) if args.transcript else None
        conclude(repo, stage.verify(repo, args.id, drafts, source, diff), out)
        return
    source, unattended = source_of(args, drafts), bool(args.unattended)
    commit = None if args.commit is None else repo.commit(args.commit)
    if drafts is None:
        prepared = stage.prepare(repo, source, unattended=unattended, commit=commit)
        lines = [prepared.pending.line(), Prompt(prepared.prompt, commit)]
        out.write_all([*lines, *source.conversation.gaps])
        return
    done = stage.capture(repo, drafts, source, diff=diff, unattended=unattended, commit=commit)
    conclude(repo, done, out)


def check_arguments(args: Namespace) -> None:
    args.id = args.id or args.nonce
    takes = _TAKES[args.step]
    for name in sorted(set().union(*_TAKES.values()) - takes):
        if getattr(args, name) is not None:
            flag = "ID" if name == "id" else f"--{name}"
            raise LorepipeError(f"{args.step or 'a whole capture'} takes no {flag}")
    if "id" in takes and not args.id:
        raise LorepipeError(f"{args.step} needs the ID that prepare printed")
    if [args.transcript, args.draft, args.diff].count("-") > 1:
        raise LorepipeError("only one of --transcript, --draft and --diff can be stdin")


def given_drafts(args: Namespace, out: Output) -> Drafts | None:
    if args.draft is None and (os.isatty(0) or "-" in (args.transcript, args.diff)):
        return None
    text = read_draft_text(args.draft or "-")
    return parse_draft_input(text, out) if text.strip() or args.draft else None


def source_of(args: Namespace, drafts: Drafts | None) -> CaptureSource:
    """Open the conversation to verify against. Stdin can be forged, so one is always needed."""
    if args.transcript:
        return CaptureSource.of_file(args.transcript)
    named = {draft.transcript for draft in drafts or () if isinstance(draft, Draft)}
    if drafts is not None and not named:
        return CaptureSource.of_text("")
    if len(named) == 1 and (path := named.pop()) and os.path.isfile(path):
        return CaptureSource.of_file(path)
    raise LorepipeError("a capture is verified against its conversation; give --transcript FILE")


def conclude(repo: Repository, outcome: Outcome, out: Output) -> None:
    out.write_all([*outcome.rejections, *outcome.gaps])
    report(repo, outcome.pending, out)
    if outcome.pending.drafts:
        out.forgive_findings()


def report(repo: Repository, pending: Pending, out: Output) -> None:
    out.write(pending.line())
    out.count(records=len(pending.drafts))
    if pending.phase == "suggested":
        out.write(Notice("suggested", announce(pending).removeprefix("lorepipe: ")))
    if pending.is_staged:
        out.write_all(warn_if_not_attaching(repo))
    if pending.is_staged and not pending.binding.files:
        fix = "run git add before capturing, or it will wait as a suggestion"
        out.write(Notice("nothing-staged", f"only an empty commit takes the record; {fix}"))
    elif pending.is_staged and out.as_text:
        out.write(Notice("next-step", "next: git commit, which adds the record to its message"))


tool = Tool(
    name="cl-capture",
    about=__doc__,
    example="cl-capture --transcript session.jsonl --draft draft.json && git commit",
    add_arguments=add_arguments,
    run=run,
    finding="drafts were rejected, and none passed",
)
