"""Carry the records of a range of commits into their squash, each with its own id and paths.

Without --target or --message-file, print them and change nothing.
"""

import argparse
import os
from collections.abc import Sequence

from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.files import write_whole
from lorepipe.git.note_refs import NOTES_REF
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import resolve_squashed_range
from lorepipe.protocol.screen import screen_all
from lorepipe.render.text import plain
from lorepipe.rewrites.inherit import CarriedRecord, inherit, select_for_writing
from lorepipe.rewrites.squash import Preserved, format_paragraphs, preserve, preserve_in_message
from lorepipe.rewrites.stranded import write_verdicts
from lorepipe.wire import Change, Notice, Record


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("range", metavar="BASE..HEAD", help="the squashed commits, or COMMIT^! for one")
    add("--target", metavar="REV", help="add the records to the note of this commit")
    add("--message-file", metavar="FILE", help="add the records to the message in FILE")
    add("--force", action="store_true", help="replace the note's records of the same ids")
    add(
        "--exclude-record-id",
        dest="exclude",
        action="append",
        default=[],
        metavar="ID",
        help="leave this record out; may be repeated",
    )


def run(args: argparse.Namespace, out: Output) -> None:
    repo = Repository()
    _, commits, gaps = resolve_squashed_range(repo, args.range)
    if not commits:
        raise LorepipeError(f"{args.range} holds no commits; write BASE..TIP, as before the squash")
    target = None if args.target is None else repo.commit(args.target)
    changes = []
    if args.message_file is not None:
        result = _into_message(repo, commits, args)
        changes += _change(result, os.path.abspath(args.message_file), "the message")
        out.write_all(result.notices)
    if target:
        result = preserve(repo, commits, target, exclude=args.exclude, force=args.force)
        changes += _change(result, NOTES_REF, f"the note on {target[:12]}")
    if target or args.message_file is not None:
        write_verdicts(repo, "dismissed", args.exclude)
    if is_preview := target is None and args.message_file is None:
        found = inherit(repo, commits, onto=repo.head, exclude=args.exclude)
        records, notices = select_for_writing(found, ())
        result = Preserved(records, notices=[*found.notices, *notices])
    lines = screen_all([record.record(target) for record in result.records])
    if not out.as_text:
        out.write_all(lines)
    elif is_preview:
        _print(result.records, lines, out)
    if not lines:
        out.write(Notice("no-records", f"{args.range} has no records to carry"))
    elif not changes and not is_preview:
        out.write(Notice("unchanged", "nothing was written, since no record is lacking"))
    out.count(commits=len(commits), records=len(lines))
    out.write_all([*changes, *result.notices, *gaps])


def _into_message(repo: Repository, commits: list[str], args: argparse.Namespace) -> Preserved:
    path = args.message_file
    if path in ("", "-"):
        raise LorepipeError("--message-file needs a file, since it is edited in place")
    DIFF_LIMIT.check(os.path.getsize(path), path)
    with open(path, "rb") as file:
        before = file.read()
    found = inherit(repo, commits, onto=repo.head, exclude=args.exclude)
    after, result = preserve_in_message(repo, found, before)
    if result.written or result.removed:
        write_whole(path, after)
    return result


def _change(result: Preserved, path: str, place: str) -> list[Change]:
    count = len(result.written)
    detail = f"{count} record{'' if count == 1 else 's'} written to {place}"
    return [Change(path, "update", detail, applied=True)] if count or result.removed else []


def _print(records: Sequence[CarriedRecord], lines: Sequence[Record], out: Output) -> None:
    readable = [record for record, r in zip(records, lines, strict=True) if r.trust != "blocked"]
    text = "\n".join(format_paragraphs(readable))
    out.print("\n".join(map(plain, text.split("\n"))))
    if withheld := len(records) - len(readable):
        detail = f"{withheld} not shown, for reading as an order to an agent; --target keeps them"
        out.write(Notice("withheld", detail))


tool = Tool(
    name="cl-squash-preserve",
    about=__doc__,
    example="cl-squash-preserve main..feature --target HEAD",
    add_arguments=add_arguments,
    run=run,
)
