"""Parse a shell script into its simple commands, without running anything.

This is enough of the POSIX grammar to see which programs a script starts, with which arguments
and redirections. Any text can be parsed: a quote that is never closed runs to the end.
"""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

_TOKEN = re.compile(
    r"""(?x) \\\r?\n | \#[^\n]*+
    | (?P<redirect> \d?+ (?:<<<|<<-?|>>|>[&|]?|<&?) | &>>? )
    | (?P<operator> &&|\|[|&]?|[\n;&()] )
    | (?P<word> (?=\S) )"""
)
_EXPANSIONS = r"""(?P<arithmetic>\$\(\([^()]*+\)\)) | (?P<substitution>\$\() | (?P<quote>")"""
_BARE_PIECE = re.compile(
    rf"""(?xs){_EXPANSIONS} | '(?P<single>[^']*+)'? | \$'(?P<ansi>(?:[^'\\]++|\\.)*+)'?
    | \\(?P<escaped>.?) | [^\s;|&()<>'"\\$]++ | \$"""
)
_QUOTED_PIECE = re.compile(rf"""(?x){_EXPANSIONS} | \\(?P<escaped>[$`"\\\n]) | [^"\\$]++ | [\\$]""")
_ANSI_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_DEEPEST = 8

_SHELLS = ("sh", "bash", "zsh", "dash")
_KEYWORDS = ("{", "}", "!", "if", "then", "elif", "else", "fi", "while", "until", "do", "done")
# Programs that start another, each with its options that take a value.
_WRAPPERS = {
    "command": (),
    "env": ("-u", "-C"),
    "exec": (),
    "nice": ("-n",),
    "nohup": (),
    "sudo": ("-u", "-g"),
    "time": (),
    "timeout": ("-s", "-k"),
}


class Command(Struct):
    """One simple command: its words and its redirections."""

    words: list[str] = []
    """Without their quotes. `$(cat <<END ...)` is replaced by its text, and `$NAME` is kept."""
    spellings: list[str] = []
    """The same words as the script spells them, with quotes and backslashes."""
    operator: str = ""
    """What follows it: `|`, `&&`, `||`, `;`, `&`, a bracket, a line feed, or nothing."""
    stdin: str | None = None
    """A here-document or here-string."""
    source: str | None = None
    """The file that stdin comes from."""
    target: str | None = None
    """The file that stdout goes to."""
    appends: bool = False
    folder: str = ""
    """Where earlier `cd` commands have led, relative to where the script starts or absolute."""

    @property
    def program(self) -> str:
        """The name of the program, without its folder, or wrappers such as `env A=1`."""
        return os.path.basename("".join(_unwrap(self.words)[:1]))

    @property
    def arguments(self) -> list[str]:
        """The words after the program."""
        return _unwrap(self.words)[1:]

    @property
    def is_piped(self) -> bool:
        """Whether stdout goes to the next command."""
        return self.operator in ("|", "|&")


def parse_script(script: str, folder: str = "") -> list[Command]:
    """Return a script's simple commands in order, those of a `$(...)` before the one around it."""
    parser = _Parser(script)
    parser.read_commands(folder, depth=0)
    return parser.commands


def commands_run_by(script: str, folder: str = "", depth: int = 0) -> Iterator[Command]:
    """Yield the commands that start a program, with `sh -c SCRIPT` followed by that script's."""
    for command in parse_script(script, folder):
        if command.program or command.target:
            yield command
        if command.program in _SHELLS and depth < _DEEPEST:
            yield from commands_run_by(_script_of(command), command.folder, depth + 1)


def resolve(name: str, folder: str) -> str:
    """Return the path that a word names, for a command that runs in `folder`."""
    return os.path.join(folder, os.path.expanduser(name) if name.startswith("~/") else name)


class _Parser:
    def __init__(self, script: str) -> None:
        self.commands: list[Command] = []
        self._script, self._at = script, 0
        self._awaiting_text: list[tuple[Command, str, bool]] = []

    def read_commands(self, folder: str, depth: int) -> None:
        """Read to the end of the script or, inside a `$(`, to its closing bracket."""
        command, redirect = Command(folder=folder), ""
        outer_folders = []
        while token := _TOKEN.search(self._script, self._at):
            self._at = token.end()
            if token["redirect"]:
                redirect = token["redirect"].lstrip("01&")
            elif token["word"] is not None:
                word = self._read_word(folder, depth)
                self._take(command, redirect, word, self._script[token.start() : self._at])
                redirect = ""
            elif operator := token["operator"]:
                command.operator = operator
                if command.program == "cd" and command.arguments:
                    folder = resolve(command.arguments[-1], folder)
                if operator == "\n":
                    self._read_here_documents()
                elif operator == "(":
                    outer_folders.append(folder)
                elif operator == ")" and outer_folders:
                    folder = outer_folders.pop()
                elif operator == ")" and depth:
                    break
                self._finish(command)
                command, redirect = Command(folder=folder), ""
        self._finish(command)

    def _finish(self, command: Command) -> None:
        if command.words or command.target:
            self.commands.append(command)

    def _read_word(self, folder: str, depth: int) -> str:
        parts, is_quoted = [], False
        while piece := (_QUOTED_PIECE if is_quoted else _BARE_PIECE).match(self._script, self._at):
            self._at = piece.end()
            match piece.lastgroup:
                case "quote":
                    is_quoted = not is_quoted
                case "substitution" if depth < _DEEPEST:
                    parts.append(self._read_substitution(folder, depth + 1))
                case "single":
                    parts.append(piece["single"])
                case "ansi":
                    parts.append(re.sub(r"\\(.)", _unescape, piece["ansi"]))
                case "escaped":
                    parts.append(piece["escaped"].strip("\n"))
                case _:
                    parts.append(piece[0])
        return "".join(parts)

    def _read_substitution(self, folder: str, depth: int) -> str:
        """Return what a `$(...)` prints if the script shows that, or else its own text."""
        start, count = self._at, len(self.commands)
        self.read_commands(folder, depth)
        match self.commands[count:]:
            case [Command(words=["cat"], stdin=str(text), target=None)]:
                self.commands.pop()
                return text.rstrip("\n")
        return f"$({self._script[start : self._at]}"

    def _take(self, command: Command, redirect: str, word: str, spelling: str) -> None:
        if not redirect:
            command.words.append(word)
            command.spellings.append(spelling)
        elif redirect in ("<<", "<<-"):
            self._awaiting_text.append((command, word, redirect == "<<-"))
        elif redirect == "<<<":
            command.stdin = f"{word}\n"
        elif redirect == "<":
            command.source = word
        elif redirect in (">", ">|", ">>"):
            command.target, command.appends = word, redirect == ">>"

    def _read_here_documents(self) -> None:
        for command, delimiter, strips_tabs in self._awaiting_text:
            lines = []
            while self._at < len(self._script):
                end = self._script.find("\n", self._at) + 1 or len(self._script)
                line, self._at = self._script[self._at : end], end
                if line.strip("\t\r\n") == delimiter:
                    break
                lines.append(line.lstrip("\t") if strips_tabs else line)
            command.stdin = "".join(lines)
        self._awaiting_text.clear()


def _unescape(escape: re.Match[str]) -> str:
    return _ANSI_ESCAPES.get(escape[1], escape[1])


def _unwrap(words: list[str]) -> list[str]:
    """Drop the keywords, assignments and wrappers that come before the program."""
    wrapper = previous = ""
    for index, word in enumerate(words):
        name, equals, _ = word.partition("=")
        if os.path.basename(word) in _WRAPPERS:
            wrapper = os.path.basename(word)
        elif (wrapper, word) in (("command", "-v"), ("command", "-V")):
            return words[index - 1 :]
        elif not (
            word in _KEYWORDS
            or (equals and name.isidentifier())
            or (wrapper and (word.startswith("-") or previous in _WRAPPERS[wrapper]))
            or (wrapper == "timeout" and word[:1].isdigit())
        ):
            return words[index:]
        previous = word
    return []


def _script_of(shell: Command) -> str:
    for flag, script in pairwise(shell.arguments):
        if flag.startswith("-") and not flag.startswith("--") and flag.endswith("c"):
            return script
    return shell.stdin or ""
