"""Reading the constraints that a project lists by hand in AGENTS.md."""

import os
import re
from collections.abc import Iterable, Iterator

from lorepipe.errors import MIB, Limit
from lorepipe.git.objects import read_file
from lorepipe.git.repository import Repository
from lorepipe.protocol.screen import WITHHELD, screen_text
from lorepipe.text import decode_file
from lorepipe.wire import Constraint, Gap

FILE = "AGENTS.md"
TITLE = "Key Architectural Constraints"
_LIMIT = Limit("a file of instructions", MIB)
_BULLET = re.compile(r"\s*+(?:[-*+\u2022]|\d++[.)])\s++(?:\[[ xX]\]\s++)?(.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s|$)")
_FENCE = re.compile(r"\s*+(`{3,}+(?![^`]*+`)|~{3,}+)")
_RULE = re.compile(r"\s*+([-*_=])(?:\s*+\1){2,}+\s*+")
_BOLD_LINE = re.compile(r"\*\*[^*]++\*\*:?\s*+")
_BELOW_ANY_HEADING = 7


def read_constraints(repo: Repository) -> Iterator[Constraint | Gap]:
    """Yield the screened constraints in the work tree's file, or else in HEAD's."""
    try:
        name, content = _read(repo)
    except OSError as error:
        yield Gap("unreadable", f"cannot read {FILE}: {error.strerror}")
        return
    if len(content) > _LIMIT.size:
        yield Gap("oversized", f"{name} is over {_LIMIT}, and was skipped")
        return
    for line, text in list_bullets(decode_file(content)):
        screened = screen_text(text)
        yield Constraint(screened or WITHHELD, name, line, "claim" if screened else "blocked")


def list_bullets(markdown: str) -> list[tuple[int, str]]:
    """Return the list items under the title, unwrapped, each with its line number."""
    items: list[tuple[int, list[str]]] = []
    section: int | None = None
    is_open = False
    lines = list(_prose(markdown.split("\n")))
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        level = _level(line, "" if is_open else below)
        if section is None or (level and level <= section):
            section, is_open = _level_as_title(line, level), False
        elif level or not line.strip() or _RULE.fullmatch(line):
            is_open = False
        elif bullet := _BULLET.match(line):
            items.append((number, bullet[1].split()))
            is_open = True
        elif is_open:
            items[-1][1].extend(line.split())
    return [(number, " ".join(words)) for number, words in items if words]


def _level(line: str, below: str) -> int | None:
    if heading := _HEADING.match(line):
        return len(heading[1])
    if line.strip() and not _BULLET.match(line) and set(below.strip()) in ({"="}, {"-"}):
        return 1 if "=" in below else 2
    return _BELOW_ANY_HEADING if _BOLD_LINE.fullmatch(line) else None


def _level_as_title(line: str, level: int | None) -> int | None:
    """Return the line's level if it is the title. Only a heading may say more."""
    words = " ".join(re.findall(r"[^\W_]+", line)).casefold()
    if level:
        return level if TITLE.casefold() in words else None
    return _BELOW_ANY_HEADING if words == TITLE.casefold() else None


def _prose(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines, with code blocks and comments blanked."""
    closer = ""
    for line in lines:
        if closer:
            is_closed = closer in line if closer == "-->" else line.lstrip().startswith(closer)
            closer = "" if is_closed else closer
        elif fence := _FENCE.match(line):
            closer = fence[1]
        elif line.lstrip().startswith("<!--"):
            closer = "" if "-->" in line else "-->"
        else:
            yield line
            continue
        yield ""


def _read(repo: Repository) -> tuple[str, bytes]:
    if repo.root is None:
        return FILE, read_file(repo, "HEAD", FILE)
    for name in sorted(name for name in os.listdir(repo.root) if name.lower() == FILE.lower()):
        if os.path.isfile(path := os.path.join(repo.root, name)):
            with open(path, "rb") as file:
                return name, file.read(_LIMIT.size + 1)
    return FILE, b""
