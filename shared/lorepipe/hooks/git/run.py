"""Running the handler of a git hook, so that a fault of our own never stops git."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lorepipe.git.repository import Repository

REFUSAL_VARIABLE = "LOREPIPE_REFUSAL_STATUS"
"""Our hook scripts name the exit code for a refusal, to tell it from Python failing to start."""

_HANDLERS = {
    "prepare-commit-msg": "commit",
    "commit-msg": "commit_msg",
    "post-commit": "commit",
    "post-rewrite": "rewrite",
    "post-checkout": "rewrite",
    "post-merge": "squash",
    "pre-push": "pre_push",
}
"""Each event's module, whose `run_EVENT(arguments)` returns whether git may go on."""


def run(event: str, arguments: list[str]) -> int:
    """Handle one git event, and return the exit code. 0 lets git go on."""
    if event not in _HANDLERS:
        tell(f"lorepipe: warning: no git hook is named {event!r}; try {', '.join(_HANDLERS)}")
        return 0
    with warn_on_failure(f"the {event} hook was skipped"):
        module = importlib.import_module(f"{__package__}.{_HANDLERS[event]}")
        if not getattr(module, f"run_{event.replace('-', '_')}")(arguments):
            named = os.environ.get(REFUSAL_VARIABLE, "")
            return int(named) if named.isdecimal() else 1
    return 0


def name_stranded(repo: "Repository") -> None:
    """Warn once of each record that a rewrite left behind without a hook's seeing it."""
    with warn_on_failure("lost records were not looked for; run commitlore recover --dry-run"):
        from lorepipe.rewrites.stranded import announce

        for line in announce(repo):
            tell(line)


@contextmanager
def warn_on_failure(consequence: str) -> Iterator[None]:
    """Turn a failure into one line of warning, so that what follows still runs."""
    try:
        yield
    except Exception as error:
        if os.environ.get("LOREPIPE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        tell(f"lorepipe: warning: {consequence}: {describe_error(error)}")


def describe_error(error: Exception) -> str:
    """Describe an error in one line, with secrets masked."""
    from lorepipe.cli.tool import describe
    from lorepipe.protocol.secrets import mask
    from lorepipe.text import escape_controls

    return escape_controls(mask(describe(error)))


def tell(text: str) -> None:
    """Write a line to stderr, in UTF-8. A closed stderr must not turn a refusal into a crash."""
    try:
        with open(2, "wb", closefd=False) as stderr:
            stderr.write(f"{text}\n".encode(errors="replace"))
    except OSError:
        return
