"""Runs the shell examples of a Markdown page. docs/contributing.md says how they are marked."""

import contextlib
import os
import pty
import re
import subprocess
from dataclasses import dataclass

REASONS_NOT_TO_RUN = {
    "installs": "it installs software, which the packaging checks do",
    "network": "it needs a server or a download",
    "agent": "it needs an agent host or a model",
    "interactive": "it waits for a person",
    "slow": "it runs the tests or a bench",
}
_BLOCK = re.compile(
    r"^<!-- setup\n(?P<setup>.*?)^-->$"
    r"|^(?:<!-- not run: (?P<reason>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<body>.*?)^```$",
    re.DOTALL | re.MULTILINE,
)
_VARYING = re.compile(
    r"(?<!\w)(?:[0-9a-f]{7,64}|\d{4}-\d\d(?:-\d\d(?:[T ]\d\d:\d\d[:\d]*Z?)?)?)(?!\w)"
)
_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_TERMINAL = {"NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat", "TERM": "dumb", "TZ": "UTC"}
_END = "\x1e"


@dataclass
class Example:
    line: int
    command: str
    shown: str | None = None
    """The output that the page shows, in a `console` block."""

    @property
    def statuses(self):
        if said := re.search(r"#.*\bexits (\d)", self.command):
            return {int(said[1])}
        return {0} if self.shown is None else {0, 1, 3}


def examples(text):
    """The commands of a page that are to be run, in order."""
    for block in _BLOCK.finditer(text):
        if block["reason"] is not None:
            assert block["reason"] in REASONS_NOT_TO_RUN, f"unknown reason: {block['reason']}"
        elif block["setup"] is not None:
            yield Example(_line_of(block, "setup"), f"( set -e\n{block['setup']})")
        elif block["language"] in ("sh", "console"):
            yield from _commands(block, prompted=block["language"] == "console")
        else:
            assert block["language"] not in ("bash", "shell"), "mark examples as sh or console"


def run_page(page, folder):
    """Run the page's examples in one shell on a terminal, and fail at the first that is wrong."""
    wanted = list(examples(page.read_text()))
    script = "".join(f"{each.command}\nended $?\n" for each in wanted)
    screen = _on_terminal(f"ended() {{ printf '{_END}%s{_END}' $1; return $1; }}\n{script}", folder)
    parts = screen.split(_END)
    assert len(parts) == 2 * len(wanted) + 1, f"{page.name}: the shell left early:\n{screen}"
    for example, output, status in zip(wanted, parts[:-1:2], parts[1::2], strict=True):
        account = f"{page.name}:{example.line}\n$ {example.command}\n{output}"
        assert int(status) in example.statuses, f"{account}exited {status}"
        assert "Traceback" not in output, account
        if example.shown is not None:
            assert agrees(example.shown, output), f"{account}but the page shows\n{example.shown}"


def agrees(shown, output):
    """Whether the output is what is shown, but for spacing, hashes, times and each `...`."""
    first, *pieces = [piece.strip() for piece in _steady(shown).split("...")]
    rest = _steady(output)
    if not pieces:
        return rest == first
    if not rest.startswith(first):
        return False
    rest = rest.removeprefix(first)
    for piece in pieces[:-1]:
        if piece not in rest:
            return False
        rest = rest[rest.index(piece) + len(piece) :]
    return rest.endswith(pieces[-1])


def _steady(text):
    return _VARYING.sub("#", " ".join(text.split()))


def _line_of(block, group):
    return block.string.count("\n", 0, block.start(group)) + 1


def _commands(block, *, prompted):
    found = []
    lines = enumerate(block["body"].splitlines(), _line_of(block, "body"))
    for number, line in lines:
        if prompted and not line.startswith("$ "):
            found[-1].shown += line + "\n"
        elif line.strip() and not line.startswith("#"):
            command = line.removeprefix("$ ")
            while not _is_complete(command):
                command += "\n" + re.sub(r"^> ?" if prompted else "^", "", next(lines)[1])
            found.append(Example(number, command, "" if prompted else None))
    return found


def _is_complete(command):
    syntax = subprocess.run(["bash", "-n", "-c", command], capture_output=True)
    return not (syntax.stderr or command.endswith("\\"))


def _on_terminal(script, folder):
    """The tools print JSON into a pipe, and the manual shows what a person sees."""
    reader, terminal = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    command = ["bash", "--norc", "-c", script]
    env = os.environ | _TERMINAL
    screen = b""
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams):
        os.close(terminal)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(reader, 1 << 16):
                screen += chunk
    os.close(reader)
    # A progress line is drawn again after each carriage return: keep what stays on the screen.
    lines = _ESCAPES.sub("", screen.decode(errors="replace")).split("\r\n")
    return "\n".join(re.sub(rf"[^\r{_END}]*\r", "", line) for line in lines)
