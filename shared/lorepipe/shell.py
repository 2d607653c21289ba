"""Enough of the shell's grammar to tell a script's simple commands apart. Nothing is run."""

import re
from collections.abc import Iterator

from msgspec import Struct

_TOKEN = re.compile(
    r"""\\\n | \#[^\n]*+
    | (?P<redirect> \d?+ (?:<<<|<<-?|>>|>[&|]?|<&?) | &>>? )
    | (?P<end> &&|\|\||[\n;|&()] )
    | (?P<word> (?: [^\s;|&()<>'"\\]++ | \\. | '[^']*+'? | "(?:[^"\\]++|\\.)*+"? )++ )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = r"""(?s)'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\(.)"""


class Command(Struct):
    words: list[str] = []
    stdin: str | None = None
    """A here-document or here-string."""
    source: str | None = None
    """The file that stdin comes from."""
    target: str | None = None
    """The file that stdout goes to."""
    appends: bool = False
    is_piped: bool = False
    """Whether stdout goes to the next command."""


def commands_in(script: str) -> list[Command]:
    commands = [Command()]
    awaited: list[tuple[Command, str]] = []
    redirect, at = "", 0
    while token := _TOKEN.search(script, at):
        at, command = token.end(), commands[-1]
        if token["redirect"]:
            redirect = token["redirect"].lstrip("01&")
        elif token["end"]:
            command.is_piped = token["end"] == "|"
            commands.append(Command())
            while token["end"] == "\n" and awaited:
                reader, delimiter = awaited.pop(0)
                reader.stdin, at = _here_document(script, at, delimiter)
        elif token["word"]:
            if redirect in ("<<", "<<-"):
                awaited.append((command, _unquoted(token["word"])))
            else:
                _take(command, redirect, _unquoted(token["word"]))
            redirect = ""
    return [command for command in commands if command.words]


def _take(command: Command, redirect: str, word: str) -> None:
    if not redirect:
        command.words.append(word)
    elif redirect == "<<<":
        command.stdin = f"{word}\n"
    elif redirect == "<":
        command.source = word
    elif redirect in (">", ">|", ">>"):
        command.target, command.appends = word, redirect == ">>"


def _here_document(script: str, start: int, delimiter: str) -> tuple[str, int]:
    """Its text, and where the script goes on."""
    for begin, end in _lines(script, start):
        if script[begin:end].strip("\t\r\n") == delimiter:
            return script[start:begin], end
    return script[start:], len(script)


def _lines(script: str, begin: int) -> Iterator[tuple[int, int]]:
    while begin < len(script):
        end = script.find("\n", begin) + 1 or len(script)
        yield begin, end
        begin = end


def _unquoted(word: str) -> str:
    def literal(quoted: re.Match[str]) -> str:
        if quoted[2] is not None:
            return re.sub(r'\\([$`"\\])', r"\1", quoted[2])
        return quoted[1] or quoted[3] or ""

    return re.sub(_QUOTING, literal, word) if any(mark in word for mark in "'\"\\") else word
