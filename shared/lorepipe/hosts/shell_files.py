"""Find the files that an agent's shell command or `apply_patch` text reads or changes."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice

from lorepipe.hosts.events import MOST_FILES, Replacement, Touch
from lorepipe.shell import Command, commands_run_by, resolve
from lorepipe.text import normalize_text

_ADD, _UPDATE, _DELETE = "*** Add File:", "*** Update File:", "*** Delete File:"
_MOVE = "*** Move to:"
_VIEWERS = ("cat", "head", "tail", "nl", "less", "more", "bat", "tac", "Get-Content")
_SEARCHERS = ("sed", "awk", "grep", "egrep", "fgrep", "rg")  # Their first operand is no file.
_IN_PLACE = ("-i", "-pi", "-Ei", "-ri", "-0pi", "--in-place")
_FIELD = r"((?:\\.|(?!\1).){0,999}+)\1"
_SUBSTITUTION = rf"(?:^|;)[\d,$ ]{{0,20}}+s([/|#@,:]){_FIELD}{_FIELD}(g?)"


def files_of_script(script: str, folder: str) -> list[Touch]:
    """Return what a script does to files, with the text that it writes where it shows that."""
    return files_of_commands(commands_run_by(script, folder))


def files_of_commands(commands: Iterable[Command]) -> list[Touch]:
    """Do the same for a script that is already parsed."""
    touches: list[Touch] = []
    piped = None
    for command in commands:
        program, words, cwd = command.program, command.arguments, command.folder
        stdin = piped if command.stdin is None else command.stdin
        printed = _output_of(program, words, stdin)
        if program in ("apply_patch", "applypatch"):
            touches += patched_files(stdin or "".join(words[:1]), cwd)
        elif program == "tee":
            appends = "-a" in words or "--append" in words
            touches += (_write_to(resolve(name, cwd), stdin, appends) for name in _operands(words))
        elif names := _altered_files(program, words, cwd):
            paths = [*existing_files(names, cwd)] or [resolve(names[-1], cwd)]
            swaps = _substitutions(words) if program in ("sed", "perl") else []
            touches += (Touch(path, replacements=swaps, alters=True) for path in paths)
        elif program in _VIEWERS or program in _SEARCHERS:
            touches += _read(program, words, command, cwd)
        if command.target:
            touches.append(_write_to(resolve(command.target, cwd), printed, command.appends))
        piped = printed if command.is_piped else None
    return [touch for touch in touches if touch.path != "/dev/null"]


def patched_files(patch: str, cwd: str) -> list[Touch]:
    """Return what a patch in Codex's `apply_patch` format does to files."""
    sections: list[tuple[str, list[str]]] = []
    for line in normalize_text(patch).split("\n"):
        # Within an update, a line that starts with a space is context, whatever it says.
        in_update = bool(sections) and sections[-1][0].startswith(_UPDATE)
        marker = line if in_update else line.strip()
        if marker.startswith((_ADD, _UPDATE, _DELETE)):
            sections.append((marker, []))
        elif marker.startswith("*** End Patch"):
            break
        elif sections:
            sections[-1][1].append(line)
    return [_touch(header, body, cwd) for header, body in sections]


def existing_files(names: Iterable[str], cwd: str) -> Iterator[str]:
    """Yield the regular files that these names or globs stand for."""
    for name in names:
        if os.path.isfile(path := resolve(name, cwd)):
            yield path
        elif "*" in name and "\0" not in path and "**" not in name:
            from glob import iglob

            paths = (os.path.join(cwd, found) for found in iglob(name, root_dir=cwd))
            yield from sorted(islice(filter(os.path.isfile, paths), MOST_FILES + 1))


def _touch(header: str, body: list[str], cwd: str) -> Touch:
    path = _path(header, cwd)
    if header.startswith(_ADD):
        return Touch(path, "".join(f"{line[1:]}\n" for line in body if line.startswith("+")))
    replacements = list(_hunks(body))
    if body and body[0].startswith(_MOVE):
        return Touch(_path(body[0], cwd), replacements=replacements, moved_from=path, alters=True)
    return Touch(path, replacements=replacements, alters=True)


def _path(header: str, cwd: str) -> str:
    return os.path.join(cwd, header.partition(":")[2].strip())


def _hunks(body: list[str]) -> Iterator[Replacement]:
    old: list[str] = []
    new: list[str] = []
    for line in [*body, "@@"]:
        if line.startswith("@@"):
            if old != new:
                yield Replacement("".join(old), "".join(new))
            old, new = [], []
        if line[:1] in ("", " ", "-"):
            old.append(f"{line[1:]}\n")
        if line[:1] in ("", " ", "+"):
            new.append(f"{line[1:]}\n")


def _read(program: str, words: list[str], command: Command, cwd: str) -> list[Touch]:
    names = _operands(words)
    lines = _sed_range(names[0]) if program == "sed" and names else None
    if program in _SEARCHERS:
        names = names[1:]
    names += filter(None, [command.source])
    return [Touch(path, lines=lines) for path in existing_files(names, cwd)]


def _altered_files(program: str, words: list[str], cwd: str) -> list[str]:
    """Return the files that a command changes without showing how."""
    names = _operands(words)
    if program == "git" and names[:1] in (["rm"], ["mv"]):
        program, *names = names
    if program in ("sed", "perl") and any(word.startswith(_IN_PLACE) for word in words):
        return names[1:]
    if program not in ("mv", "cp") or not names:
        return names if program == "rm" else []
    *sources, target = names
    targets = [target]
    if os.path.isdir(resolve(target, cwd)):
        targets = [os.path.join(target, os.path.basename(name)) for name in sources]
    return sources + targets if program == "mv" else targets


def _substitutions(words: list[str]) -> list[Replacement]:
    """Return each `s/OLD/NEW/` of a script, with the pattern taken as plain text."""
    found = (each for word in words for each in re.finditer(_SUBSTITUTION, word))
    texts = ((each[2], each[3].replace("\\n", "\n"), each[4]) for each in found)
    return [
        Replacement(old.replace("\\", ""), new.replace("\\", ""), everywhere=bool(flag))
        for old, new, flag in texts
    ]


def _sed_range(script: str) -> tuple[int, int | None] | None:
    first, _, last = script.removesuffix("p").partition(",")
    try:
        return int(first), None if last == "$" else int(last or first)
    except ValueError:
        return None


def _output_of(program: str, words: list[str], stdin: str | None) -> str | None:
    """Return what the command prints, where the script itself shows that."""
    if program == "tee" or (program == "cat" and not _operands(words)):
        return stdin
    if program == "echo":
        return " ".join(dropwhile(lambda word: word in ("-n", "-e"), words)) + "\n"
    if program == "printf" and words:
        return "\n".join([words[0].replace("\\n", "\n"), *words[1:]])
    return None


def _write_to(path: str, text: str | None, appends: bool) -> Touch:
    if text is not None and appends:
        return Touch(path, replacements=[Replacement("", text)])
    return Touch(path, text, alters=text is None)


def _operands(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]
