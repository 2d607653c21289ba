"""Warning of a new record that will reach no file, or will retire more than its author sees."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from lorepipe.git.changes import list_committed, list_staged
from lorepipe.git.objects import as_argument, read_file
from lorepipe.git.repository import Repository
from lorepipe.git.worktree import list_tracked
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.parse import read_message
from lorepipe.protocol.records import Block
from lorepipe.protocol.screen import screen_problem, shown
from lorepipe.protocol.trailers import TrailerLine
from lorepipe.protocol.validate import list_trailer_lines, make_problem
from lorepipe.protocol.values import format_scope, parse_scope, with_folders
from lorepipe.text import clip, counted
from lorepipe.wire import Caution, Problem, Record, Trailer

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory

_DELIVERED_KEYS = ("Limit", "Ruled-out", "Warn", "Unverified")
_DECISION_KEYS = ("Limit", "Ruled-out", "Warn", "X-Forbid")
_ALIKE = 0.85  # A corrected typo restates a line.
_LINES_QUOTED = 3


def check_reach(
    repo: Repository, message: str, open_memory: Callable[[], "Memory"], *, is_amend: bool = False
) -> list[Problem]:
    """Return warnings about the records of a message, given what is staged for its commit."""
    blocks = read_message(message, strict=True)
    recall = cache(open_memory)

    @cache
    def list_changed() -> set[str]:
        changes = list_staged(repo)
        if is_amend and repo.head:
            changes += list_committed(repo, repo.head)
        return {change.path for change in changes}

    problems: list[Problem] = []
    for block in blocks:
        lines = list_trailer_lines(block)
        scopes = [line for line in lines if line.key == "X-Scope" and line.value]
        problems += (found for scope in scopes for found in _check_scope(repo, scope, list_changed))
        for line in lines:
            if line.key == "Supersedes":
                problems += _check_restated(line, recall().by_refs([line.value]), blocks)
        first = next((line for line in lines if line.key in _DELIVERED_KEYS), None)
        if first and not (scopes or list_changed() or _inherits_paths(block, recall)):
            fix = (
                "This commit changes no file, so no file will bring this record up. Add a line"
                " such as X-Scope: src/file.py, or X-Scope: . for the whole repository."
            )
            problems.append(make_problem(Caution, first, "no-paths", want="a path", fix=fix))
    return [screen_problem(problem) for problem in problems]


def _inherits_paths(block: Block, recall: Callable[[], "Memory"]) -> bool:
    """Whether a record gets paths from one that it updates or supersedes."""
    refs = [t.value for t in block.trailers if t.key in ("Record-Id", "Supersedes")]
    return bool(refs) and any(record.paths for record in recall().by_refs(refs))


def _check_scope(
    repo: Repository, line: TrailerLine, list_changed: Callable[[], set[str]]
) -> Iterator[Problem]:
    """Warn of a scope that is not on disk, in the index, or deleted by this very commit."""
    path, symbol = parse_scope(line.value)
    is_on_disk = os.path.lexists(os.path.join(repo.directory, as_argument(path)))
    if is_on_disk and not path.startswith(os.pardir):
        missing, nearest = _find_symbol(repo, path, symbol) if symbol else (False, None)
    else:
        known = with_folders([*list_tracked(repo), *list_changed()])
        missing, nearest = (False, None) if path in known else (True, _find_path(path, known))
    if missing:
        hint = f"Did you mean {shown(nearest)}?" if nearest else "Write a path from the root."
        fix = f"This names nothing here, so it will bring the record to nobody. {hint}"
        yield make_problem(Caution, line, "unknown-scope", want="a path that exists", fix=fix)


def _find_path(path: str, known: set[str]) -> str | None:
    """Return the likeliest meaning of a path: one written from a subfolder, or else a typo."""
    from difflib import get_close_matches

    ends_alike = sorted((name for name in known if name.endswith(f"/{path}")), key=len)
    found = ends_alike or get_close_matches(path, sorted(known), n=1)
    return format_scope(found[0]) if found else None


def _find_symbol(repo: Repository, path: str, symbol: str) -> tuple[bool, str | None]:
    """Return whether the staged file lacks a symbol, and the scope of the nearest that it has."""
    from lorepipe.history.symbols.target import nearest, resolve
    from lorepipe.symbols.outline import symbols_in

    names = {found.name for found in symbols_in(path, read_file(repo, ":0", path))}
    if not names or resolve(symbol, names):
        return False, None
    return True, next((format_scope(path, name) for name in nearest(symbol, names)), None)


def _check_restated(
    line: TrailerLine, superseded: Sequence[Record], blocks: Sequence[Block]
) -> Iterator[Problem]:
    stated = [trailer for block in blocks for trailer in block.trailers]
    held = {t: None for r in superseded if in_force(r) for t in r.trailers}
    lost = [t for t in held if t.key in _DECISION_KEYS and not _is_restated(t, stated)]
    if lost:
        quotes = "; ".join(f"{t.key}: {clip(t.value, 60)}" for t in lost[:_LINES_QUOTED])
        more = "; ..." if lost[_LINES_QUOTED:] else ""
        fix = (
            f"This retires the whole record, with {counted(len(lost), 'line')} that you do not"
            f" restate ({quotes}{more}). Repeat what still holds, or use commitlore amend, or"
            " commitlore retire --only."
        )
        yield make_problem(Caution, line, "retires-unstated", want="every line restated", fix=fix)


def _is_restated(old: Trailer, stated: Sequence[Trailer]) -> bool:
    from difflib import SequenceMatcher

    rivals = [new.value for new in stated if new.key == old.key]
    return old.value in rivals or any(
        SequenceMatcher(None, old.value[:500], value[:500], autojunk=False).ratio() >= _ALIKE
        for value in rivals
    )
