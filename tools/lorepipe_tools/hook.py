"""Answer one event of git or of an agent host.

A host's event is JSON on stdin. The reply, if there is one, is JSON in that
host's form: the decisions in force for the files that the agent reads or edits.
"""

import gc
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorepipe.cli.tool import Parser

_NAME = "cl-hook"
_EPILOG = """\
example:
  echo '{"hook_event_name": "PreToolUse", "tool_name": "Read",
    "tool_input": {"file_path": "src/auth.py"}}' | cl-hook claude-code

exit codes:
  0  always for a host, even on a failure: hosts read other codes as a block
  1  a git hook refuses the commit"""


def tool(argv: Sequence[str] | None = None, *, verb: str | None = None) -> int:
    """Run the hook. This is no `Tool`, whose stream and exit codes a host would misread."""
    gc.disable()  # The process is short, and its records hold no cycles.
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        if words[:1] == ["git"] and words[1:] and not words[1].startswith("-"):
            return _git(words[1], words[2:])
        from lorepipe.hosts.events import HOSTS

        # As `init` wires it. Building a parser costs more than most events do.
        if len(words) == 1 and words[0] in HOSTS:
            from lorepipe.hooks.agent import Budgets, serve

            serve(words[0], Budgets())
            return 0
        return _run(build_parser(f"commitlore {verb}" if verb else _NAME), words)
    except KeyboardInterrupt:
        from lorepipe.cli.tool import INTERRUPTED

        return INTERRUPTED
    except Exception as error:
        from lorepipe.hooks.agent import report_failure

        report_failure(error, words)
        return 0
    finally:
        gc.freeze()  # Or the interpreter scans every module on its way out.


def _run(parser: "Parser", words: list[str]) -> int:
    from argparse import Namespace

    args = parser.read(words, Namespace())
    for directory in filter(None, args.chdir):
        os.chdir(directory)
    if args.source == "git" and args.arguments:
        return _git(args.arguments[0], args.arguments[1:])
    if args.source in (None, "git"):
        parser.error("name a host, or git and its event")
    if args.arguments:
        parser.error(f"unrecognized arguments: {' '.join(args.arguments)}")
    from lorepipe.hooks.agent import Budgets, serve

    serve(args.source, Budgets(args.budget, args.index_seconds))
    return 0


def _git(event: str, arguments: list[str]) -> int:
    from lorepipe.hooks.git.run import run

    return run(event, arguments)


def build_parser(name: str) -> "Parser":
    from argparse import SUPPRESS, RawDescriptionHelpFormatter

    from lorepipe import __version__
    from lorepipe.cli import tool as numbers
    from lorepipe.cli.tool import Parser
    from lorepipe.hooks.agent import INDEX_SECONDS
    from lorepipe.hosts.events import HOSTS

    parser = Parser(
        prog=name,
        usage=f"{name} HOST [OPTION ...]\n       {name} git EVENT [ARGUMENT ...]",
        description=__doc__,
        epilog=_EPILOG,
        formatter_class=lambda prog: RawDescriptionHelpFormatter(prog, 2, 28, width=80),
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", nargs="?", choices=[*HOSTS, "git"], metavar="HOST", help=", ".join(HOSTS))
    add("arguments", nargs="*", metavar="ARGUMENT", help="what git passes to the hook EVENT")
    add(
        "--budget",
        type=numbers.parse_count,
        metavar="TOKENS",
        help="the most to say at once (default: commitlore.injectBudget, or 800)",
    )
    add(
        "--index-seconds",
        type=numbers.parse_seconds,
        default=INDEX_SECONDS,
        metavar="SECONDS",
        help="how long one call may spend indexing new history (default: %(default)s)",
    )
    add("-C", dest="chdir", action="append", default=[], metavar="DIR", help="run in DIR")
    add("--json", "--text", action="store_true", help=SUPPRESS)  # The host decides the form.
    add("--version", action="version", version=f"{_NAME} (lorepipe) {__version__}")
    return parser
