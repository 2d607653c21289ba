"""Run the job of GitHub Actions or GitLab CI that the environment describes.

On a pull request or a branch, it checks the commits and keeps one comment up
to date. On a push to trunk, it restores the records of squash-merged pull
requests as notes, and pushes those.
"""

import argparse
from collections.abc import Callable

from msgspec.structs import replace

from lorepipe.ci import restore, review
from lorepipe.ci.api import Forge, Idle, Review
from lorepipe.ci.github import GitHub
from lorepipe.ci.gitlab import GitLab
from lorepipe.ci.review import Checkout
from lorepipe.cli.memory import add_mine_flag
from lorepipe.cli.tool import FINDING, PARTIAL, Output, Parser, Tool, parse_count
from lorepipe.git.repository import Repository
from lorepipe.guard.check import JudgeOptions
from lorepipe.report import annotations, markdown
from lorepipe.report.findings import Findings, gather_lines
from lorepipe.text import counted
from lorepipe.wire import Error, Gap, Notice

_FORGES: dict[str, Callable[[str | None], Forge]] = {"github": GitHub, "gitlab": GitLab}
_FINDINGS = {"violation": "violations", "match": "matches", "approval": "approvals"}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("forge", choices=_FORGES, metavar="FORGE", help="github or gitlab")
    add(
        "--fail-on",
        type=_parse_kinds,
        default="violation",
        metavar="KINDS",
        help="the findings that exit 1, with commas: violation (the default), match, approval;"
        " or none",
    )
    add_mine_flag(parser)
    add("--judge", metavar="CMD", help="have this command judge the change too, as cl-guard does")
    add(
        "--judge-timeout",
        type=parse_count,
        default=JudgeOptions().timeout,
        metavar="SECONDS",
        help="how long each call of the judge may take (default: %(default)s)",
    )
    add("--no-comment", action="store_true", help="leave the pull request's comments alone")
    add("--comment-author", metavar="LOGIN", help="whom the token writes as, if it is an app's")
    add("--trunk", metavar="BRANCH", help="default: the repository's default branch")
    add("--restore", metavar="A..B", help="whatever the event, restore onto these commits of trunk")


def run(args: argparse.Namespace, out: Output) -> None:
    forge = _FORGES[args.forge](args.comment_author)
    if args.restore:
        checkout = Checkout(Repository())
        _land(restore.read_range(args.restore, checkout), forge, checkout, out)
        return
    job = forge.read_job(args.trunk)
    if isinstance(job, Idle):
        out.write(Notice("nothing-to-do", f"nothing to do: {job.why}"))
    elif isinstance(job, Review):
        _review(replace(job, may_comment=False) if args.no_comment else job, forge, args, out)
    else:
        checkout = Checkout(Repository())
        _land(restore.read_push(job, checkout), forge, checkout, out)


def _review(job: Review, forge: Forge, args: argparse.Namespace, out: Output) -> None:
    judge = JudgeOptions(args.judge, args.judge_timeout) if args.judge else None
    findings = review.inspect(job, forge, Checkout(Repository()), mine=args.mine, judge=judge)
    if _uses_annotations(forge, out):
        out.print(annotations.render(findings))
        out.worsen(PARTIAL if findings.gaps else 0)
    else:
        out.write_all(findings.lines())
    out.forgive_findings()
    if any(getattr(findings, _FINDINGS[kind]) for kind in args.fail_on):
        out.worsen(FINDING)
    out.count(commits=len(findings.commits), records=len(findings.records))
    out.write(Notice("checked", f"checked {counted(len(findings.commits), 'commit')}"))
    report = markdown.render(findings)
    for notice in review.publish(job, forge, report, is_news=not findings.is_empty):
        if notice.reason == "comment-failed" and _uses_annotations(forge, out):
            out.print(annotations.render(Findings(gaps=[Gap(notice.reason, notice.detail)])))
        out.write(notice)


def _land(push: restore.Pushed, forge: Forge, checkout: Checkout, out: Output) -> None:
    lines = list(restore.restore(push, forge, checkout))
    out.count(commits=len(push.commits))
    for line in lines:
        if isinstance(line, Error):
            out.fail(line.message)
        elif isinstance(line, Notice | Gap):
            # These may quote a record's id, and the runner looks for `##[` anywhere in a line.
            out.write(replace(line, detail=line.detail.replace("##[", "## [")))
        else:
            out.write(line)
    trouble = gather_lines(line for line in lines if isinstance(line, Gap | Error))
    if not trouble.is_empty:
        forge.summarize(markdown.render(trouble))
        if _uses_annotations(forge, out):
            out.print(annotations.render(trouble))


def _uses_annotations(forge: Forge, out: Output) -> bool:
    """Whether to print records only as annotations, since GitHub obeys commands in a log."""
    return out.as_text and isinstance(forge, GitHub)


def _parse_kinds(text: str) -> set[str]:
    kinds = set(text.lower().replace(",", " ").split()) or {"violation"}
    if not kinds <= {*_FINDINGS, "none"}:
        raise argparse.ArgumentTypeError(f"give {', '.join(_FINDINGS)} or none")
    return kinds - {"none"}


tool = Tool(
    name="commitlore ci",
    about=__doc__,
    example="commitlore ci github --fail-on violation,match",
    add_arguments=add_arguments,
    run=run,
    finding="the commits hold a finding of a kind in --fail-on",
)
