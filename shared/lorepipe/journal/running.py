"""Running the command that checks a claim."""

import signal
import subprocess
from collections.abc import Sequence

from lorepipe.errors import LorepipeError

_STDERR = 2
_SIGNALLED = 128


def run(command: Sequence[str], directory: str) -> tuple[int, str]:
    """The exit code, and that in words. Its output goes to stderr, since stdout is the stream."""
    # Being told to stop must stop the command too, and says nothing about the claim.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        code = subprocess.run(command, cwd=directory, stdout=_STDERR, check=False).returncode
    except OSError as error:
        advice = "; for a shell line, use sh -c" if " " in command[0] else ""
        raise LorepipeError(
            f"cannot run '{command[0]}' ({error.strerror}), so nothing was recorded{advice}"
        ) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
    if code == -signal.SIGINT:
        raise KeyboardInterrupt
    return (code, f"exit {code}") if code >= 0 else (_SIGNALLED - code, f"killed by signal {-code}")
