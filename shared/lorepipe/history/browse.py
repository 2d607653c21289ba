"""Records in the order of some commits.

What surrounds one record: those before and after it, its evidence, and what ended it.

The constraints that AGENTS.md lists by hand.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from lorepipe.errors import MIB, Limit
from lorepipe.git.commits import read_blobs
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory, View
from lorepipe.history.query import MAX_LINKS, link_to
from lorepipe.protocol.screen import WITHHELD, screen_all, screen_text, shown
from lorepipe.protocol.values import parse_scope
from lorepipe.text import decode_document
from lorepipe.wire import Citation, Constraint, Gap, Link, Record, Story

_Identity = tuple[str, str | None]


def logged(memory: Memory, commits: Iterable[list[str]], paths: Sequence[str]) -> Iterator[Record]:
    """Each record once, at the first of `commits` to declare it. `paths`, if any, narrow them."""
    names = [name for path in paths for name in memory.spellings(path)]
    wanted = set(map(_identity, memory.ask(lambda view: view.for_paths(names)))) if names else None
    seen: set[_Identity] = set()
    for shas in commits:
        found = memory.ask(partial(_declared, shas, wanted))
        yield from screen_all([record for key, record in found.items() if key not in seen])
        seen.update(found)
        if seen == wanted:
            return


def _declared(
    shas: list[str], wanted: set[_Identity] | None, view: View
) -> dict[_Identity, Record]:
    place = {sha: position for position, sha in enumerate(shas)}
    declarations = sorted(view.declared_by(shas), key=lambda declared: place[declared.sha or ""])
    keys = [(d.ref, None if d.id else d.sha) for d in declarations]
    keys = [key for key in keys if wanted is None or key in wanted]
    records = {_identity(record): record for record in view.by_refs({ref for ref, _ in keys})}
    return {key: records[key] for key in keys if key in records}


def _identity(record: Record) -> _Identity:
    """Only an id joins commits."""
    return record.ref, None if record.id else record.sha


_REVERTS = "SELECT number FROM reverts WHERE target = (SELECT number FROM commits WHERE sha = ?)"
_LOSSES = "SELECT path, number FROM events WHERE kind = 'lost' AND path IN ({})"


def story_of(memory: Memory, record: Record) -> Story:
    def superseded(records: list[Record]) -> Iterable[str]:
        return (ref for each in records for ref in each.values("Supersedes"))

    def successors(records: list[Record]) -> Iterable[str]:
        return (each.superseded_by for each in records if each.superseded_by)

    def followers(records: list[Record]) -> Iterable[str]:
        refs = [each.ref for each in records]
        return sorted(memory.ask(lambda view: view.refs_naming("Follows", refs)))

    return Story(
        record_id=record.ref,
        declared_by=memory.ask(lambda view: _declaring(view, record)),
        reverted_by=memory.ask(lambda view: _reverting(view, record)),
        removed_by=memory.ask(lambda view: _removing(view, record)),
        supersedes=_walk(memory, record, superseded),
        successors=_walk(memory, record, successors),
        followers=_walk(memory, record, followers),
        evidence=memory.ask(
            lambda view: [_cite(view, record, v) for v in record.values("Evidence")]
        ),
    )


def _walk(
    memory: Memory, start: Record, step: Callable[[list[Record]], Iterable[str]]
) -> list[Link]:
    """Breadth first, for at most `MAX_LINKS` steps."""
    links = {start.ref: link_to(start.ref, start)}
    frontier = [start]
    for _ in range(MAX_LINKS):
        if not (refs := [ref for ref in step(frontier) if ref not in links]):
            break
        frontier = memory.by_refs(refs)
        found = {record.ref: record for record in frontier}
        links |= {ref: link_to(ref, found.get(ref)) for ref in refs}
    return [link for link in links.values() if link.ref == shown(link.ref)][1:]


def _declaring(view: View, record: Record) -> list[str]:
    shas = {d.sha or "" for d in view.declarations([record.id])} if record.id else set()
    return _oldest_first(view, view.graph.numbers(shas | {record.sha or ""}).values())


def _reverting(view: View, record: Record) -> list[str]:
    if "reverted" not in record.flags:
        return []
    rows = view.store.run(_REVERTS, bytes.fromhex(record.sha or ""))
    return _oldest_first(view, [number for (number,) in rows])


def _removing(view: View, record: Record) -> list[str]:
    if "orphaned" not in record.flags:
        return []
    losses: dict[str, list[int]] = {}
    for path, number in view.store.among(_LOSSES, record.paths):
        if number in view.reach:
            losses.setdefault(path, []).append(number)
    precedes = view.graph.precedes
    last = (n for each in losses.values() for n in each if not any(precedes(n, m) for m in each))
    return _oldest_first(view, last)


def _oldest_first(view: View, numbers: Iterable[int]) -> list[str]:
    """Numbers differ between builds of the index, but a commit's count of ancestors does not."""
    query = "SELECT number, sha FROM commits WHERE number IN ({})"
    rows = view.store.among(query, {number for number in numbers if number in view.reach})
    return [sha.hex() for _, sha in sorted((len(view.graph.ancestors(n)), sha) for n, sha in rows)]


def _cite(view: View, record: Record, value: str) -> Citation:
    if "://" in value:
        return Citation(value, "url")
    path = parse_scope(value)[0]
    file, _, lines = path.rpartition(":")
    (number,) = view.graph.numbers([record.sha or ""]).values()
    for cited in [path, file] if file and lines.replace("-", "").isdigit() else [path]:
        names = view.renames.follow(cited, number)
        if held := names - view.orphans.gone(names):
            return Citation(value, "present" if cited in held else "renamed", shown(min(held)))
    return Citation(value, "missing")


FILE = "AGENTS.md"
TITLE = "Key Architectural Constraints"

_LIMIT = Limit("a file of instructions", MIB)
_BULLET = re.compile(r"\s*+(?:[-*+\u2022]|\d++[.)])\s++(?:\[[ xX]\]\s++)?(.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s|$)")
_FENCE = re.compile(r"\s*+(`{3,}+(?![^`]*+`)|~{3,}+)")
_RULE = re.compile(r"\s*+([-*_=])(?:\s*+\1){2,}+\s*+")
_BOLD_LINE = re.compile(r"\*\*[^*]++\*\*:?\s*+")
_BELOW_ANY_HEADING = 7


def written_constraints(repo: Repository) -> Iterator[Constraint | Gap]:
    """From the root of the work tree, or from HEAD where there is none. Screened like records."""
    try:
        name, content = _read(repo)
    except OSError as error:
        yield Gap("unreadable", f"cannot read {FILE}: {error.strerror}")
        return
    if len(content) > _LIMIT.size:
        yield Gap("oversized", f"{name} is over {_LIMIT}, and was skipped")
        return
    for line, text in bullets(decode_document(content).replace("\r", "\n")):
        screened = screen_text(text)
        yield Constraint(screened or WITHHELD, name, line, "claim" if screened else "blocked")


def bullets(markdown: str) -> list[tuple[int, str]]:
    """The list items under the title and its subheadings, unwrapped, each with its first line."""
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
    """A heading may say more than the title. Any other line has to be the title alone."""
    words = " ".join(re.findall(r"[^\W_]+", line)).casefold()
    if level:
        return level if TITLE.casefold() in words else None
    return _BELOW_ANY_HEADING if words == TITLE.casefold() else None


def _prose(lines: Iterable[str]) -> Iterator[str]:
    """The lines, with code blocks and comments blanked."""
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
        return FILE, b"".join(read_blobs(repo, [f"HEAD:{FILE}"]).values())
    for name in sorted(name for name in os.listdir(repo.root) if name.lower() == FILE.lower()):
        if os.path.isfile(path := os.path.join(repo.root, name)):
            with open(path, "rb") as file:
                return name, file.read(_LIMIT.size + 1)
    return FILE, b""
