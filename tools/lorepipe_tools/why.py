"""Say why code is as it is, from commit messages, records and decision documents."""

import os
from argparse import BooleanOptionalAction, Namespace

from lorepipe.cli.input import parse_text
from lorepipe.cli.memory import ProgressBar, open_memory
from lorepipe.cli.tool import Output, Parser, Tool, parse_count
from lorepipe.errors import LorepipeError
from lorepipe.git.objects import has_path
from lorepipe.git.repository import Repository
from lorepipe.history.query import locate, relative_path
from lorepipe.history.symbols.target import Target
from lorepipe.search.model import choose_model
from lorepipe.why.answer import explain, parse_question
from lorepipe.wire import Notice, Reason

DEFAULT_LIMIT = 5


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    about = "some words, or PATH, PATH:LINE, PATH:FIRST-LAST or PATH#symbol"
    add("question", nargs="*", metavar="QUESTION", help=about)
    most = f"the most reasons (default: {DEFAULT_LIMIT}, or fewer to fit the terminal)"
    add("-n", "--limit", type=parse_count, metavar="N", help=most)
    add(
        "--semantic",
        action=BooleanOptionalAction,
        help="rank by meaning too (default: if there is a model)",
    )
    add("--model", metavar="DIR", help="the model's folder (default: commitlore.embeddingModel)")
    add("--no-index", action="store_true", help="read git afresh; store nothing")


def run(args: Namespace, out: Output) -> None:
    repo, meaning = Repository(), None
    question = parse_question(" ".join(args.question), lambda path: is_file(repo, path))
    if isinstance(question, Target):
        repo, (path, *_) = locate([question.path])[0]
        question = question._replace(path=path)
    else:
        question = parse_text(question)
        meaning = choose_model(repo, args.model, args.semantic, out.write)
    if meaning:
        meaning.bar = lambda total: ProgressBar("Embedding messages", lambda: total)
    memory = open_memory(repo, args, out)
    reasons = explain(
        memory,
        question,
        limit=args.limit or DEFAULT_LIMIT,
        meaning=meaning,
        report=out.write,
        bar=lambda total: ProgressBar("Indexing messages", lambda: total),
    )
    out.count(commits=memory.commit_count)
    if not reasons:
        out.write(
            Notice("no-reasons", "no commit message, record or decision document answers that")
        )
    elif out.as_text:
        show(reasons, out, is_limited=bool(args.limit))
    else:
        out.write_all(reasons)


def is_file(repo: Repository, argument: str) -> bool:
    """Return whether an argument names a file of the work tree, or one that only HEAD has."""
    if os.path.lexists(argument):
        return os.path.isfile(argument)
    if not repo.head or " " in argument or not ("." in argument or "/" in argument):
        return False
    try:
        return has_path(repo, repo.head, relative_path(repo, argument))
    except LorepipeError:
        return False


def show(reasons: list[Reason], out: Output, *, is_limited: bool) -> None:
    """Print the reasons. On a terminal they fit one screen, unless a --limit asks for more."""
    from lorepipe.cli.pager import choose_brush
    from lorepipe.render.reasons import fit_reasons

    columns, rows = os.get_terminal_size(1) if os.isatty(1) else (0, 0)
    # The command, the next prompt and any notices take rows too.
    room = rows - 2 - 2 * len(out.diagnostics) if rows else None
    lines = fit_reasons(reasons, choose_brush(), columns or 100, room, keep_all=is_limited)
    out.print("".join(f"{line}\n" for line in lines))


tool = Tool(
    name="cl-why",
    about=__doc__,
    example='cl-why src/retry.py:42\n  cl-why "why do we not use a queue"',
    add_arguments=add_arguments,
    run=run,
)
