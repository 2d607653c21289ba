"""Record a decision. With no flags, on a terminal, write it in your editor.

With changes staged, the record goes into their commit's message. Otherwise it
is a note on HEAD, and holds at once. It is authored only if you confirm that
on the terminal or give --authored, and otherwise drafted.

An agent follows each trailer with --quote, to have it checked against what
was said.
"""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from lorepipe.capture import authoring
from lorepipe.capture.editor import can_ask, confirm_authorship, edit_trailers
from lorepipe.capture.quoted import QuotedTrailer, record_quoted
from lorepipe.capture.stage import CaptureSource
from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.setup.git_hooks import warn_if_not_attaching
from lorepipe.wire import Capture, Line, Notice, Trailer

_FLAGS = (
    ("--limit", "Limit", "TEXT", "a constraint that the code must respect"),
    ("--ruled-out", "Ruled-out", '"WHAT | WHY"', "an approach that was dropped"),
    ("--warn", "Warn", "TEXT", "what would go wrong for whoever changes this"),
    ("--forbid", "X-Forbid", '"GLOB | TEXT"', "text that must not be added to those files"),
    ("--quote", "", "TEXT", "the conversation's words for the trailer before it"),
)
_TEMPLATE = [Trailer("Limit", ""), Trailer("Ruled-out", ""), Trailer("Warn", "")]


class _InOrder(Action):
    """Collects trailers and quotes in one list, since a quote belongs to the trailer before it."""

    def __call__(self, _: ArgumentParser, args: Namespace, value: Any, flag: Any = None) -> None:
        args.given = [*(args.given or ()), Trailer(self.const, value)]


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    for flag, key, metavar, about in _FLAGS:
        add(
            flag,
            dest="given",
            action=_InOrder,
            const=key,
            type=parse_text,
            metavar=metavar,
            help=about,
        )
    add("--path", action="append", default=[], metavar="PATH", help="a file or folder it is about")
    add("--expires", type=parse_text, metavar="WHEN", help="YYYY-MM-DD, or a condition")
    add("--commit", metavar="REV", help="write a note on this commit")
    add("--authored", action="store_true", help="it is a person's own decision; do not ask")
    add("--transcript", metavar="FILE", help="for --quote, where the host keeps no transcript")


def run(args: Namespace, out: Output) -> None:
    given: list[Trailer] = args.given or []
    is_quoted = any(not trailer.key for trailer in given)
    if is_quoted and args.authored:
        raise LorepipeError("a record with --quote is drafted; drop --authored")
    if args.transcript and not is_quoted:
        raise LorepipeError("--transcript is for --quote")
    if not given and not can_ask():
        raise LorepipeError("give --limit, --ruled-out, --warn or --forbid, or use a terminal")
    repo = Repository()
    commit = None if args.commit is None else repo.commit(args.commit)
    memory = open_memory(repo, args, out, report_gaps=False)
    extras = [authoring.make_scope(memory, path) for path in args.path]
    extras += [] if args.expires is None else [Trailer("Expires", args.expires)]
    if is_quoted:
        trailers = [*pair_quotes(given), *(QuotedTrailer(t.key, t.value) for t in extras)]
        record_with_quotes(repo, trailers, commit, args.transcript, out)
    elif given:
        report(repo, record(memory, [*given, *extras], commit, args), out)
    else:
        authoring.choose_destination(repo, commit)  # Fail before anything is typed.
        with edit_trailers(memory, "record", _TEMPLATE) as typed:
            lines = record(memory, [*typed, *extras], commit, args)
        report(repo, lines, out)


def record(
    memory: Memory, trailers: Sequence[Trailer], commit: str | None, args: Namespace
) -> list[Line]:
    new = authoring.plan_record(memory, trailers, commit)
    return authoring.write(memory, new, authored=args.authored or confirm_authorship(new))


def pair_quotes(given: Sequence[Trailer]) -> list[QuotedTrailer]:
    """Give each quote to the trailer before it. Leading quotes go with the first trailer."""
    owner = next((each for each in given if each.key), None)
    if owner is None:
        raise LorepipeError("--quote follows a --limit, --ruled-out, --warn or --forbid")
    paired = []
    for each in given:
        owner = each if each.key else owner
        paired.append(QuotedTrailer(owner.key, owner.value, "" if each.key else each.value))
    return paired


def record_with_quotes(
    repo: Repository,
    trailers: Sequence[QuotedTrailer],
    commit: str | None,
    transcript: str | None,
    out: Output,
) -> None:
    source = CaptureSource.of_file(transcript) if transcript else None
    pending, rejections, gaps, paths = record_quoted(
        repo, trailers, commit=commit, transcript=source
    )
    out.write_all([*rejections, *gaps])
    if pending.drafts:
        fate, reach = authoring.describe_fate(pending), authoring.describe_reach(paths)
        notice = Notice("recorded", f"{pending.record_ids[0]} {fate}, and {reach}")
        # Once it is in a note, the capture's own id and expiry mean nothing to a reader.
        is_done = out.as_text and pending.phase == "consumed"
        report(repo, [*pending.drafts, notice] if is_done else [pending.line(), notice], out)
        out.forgive_findings()


def report(repo: Repository, lines: Sequence[Line], out: Output) -> None:
    out.write_all(lines)
    out.count(records=1)
    if any(isinstance(line, Capture) and line.phase == "staged" for line in lines):
        out.write_all(warn_if_not_attaching(repo))


tool = Tool(
    name="cl-record",
    about=__doc__,
    example='cl-record --ruled-out "Redis | one more service to run" --path src/sessions.py',
    add_arguments=add_arguments,
    run=run,
    finding="no quoted trailer passed",
)
