"""Give past commits reconstructed records, as notes, from their own messages and diffs.

History is never rewritten. Run it again to go on where it stopped. A model is
given the most promising commits first.
With --from-lore, the records come from Lore's decision files instead.
"""

import argparse
from collections.abc import Iterator

from lorepipe.capture.backfill import Answers, Backfill, FindDescription, sort_answers
from lorepipe.capture.drafts import list_answered_commits
from lorepipe.capture.harvest import TIMEOUT, get_model_command
from lorepipe.cli import tool as numbers
from lorepipe.cli.drafts import parse_draft_input, read_draft_text
from lorepipe.cli.memory import ProgressBar, open_memory
from lorepipe.cli.tool import Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_by_date, resolve_range
from lorepipe.text import counted
from lorepipe.wire import Line, Notice

_DEFAULT_LIMIT = 50


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("revisions", nargs="?", metavar="RANGE", help="A..B, or a tip to go back from (HEAD)")
    add("--range", metavar="A..B", help="the same as RANGE")
    add(
        "--limit",
        type=numbers.parse_count,
        metavar="N",
        help=f"examine at most N commits (default: {_DEFAULT_LIMIT}, or all of a range or draft)",
    )
    add("--dry-run", action="store_true", help="show the records, and write nothing")
    add("--again", action="store_true", help="also examine commits that gave nothing before")
    add("--estimate", action="store_true", help="count a model's calls and tokens; spend none")
    add("--with-prs", action="store_true", help="also read pull requests' descriptions")
    add(
        "--batch",
        type=numbers.parse_count,
        default=10,
        metavar="N",
        help="commits a call (default: 10)",
    )
    add(
        "--jobs",
        type=numbers.parse_count,
        default=4,
        metavar="N",
        help="calls at once (default: 4)",
    )
    way = parser.add_mutually_exclusive_group().add_argument
    way("--prompt-only", action="store_true", help="print a prompt for each commit")
    way("--draft", metavar="FILE", help="take the answers to those prompts from FILE, or - (stdin)")
    way(
        "--with",
        dest="command",
        metavar="CMD",
        help="ask this model command (default: local commitlore.harvestWith, else the distiller)",
    )
    way(
        "--from-lore",
        nargs="?",
        const=True,
        metavar="DIR",
        help="import Lore's decisions and staging from DIR (default: the nearest .lore)",
    )
    add(
        "--timeout",
        type=numbers.parse_seconds,
        default=TIMEOUT,
        metavar="SECONDS",
        help="how long the model may take for each call (default: %(default)s)",
    )


def run(args: argparse.Namespace, out: Output) -> None:
    if args.estimate and (args.prompt_only or args.draft or args.from_lore):
        raise LorepipeError("--estimate is for a model command; drop the other source of drafts")
    if args.from_lore is None:
        _reconstruct(args, out)
    else:
        _import_lore(args, out)


def _import_lore(args: argparse.Namespace, out: Output) -> None:
    from lorepipe.capture.lore_files import find_folder, list_files
    from lorepipe.capture.lore_import import LoreImport

    if args.revisions or args.range or args.limit or args.again or args.with_prs:
        raise LorepipeError(
            "--from-lore takes the whole folder, so no range, --limit, --again or --with-prs"
        )
    repo = Repository()
    given = None if args.from_lore is True else args.from_lore
    files = list(list_files(find_folder(given, repo.root)))
    lore = LoreImport(open_memory(repo, args, out), dry_run=args.dry_run)
    with ProgressBar("Importing decisions", files.__len__) as bar:
        lines = lore.run(files, bar.advance)
    out.write_all([*lines, lore.summary()])
    out.count(records=len(lore.drafts))


def _reconstruct(args: argparse.Namespace, out: Output) -> None:
    if args.revisions is not None and args.range is not None:
        raise LorepipeError("give the range once, with or without --range")
    revisions = args.range if args.revisions is None else args.revisions
    repo = Repository()
    answers = None if args.draft is None else _answers(repo, args.draft, out)
    if answers and revisions is None:
        tips = shas = list(answers.by_commit)
    else:
        shas = _commits(repo, revisions, out)
        tips = shas[:1]
        shas = [sha for sha in shas if not answers or sha in answers.by_commit]
    memory = open_memory(repo, args, out)
    if beyond := sorted(set(tips) - memory.held(tips)):
        memory = memory.seen_from([*memory.tips, *beyond])
    limit = args.limit or (None if answers or ".." in (revisions or "") else _DEFAULT_LIMIT)
    backfill = Backfill(
        memory,
        shas,
        limit=limit,
        dry_run=args.dry_run,
        again=args.again,
        find_description=_open_descriptions(repo) if args.with_prs else None,
    )
    try:
        for line in _lines(backfill, repo, args, answers):
            out.write_all([line])
    finally:
        out.write_all(backfill.past.gaps)
        out.count(commits=backfill.examined, records=backfill.writer.records)
    if answers and not backfill.has_more and (left := len(answers.by_commit) - backfill.examined):
        why = "already recorded, or outside the range"
        out.write(Notice("skipped", f"skipped {counted(left, 'commit')} of the draft: {why}"))
    out.write(_summary(backfill, args))


def _open_descriptions(repo: Repository) -> FindDescription:
    from lorepipe.ci.pulls import open_pull_requests

    find = open_pull_requests(repo)
    return lambda sha: f"{found.title}\n\n{found.body}" if (found := find(sha)) else None


def _answers(repo: Repository, name: str, out: Output) -> Answers:
    text = read_draft_text(name)
    answers = sort_answers(repo, parse_draft_input(text, out), list_answered_commits(text))
    out.write_all(answers.strays)
    return answers


def _commits(repo: Repository, revisions: str | None, out: Output) -> list[str]:
    """List the commits of a range or below a tip, newest first."""
    if revisions is not None and ".." in revisions:
        _, commits, gaps = resolve_range(repo, revisions)
        out.write_all(gaps)
        return commits[::-1]
    tip = repo.head if revisions is None else repo.commit(revisions)
    return list_by_date(repo, [tip]) if tip else []


def _lines(
    backfill: Backfill, repo: Repository, args: argparse.Namespace, answers: Answers | None
) -> Iterator[Line]:
    if answers:
        return backfill.from_answers(answers.by_commit)
    if args.prompt_only:
        return backfill.prompts()
    command = get_model_command(repo) if args.command is None else args.command
    if args.estimate:
        return iter([backfill.estimate(command or "", batch=args.batch)])
    if command:
        return backfill.by_model(command, args.timeout, batch=args.batch, jobs=args.jobs)
    return backfill.by_distiller()


def _summary(backfill: Backfill, args: argparse.Namespace) -> Notice:
    detail = f"examined {counted(backfill.examined, 'commit')}"
    if not (args.prompt_only or args.estimate):
        verb = "would write" if args.dry_run else "wrote"
        detail += f" and {verb} {counted(backfill.writer.records, 'record')}"
    if backfill.has_more:
        moves_on = not (args.dry_run or args.estimate or args.prompt_only or args.again)
        detail += f"; more remain, so {'run it again or ' if moves_on else ''}raise --limit"
    elif not backfill.examined and args.draft is None:
        detail += "; none lacks a record and is yet to be tried (--again retries)"
    return Notice("backfill", detail)


tool = Tool(
    name="cl-backfill",
    about=__doc__,
    example="cl-backfill --dry-run --limit 200",
    add_arguments=add_arguments,
    run=run,
    finding="a draft, or a file of Lore's, was rejected",
)
