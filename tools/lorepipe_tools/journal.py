"""Keep the work journal: where the work stands, and which claims were checked."""

import os
from argparse import Namespace

import msgspec

from lorepipe import wire
from lorepipe.cli.journal_arguments import add_verbs
from lorepipe.cli.output import FINDING, Output
from lorepipe.cli.tool import Tool
from lorepipe.errors import LorepipeError
from lorepipe.journal.book import Journal
from lorepipe.journal.rows import Row


def run(args: Namespace, out: Output) -> None:
    for directory in filter(None, args.then_chdir):
        os.chdir(directory)
    if args.db == "":
        raise LorepipeError("--db is empty; name the journal's file")
    journal = Journal.find(".", args.db)
    readers = {"list": _list, "search": _list, "stats": _stats}
    (readers | {"verify": _verify, "handoff": _handoff}).get(args.verb, _write)(journal, args, out)


def _write(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal import writing
    from lorepipe.journal.entries import entries, screened

    shared = {"note": args.note, "tags": args.tags, "tell": out.write}
    if args.verb == "add":
        row = writing.add(journal, **shared)
    elif args.verb == "resolve":
        row = writing.resolve(journal, args.task, **shared)
    elif args.verb == "checkpoint":
        row = writing.checkpoint(
            journal,
            goal=args.goal,
            decision=args.decision,
            next_actions=args.next,
            files=args.files,
            **shared,
        )
    elif args.run != bool(args.command):
        raise LorepipeError("--run and a command go together, as in --run -- make test")
    else:
        row = writing.trace(
            journal,
            claim=args.claim,
            outcome=args.outcome or "",
            command=args.command,
            evidence=args.evidence,
            depends_on=args.depends_on,
            trace_id=args.id,
            **shared,
        )
    out.write_all(entries([row]))
    if screened(row) != row:
        detail = "the entry is stored, but what reads as an order to an agent is not shown"
        out.write(wire.Notice("withheld", detail))


def _read(journal: Journal, out: Output) -> list[Row]:
    rows, gaps = journal.read()
    out.write_all(gaps)
    _note_absence(journal, out)
    return rows


def _note_absence(journal: Journal, out: Output) -> None:
    if not os.path.exists(journal.path):
        out.write(wire.Notice("no-journal", f"there is no journal at {journal.path}"))


def _list(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal.entries import entries, select

    rows = _read(journal, out)
    day, query = vars(args).get("day") or "", vars(args).get("query", "")
    chosen = select(rows, day=day, kind=args.kind or "", query=query)
    if rows and not chosen:
        out.write(wire.Notice("no-match", f"no entry matches, of {len(rows):,}"))
    out.write_all(entries(chosen))


def _stats(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal.entries import tally

    out.write(tally(_read(journal, out)))


def _verify(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.journal.state import work_state
    from lorepipe.journal.verification import report
    from lorepipe.journal.verification.findings import verify

    rows, state = _read(journal, out), None
    try:
        state = work_state(".", journal.path) if any(row.state for row in rows) else None
    except LorepipeError as error:
        out.write(wire.Gap("no-state", f"cannot tell which claims are stale: {error}"))
    verification = verify(rows, state)
    if not verification.passed:
        out.worsen(FINDING)
    if args.format == "json":
        _print_json(report.as_json(verification), out)
    elif args.format == "prompt":
        out.print(report.as_text(verification))
    else:
        out.write_all(report.as_lines(verification))


def _handoff(journal: Journal, args: Namespace, out: Output) -> None:
    from lorepipe.delivery.briefing import DEFAULT_BUDGET
    from lorepipe.journal.handoff.composing import handoff

    budget = args.budget or DEFAULT_BUDGET
    brief = handoff(journal, limit=args.limit, budget=budget, verified=args.verified)
    if args.format == "json":
        _print_json(brief.document(), out)
    else:
        out.write(brief.context)
    out.write_all(brief.gaps)
    _note_absence(journal, out)


def _print_json(document: object, out: Output) -> None:
    out.print(msgspec.json.format(msgspec.json.encode(document)).decode() + "\n")


tool = Tool(
    name="cl-journal",
    about=__doc__,
    example='cl-journal trace --claim "All tests pass" --run -- make test',
    finding="verify found a fault",
    add_arguments=add_verbs,
    run=run,
)
