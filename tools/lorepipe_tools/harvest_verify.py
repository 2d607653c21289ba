"""Check drafts against the transcript and the diff that they quote, and say why any fails."""

import argparse
import os
from collections.abc import Sequence

from lorepipe.capture.pending import diff_of
from lorepipe.capture.verify import verify
from lorepipe.cli.drafts import load_drafts
from lorepipe.cli.input import read_text
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.protocol.keys import REFERENCE_KEYS
from lorepipe.transcripts.read import open_transcript
from lorepipe.wire import Draft, Notice


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--transcript", metavar="FILE", help="the conversation that the drafts quote (required)")
    add("--draft", metavar="FILE", default="-", help="draft JSON or a stream (default: stdin)")
    add("--diff", metavar="FILE", help="the change that they quote (default: the staged diff)")


def run(args: argparse.Namespace, out: Output) -> None:
    if not args.transcript:
        raise LorepipeError("name the conversation that the drafts quote, with --transcript FILE")
    if [args.transcript, args.draft, args.diff].count("-") > 1:
        raise LorepipeError("only one input can be stdin; name the others' files")
    outcomes = load_drafts(args.draft, out)
    conversation = open_transcript(args.transcript)
    drafts = [each for each in outcomes if isinstance(each, Draft)]
    repo = Repository.find() if drafts else None
    memory = _memory(repo, drafts, args, out) if repo else None
    outcomes = verify(outcomes, conversation, _diff(args.diff, repo), memory)
    passed = [each for each in outcomes if isinstance(each, Draft)]
    for draft in passed:
        draft.transcript = _lasting_path(args.transcript)
    out.count(records=len(passed))
    out.write_all([*outcomes, *conversation.gaps])
    if not outcomes:
        out.write(Notice("no-drafts", "there was no draft to check"))


def _diff(name: str | None, repo: Repository | None) -> str:
    if name is not None:
        return read_text(name, DIFF_LIMIT)
    return diff_of(repo, None) if repo and repo.root else ""


def _memory(
    repo: Repository, drafts: Sequence[Draft], args: argparse.Namespace, out: Output
) -> Memory:
    """Open the history. Its gaps matter only to a draft that refers to another record."""
    refers = any(t.key in REFERENCE_KEYS for draft in drafts for t in draft.trailers)
    return open_memory(repo, args, out, report_gaps=refers)


def _lasting_path(name: str) -> str | None:
    """Return the path where a later stage can read the transcript, which a pipe lacks."""
    path = os.path.realpath(name)
    return path if name != "-" and os.path.isfile(path) and path.isprintable() else None


tool = Tool(
    name="cl-harvest-verify",
    about=__doc__,
    example="cl-harvest --transcript t.jsonl | cl-harvest-verify --transcript t.jsonl",
    add_arguments=add_arguments,
    run=run,
    finding="a draft was rejected",
)
