"""Answer a tool call: deny an edit that trips a tripwire, or give the records for its files.

What the agent reads is worded as facts, never as orders.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct

from lorepipe.briefing import CHARACTERS_PER_TOKEN, Briefing, brief, quoted
from lorepipe.files import digest, find_work_tree
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.index import UNFINISHED
from lorepipe.history.memory import Memory
from lorepipe.history.query import locate, records_for_paths, relative_path
from lorepipe.hooks.agent import Budgets
from lorepipe.hooks.ledger import ledger_repository, open_ledger
from lorepipe.hosts.events import Event, Host, Reply, Touch
from lorepipe.text import clip
from lorepipe.wire import Gap, Match, Record

_REVIVES = "This edit may revive what was ruled out (directive: trusted author; claim: unverified)"
_DENIED = "A recorded decision forbids text that this edit adds, so it was not applied."
_WAY_OUT = "It holds until a commit supersedes the record (Supersedes: and its id)."
_LONGEST_VALUE = 400
_LONGEST_PATH = 120

_PARSING_SECONDS = 1.0  # What is parsed by then is cached, and the next call goes on from there.
_LARGEST_FILE = 1024 * 1024


class _Repository(Struct):
    """A repository, and the files in it that a tool call touches."""

    repo: Repository
    paths: list[str]
    touches: list[Touch]


class _Site(Struct):
    """Part of a file, and the records among which some may be about it."""

    memory: Memory
    touch: Touch
    records: list[Record]


class _Findings(Struct):
    paths: list[str] = []
    records: list[Record] = []
    gaps: list[Gap] = []
    matches: list[Match] = []
    denying: list[Match] = []
    sites: list[_Site] = []


def answer_tool_use(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Answer the event before or after a tool call that touches files."""
    is_heard = event.kind == host.listens
    if not (places := list(_group_by_repository(t for t in event.files if is_heard or t.writes))):
        return Reply()
    found = _look(places, event, is_heard, time.monotonic() + budgets.index_seconds)
    if found.denying and event.kind == "before-tool":
        return Reply(denial=_word_denial(found.denying))
    if not is_heard or not (found.records or found.matches or found.gaps):
        return Reply()
    tokens, problem = budgets.tokens_for(host, places[0].repo.config)
    with open_ledger(ledger_repository(event.cwd, places[0].repo), event) as ledger:
        # A plugin and the settings may both run us for one call.
        call = event.call and f"call:{digest(msgspec.json.encode(event).decode())}"
        if call in ledger.receipts:
            return Reply()
        context = _compose(found, event, tokens, ledger.receipts)
        if context and call:
            ledger.receipts.add(call)
    return Reply(context=context, problem=problem if context else "")


def _group_by_repository(touches: Iterable[Touch]) -> Iterator[_Repository]:
    """Group files by repository, leaving out folders and files that are in none."""
    by_tree = defaultdict(list)
    for touch in touches:
        if not os.path.isdir(touch.path) and (tree := _tree_of(touch.path)):
            by_tree[tree].append(touch)
    for tree, own in by_tree.items():
        moved = (touch.moved_from for touch in own if touch.moved_from)
        given = [*(touch.path for touch in own), *(p for p in moved if _tree_of(p) == tree)]
        with suppress(NoRepositoryError):
            repo, paths = locate(given, tree)[0]
            yield _Repository(repo, list(dict.fromkeys(paths)), own)


def _tree_of(path: str) -> str | None:
    holder = os.path.realpath(os.path.dirname(path))
    tree = find_work_tree(os.path.realpath(path)) or find_work_tree(holder)
    return tree.root if tree else None


def _word_warning(matches: Sequence[Match], room: int) -> str:
    """Word as many matches as fit in `room` characters, and count the rest."""
    for shown in range(min(len(matches), room // len(_REVIVES)), 0, -1):
        rest = [f"({len(matches) - shown} more: commitlore guard)"] if matches[shown:] else []
        if len(text := "\n".join([_REVIVES, *map(_word_match, matches[:shown]), *rest])) <= room:
            return text
    brief = f"This edit may revive a ruling of {quoted(matches[0].record_id)}" if matches else ""
    return brief if len(brief) <= room else ""


def _word_denial(matches: Sequence[Match]) -> str:
    return "\n".join([_DENIED, *map(_word_match, matches[:5]), _WAY_OUT])


def _word_gap(gap: Gap) -> str:
    return f"(Recorded decisions may be missing: {quoted(gap.detail)})"


def _word_match(match: Match) -> str:
    key = "Forbidden" if match.basis == "tripwire" else "Ruled-out"
    value = " | ".join(map(_shorten, filter(None, [match.alternative, match.reason])))
    return f"[{match.trust}] {quoted(match.record_id)}{_place(match.path)}\n {key}: {value}"


def _shorten(text: str) -> str:
    text = quoted(text)
    return clip(text, _LONGEST_VALUE)


def _place(path: str | None) -> str:
    """Name the path only if it is plain: a file name is anyone's text."""
    is_plain = path and len(path) <= _LONGEST_PATH and re.fullmatch(r"[\w./+@-]+", path)
    return f" in {path}" if is_plain else ""


def _find_symbol_refs(sites: Iterable[_Site], *, is_done: bool) -> set[str]:
    """Return the refs of the records about the very functions that the call reads or edits."""
    deadline = time.monotonic() + _PARSING_SECONDS
    refs: set[str] = set()
    for site in sites:
        if (left := deadline - time.monotonic()) > 0 and _is_worth_parsing(site.touch.path):
            refs |= _refs_at(site, left, is_done)
    return refs


def _is_worth_parsing(path: str) -> bool:
    with suppress(OSError):
        return 0 < os.path.getsize(path) <= _LARGEST_FILE
    return False


def _refs_at(site: _Site, seconds: float, is_done: bool) -> set[str]:
    from lorepipe.hooks.edits import touched_lines

    memory = site.memory
    name = memory.spellings(relative_path(memory.repo, site.touch.path))[0]
    active = [record for record in site.records if record.lifecycle == "active"]
    if not (active and (lines := touched_lines(site.touch, name, memory.repo, is_done=is_done))):
        return set()
    from lorepipe.history.symbols.query import find_refs_at_lines

    return find_refs_at_lines(memory, active, name, lines, budget=seconds)


def _look(
    places: Iterable[_Repository], event: Event, is_heard: bool, deadline: float
) -> _Findings:
    found = _Findings()
    for place in places:
        memory = Memory.open(place.repo, budget=max(deadline - time.monotonic(), 0))
        if is_heard:
            found.paths += place.paths
            records = records_for_paths(memory, place.paths, budget=_PARSING_SECONDS)
            found.records += records
            found.sites += [_Site(memory, t, records) for t in place.touches if t.lines or t.writes]
            found.gaps += memory.gaps
        if writes := [touch for touch in place.touches if touch.writes]:
            from lorepipe.hooks.edits import check_edit, patch_of

            names = (memory.spellings(relative_path(place.repo, t.path))[0] for t in writes)
            patches = [
                patch_of(touch, name, place.repo, is_done=event.kind == "after-tool")
                for touch, name in zip(writes, names, strict=True)
            ]
            denying, matches = check_edit(memory, patches, tripwires_only=not is_heard)
            found.denying += denying
            found.matches += matches
    return found


def _compose(found: _Findings, event: Event, tokens: int, sent: set[str]) -> str:
    """Join the guard's matches, the records that still fit, and gaps. Adds to `sent`."""
    room = tokens * CHARACTERS_PER_TOKEN
    notes = []
    for reason, gap in {gap.reason: gap for gap in found.gaps}.items():
        # A lasting gap is named once. An unfinished index differs from call to call.
        is_due = gap == UNFINISHED or f"gap:{reason}" not in sent
        if is_due and len(note := _word_gap(gap)) < room // 2:
            notes.append(note)
            sent.add(f"gap:{reason}")
            room -= len(note) + 1
    warning = _word_warning(_unsent_matches(found.matches, event, sent), room)
    room -= len(warning) + bool(warning)
    briefing = _brief(found, event, max(room, 0) // CHARACTERS_PER_TOKEN, sent)
    sent.update(briefing.receipts)
    return "\n".join(filter(None, [warning, briefing.context.text, *notes]))


def _brief(found: _Findings, event: Event, tokens: int, sent: set[str]) -> Briefing:
    """Render the records. Symbols are looked up only if there is an order to decide."""
    first = {match.record_id for match in found.matches}
    render = partial(
        brief, found.records, found.paths, budget=tokens, sent=sent, partial=bool(found.gaps)
    )
    briefing = render(first=first)
    if len(briefing.context.record_ids) + briefing.context.omitted < 2:
        return briefing
    nearest = _find_symbol_refs(found.sites, is_done=event.kind == "after-tool")
    return render(first=first | nearest) if nearest else briefing


def _unsent_matches(matches: list[Match], event: Event, sent: set[str]) -> list[Match]:
    """Drop repeats, which come when a file that is already written is compared with the index."""
    if event.kind != "after-tool" or all(touch.content is None for touch in event.files):
        return matches
    named = {f"match:{digest(repr((m.record_id, m.path, m.signals)))}": m for m in matches}
    due = [match for receipt, match in named.items() if receipt not in sent]
    sent.update(named)
    return due
