"""Restore the records that a rewrite left behind, though their changes are still in HEAD.

Each goes into the note of the commit that has its change, with its own paths, as a claim.
"""

from argparse import Namespace
from collections.abc import Sequence

from lorepipe.cli.memory import open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.files import State
from lorepipe.git.note_refs import NOTES_REF
from lorepipe.git.repository import Repository
from lorepipe.protocol.screen import screen_all, shown
from lorepipe.rewrites.safety_net import restore
from lorepipe.rewrites.stranded import (
    Stranded,
    Stranding,
    look_up,
    select_unsettled,
    write_verdicts,
)
from lorepipe.text import counted
from lorepipe.wire import Change, Notice


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="only these, even if dismissed (default: all)")
    add("--dismiss", action="store_true", help="let them go, and never list them again")
    add("-n", "--dry-run", action="store_true", help="say what would happen, and change nothing")


def run(args: Namespace, out: Output) -> None:
    repo = Repository()
    if repo.is_rebasing:
        raise LorepipeError("a rebase is in progress; finish or abort it, then run this again")
    found = look_up(repo, open_memory(repo, args, out, report_gaps=False))
    out.write_all(found.notices)
    if found.unjudged:
        commits = counted(len(found.unjudged), "commit")
        detail = (
            f"HEAD lacks records from the notes of {commits} that this"
            " clone no longer has, or never fetched, so their changes cannot be looked for; to read"
            f" one: git notes --ref=commitlore show {found.unjudged[0]}"
        )
        out.write(Notice("unsearched", detail))
    chosen = _choose(repo, found, args.ids)
    if not chosen:
        out.write(Notice("nothing-stranded", "no record is waiting to be recovered"))
    elif args.dismiss:
        _dismiss(repo, chosen, args.dry_run, out)
    else:
        _restore(repo, chosen, found, args.dry_run, out)
    out.count(records=len(chosen))


def _choose(repo: Repository, found: Stranding, ids: Sequence[str]) -> list[Stranded]:
    if unknown := set(ids).difference(each.ref for each in found.stranded):
        raise LorepipeError(
            f"{shown(min(unknown)) or 'an empty id'} names no record that was left behind;"
            " commitlore recover --dry-run lists them"
        )
    named = [each for each in found.stranded if each.ref in ids]
    return named or select_unsettled(repo, found.stranded)


def _dismiss(repo: Repository, chosen: Sequence[Stranded], dry_run: bool, out: Output) -> None:
    if not dry_run:
        write_verdicts(repo, "dismissed", (each.ref for each in chosen))
    for each in chosen:
        detail = f"dismiss record {each.name}"
        out.write(
            Change(State.SETTLED.under(repo.common_dir), "update", detail, applied=not dry_run)
        )


def _restore(
    repo: Repository, chosen: Sequence[Stranded], found: Stranding, dry_run: bool, out: Output
) -> None:
    for new, given in restore(repo, chosen, found, dry_run=dry_run).items():
        if not out.as_text or dry_run:
            out.write_all(screen_all([record.record(new) for record in given.written]))
        for record in given.written:
            detail = f"restore record {record.name} to the note on {new[:12]}"
            out.write(Change(NOTES_REF, "update", detail, applied=not dry_run))
        out.write_all(given.notices)


tool = Tool(
    name="commitlore recover",
    about=__doc__,
    example="commitlore recover --dry-run",
    add_arguments=add_arguments,
    run=run,
)
