"""Long text, through the pager that git would use."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from lorepipe.cli.tool import Output
from lorepipe.git.repository import Repository
from lorepipe.render.text import Brush, paint, plain

_DEFAULTS = {"LESS": "FRX", "LV": "-c"}
_OFF, _ON = ("", "false", "no", "off", "0"), ("true", "yes", "on", "1")


def stdout_brush() -> Brush:
    return paint if os.isatty(1) and not os.environ.get("NO_COLOR") else plain


def page(texts: Iterable[str], repo: Repository, out: Output, *, verb: str | None) -> None:
    """`verb` names git's `pager.VERB` setting. Without one, or a terminal, there is no pager."""
    command = _pager(repo, verb) if verb and os.isatty(1) else None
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


def _pager(repo: Repository, verb: str) -> str | None:
    setting = repo.config.get(f"pager.{verb}")
    if setting is not None and setting.lower() in _OFF:
        return None
    if setting is None or setting.lower() in _ON or "GIT_PAGER" in os.environ:
        setting = repo.text("var", "GIT_PAGER", ok=(0, 1))
    return setting if setting != "cat" and _may_run(setting) else None


def _may_run(command: str) -> bool:
    """A pager that is not installed would swallow the text. Only the shell can judge a script."""
    try:
        program, *_ = shlex.split(command)
    except ValueError:
        return False
    return not set(command).isdisjoint("=$~(){};|&`") or bool(shutil.which(program))
