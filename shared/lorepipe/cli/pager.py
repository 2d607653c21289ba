"""Listing records, and showing long text through the pager that git would use.

A tool that writes JSON imports this too, so what only text needs is imported where it is used.
"""

import argparse
import os
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from lorepipe.cli.tool import Output
from lorepipe.git.repository import Repository, read_pager
from lorepipe.wire import Record

if TYPE_CHECKING:
    from lorepipe.render.text import Brush

_DEFAULTS = {"LESS": "FRX", "LV": "-c"}
_OFF, _ON = ("", "false", "no", "off", "0"), ("true", "yes", "on", "1")


def add_listing_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--oneline", action="store_true", help="one line a record")
    parser.add_argument("--no-pager", action="store_true", help="print straight to the terminal")


def write_listing(
    records: Iterable[Record], repo: Repository, args: argparse.Namespace, out: Output, *, verb: str
) -> None:
    """Write records as lines of the stream, or as text that `add_listing_flags` controls."""
    if not out.as_text:
        out.write_all(records)
        return
    from lorepipe.render.text import render_gist, render_rows

    width = os.get_terminal_size(1).columns if os.isatty(1) else None
    brush = choose_brush()
    layout = partial(render_gist, width=width) if args.oneline else render_rows
    texts = ("\n".join(layout(record, brush)) + "\n" for record in records)
    page(texts, repo, out, verb=None if args.no_pager else verb)


def choose_brush() -> "Brush":
    """Return the brush for stdout, which colours text only on a terminal."""
    from lorepipe.render.text import paint, plain

    return paint if os.isatty(1) and not os.environ.get("NO_COLOR") else plain


def page(texts: Iterable[str], repo: Repository, out: Output, *, verb: str | None) -> None:
    """Write the texts through the pager, or straight to `out` if stdout is no terminal.

    `verb` names git's `pager.VERB` setting. None turns the pager off.
    """
    rest = iter(texts)
    if (first := next(rest, None)) is None:
        return  # A pager would open on nothing, and hide the notice that says why.
    texts = chain([first], rest)
    command = _choose_pager(repo, verb) if verb and os.isatty(1) else None
    if not command:
        for text in texts:
            out.print(text)
        return
    out.flush()
    environment = _DEFAULTS | dict(os.environ)
    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=environment)
    assert pager.stdin is not None
    try:
        with suppress(BrokenPipeError):  # The reader has seen enough.
            for text in texts:
                pager.stdin.write(text.encode())
                pager.stdin.flush()
    finally:
        # Ctrl-C is the pager's own key. Leaving before it does would garble the terminal.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(BrokenPipeError):
            pager.stdin.close()
        pager.wait()
        signal.signal(signal.SIGINT, handler)


def _choose_pager(repo: Repository, verb: str) -> str | None:
    setting = repo.config.get(f"pager.{verb}")
    if setting is not None and setting.lower() in _OFF:
        return None
    if setting is None or setting.lower() in _ON or "GIT_PAGER" in os.environ:
        setting = read_pager(repo)
    return setting if setting != "cat" and _may_run(setting) else None


def _may_run(command: str) -> bool:
    """Whether the pager may be installed. One that is not would swallow the text."""
    import shlex
    import shutil

    try:
        program, *_ = shlex.split(command)
    except ValueError:
        return False
    # Only the shell can tell what a script will run.
    return not set(command).isdisjoint("=$~(){};|&`") or bool(shutil.which(program))
