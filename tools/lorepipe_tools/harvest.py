"""Draft records from a conversation: with no model, with yours, or by printing a prompt."""

import os
from argparse import Namespace

import msgspec

from lorepipe.capture.drafts import CheckedDraft, read_drafts
from lorepipe.capture.harvest import TIMEOUT, get_model_command, harvest
from lorepipe.capture.pending import diff_of
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.prompt import build_prompt
from lorepipe.cli import tool as numbers
from lorepipe.cli.input import parse_text, read_text
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import DIFF_LIMIT, LINE_LIMIT, LorepipeError
from lorepipe.files import write_whole
from lorepipe.git.repository import Repository
from lorepipe.transcripts.read import open_transcript
from lorepipe.wire import Draft, Notice, Prompt


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--transcript", metavar="FILE", help="from Claude Code, Codex or Gemini, or plain text")
    add("--diff", metavar="FILE", help="the change (default: what is staged)")
    way = parser.add_mutually_exclusive_group().add_argument
    way("--prompt-only", action="store_true", help="print a prompt for an agent to answer")
    way(
        "--with",
        dest="command",
        metavar="CMD",
        help="pipe the prompt to CMD (default: local commitlore.harvestWith, else no model)",
    )
    way("--draft", metavar="FILE", help="check the shape of this draft instead")
    add("--out", metavar="FILE", help="write the draft's JSON, or the prompt, to FILE")
    add(
        "--max-records", type=numbers.parse_count, metavar="N", help="default: as the policy allows"
    )
    add(
        "--timeout",
        type=numbers.parse_seconds,
        default=TIMEOUT,
        metavar="SECONDS",
        help="how long CMD may take (default: %(default)g)",
    )


def run(args: Namespace, out: Output) -> None:
    _check_files(args)
    if args.draft is not None:
        text = read_text(args.draft, LINE_LIMIT._replace(kind="a draft"))
        _deliver(read_drafts(text), args, out)
        return
    conversation = open_transcript(args.transcript)
    repo = Repository.find()
    diff = _diff(args, repo)
    allowed = args.max_records or (load_policy(repo) if repo else Policy()).max_records_per_commit
    if args.prompt_only:
        prompt = build_prompt(conversation, diff, max_records=allowed)
        if args.out:
            _save(args.out, prompt.encode(), "the prompt", out)
        else:
            out.write(Prompt(prompt))
    else:
        command = get_model_command(repo) if args.command is None else args.command
        outcomes = harvest(conversation, diff, command, args.timeout, allowed)
        if args.transcript != "-" and os.path.isfile(args.transcript):
            for draft in (each for each in outcomes if isinstance(each, Draft)):
                draft.transcript = parse_text(os.path.realpath(args.transcript))
        _deliver(_at_most(allowed, outcomes, out), args, out)
    out.write_all(conversation.gaps)


def _check_files(args: Namespace) -> None:
    if args.transcript is None and args.draft is None:
        raise LorepipeError("name the conversation with --transcript FILE, or - for stdin")
    if [args.transcript, args.diff, args.draft].count("-") > 1:
        raise LorepipeError("stdin can hold only one of the inputs; name a file for the other")
    if args.out == "-":
        args.out = None
    if args.out and os.path.exists(args.out):
        if not os.path.isfile(args.out):
            raise LorepipeError(f"{parse_text(args.out)} is not a plain file; change --out")
        for name in filter(None, [args.transcript, args.diff]):
            if os.path.exists(name) and os.path.samefile(name, args.out):
                raise LorepipeError(f"--out would overwrite {parse_text(name)}; name another")


def _diff(args: Namespace, repo: Repository | None) -> str:
    if args.diff is not None:
        return read_text(args.diff, DIFF_LIMIT)
    if repo is None or repo.root is None:
        raise LorepipeError("nothing can be staged outside a git work tree; give --diff FILE")
    return diff_of(repo, None)


def _at_most(allowed: int, outcomes: list[CheckedDraft], out: Output) -> list[CheckedDraft]:
    surplus = [index for index, each in enumerate(outcomes) if isinstance(each, Draft)][allowed:]
    if surplus:
        detail = f"kept the first {allowed} of {allowed + len(surplus)} drafts"
        out.write(Notice("too-many-records", f"{detail}; --max-records allows more"))
    left_out = set(surplus)
    return [each for index, each in enumerate(outcomes) if index not in left_out]


def _deliver(outcomes: list[CheckedDraft], args: Namespace, out: Output) -> None:
    drafts = [each for each in outcomes if isinstance(each, Draft)]
    out.write_all(each for each in outcomes if not (args.out and isinstance(each, Draft)))
    out.count(records=len(drafts))
    if args.out:
        _save(args.out, _document(drafts), "the draft", out)
    if not outcomes:
        out.write(Notice("no-draft", "nothing to record, as with most commits"))


def _document(drafts: list[Draft]) -> bytes:
    """Format drafts as CommitLore's JSON, which allows no other fields."""
    records = [
        {"trailers": draft.trailers, "evidence": draft.evidence}
        | ({"commit": draft.commit} if draft.commit else {})
        for draft in drafts
    ]
    return msgspec.json.format(msgspec.json.encode({"records": records})) + b"\n"


def _save(path: str, content: bytes, what: str, out: Output) -> None:
    write_whole(path, content)
    out.write(Notice("written", f"wrote {what} to {parse_text(path)}"))


tool = Tool(
    name="cl-harvest",
    about=__doc__,
    example="cl-harvest --transcript chat.jsonl | cl-harvest-verify --transcript chat.jsonl",
    add_arguments=add_arguments,
    run=run,
    finding="a draft is malformed",
)
