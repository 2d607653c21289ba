"""Write findings as a pull request's comment, annotations, SARIF or a page to browse.

It reports on the stream piped to it, on --range, or else on every record of the
repository. The document goes to stdout, even in a pipe. With --json, stdout
has the findings as a stream instead.
"""

import os
from argparse import Namespace
from importlib import import_module

from lorepipe.cli.input import add_stdin_flags, read_piped_lines
from lorepipe.cli.memory import add_memory_flags, open_memory
from lorepipe.cli.tool import FAILED, Output, Parser, Tool
from lorepipe.errors import LorepipeError
from lorepipe.files import write_whole
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.query import regrade, suggest_mining
from lorepipe.report.findings import (
    Findings,
    gather_lines,
    gather_memory,
    gather_range,
    notice_unreported,
)
from lorepipe.wire import Error, Notice, Record

_MODULES = {"markdown": "markdown", "github": "annotations", "sarif": "sarif", "html": "html"}
_STDOUT_NAMES = (None, "-", "/dev/stdout")


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--range", metavar="A..B", help="check these commits, and list the records on their files")
    add("--format", choices=_MODULES, type=str.lower, help="what to write (default: markdown)")
    add("--out", metavar="FILE", help="write the document to FILE")
    add_stdin_flags(parser)
    add_memory_flags(parser)


def run(args: Namespace, out: Output) -> None:
    to_file = args.out not in _STDOUT_NAMES
    if to_file and not os.path.basename(args.out):
        raise LorepipeError("--out names no file; give one, such as report.md")
    if not out.as_text and not to_file and (args.format or args.out):
        raise LorepipeError("stdout cannot hold both --json and the document; give --out FILE")
    findings = _gather(args, out)
    if out.status == FAILED and not any(isinstance(line, Error) for line in out.diagnostics):
        out.fail("a tool before this one failed; see its message")
    findings.add(out.diagnostics)
    out.include(findings.lines())
    out.count(records=len(findings.records))
    if findings.range is not None:
        out.count(commits=len(findings.commits))
    if out.as_text or to_file:
        document = _render(findings, args.format or "markdown")
        if to_file:
            _save(args.out, document.encode())
        else:
            out.print(document)


def _render(findings: Findings, kind: str) -> str:
    writer = import_module(f"lorepipe.report.{_MODULES[kind]}")
    options = {"project": _name_project()} if kind == "html" else {}
    document: str = writer.render(findings, **options)
    return document


def _name_project() -> str:
    """Return the name of the repository's folder, which is the same from each of its work trees."""
    repo = Repository.find()
    return os.path.basename(repo.common_dir.removesuffix(".git").rstrip("/")) if repo else ""


def _gather(args: Namespace, out: Output) -> Findings:
    stream = read_piped_lines(args, out, empty_means_repository=args.range is not None)
    if stream is None and args.range is None:
        return _gather_repository(args, out)
    lines = list(stream or ())
    out.write_all(notice_unreported(lines))
    records = [line for line in lines if isinstance(line, Record)]
    memory = _open_for_piped(records, args, out)
    records = regrade(records, memory)
    piped = gather_lines(line for line in lines if not isinstance(line, Record))
    if args.range is None:
        piped.add(records)
        if memory:
            piped.add_history(memory)
        if not lines and not out.diagnostics and not args.stdin:
            out.tell(Notice("no-lines", "stdin held no findings; --no-stdin reads the repository"))
        return piped
    repo = Repository()
    findings = gather_range(
        repo,
        args.range,
        piped=records or None,
        open_memory=lambda tips: open_memory(repo, args, out, tips=tips, report_gaps=False),
    )
    findings.add(piped.lines())
    return findings


def _gather_repository(args: Namespace, out: Output) -> Findings:
    memory = open_memory(Repository(), args, out)
    out.write_all(suggest_mining(memory))
    return gather_memory(memory)


def _open_for_piped(records: list[Record], args: Namespace, out: Output) -> Memory | None:
    """Open the repository if it has to vouch for a directive, or name a page's authors."""
    needs = (r.trust == "directive" or (r.id and args.format == "html") for r in records)
    repo = Repository.find() if any(needs) else None
    return open_memory(repo, args, out, report_gaps=False) if repo else None


def _save(path: str, content: bytes) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:  # A pipe or a device must not be replaced.
            file.write(content)
    else:
        write_whole(path, content)


tool = Tool(
    name="cl-report",
    about=__doc__,
    example="cl-report --range origin/main..HEAD --format markdown",
    finding="a violation, a guard match or a record that needs approval",
    writes_document=True,
    add_arguments=add_arguments,
    run=run,
)
