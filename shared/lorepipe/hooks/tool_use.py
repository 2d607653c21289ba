"""An agent reads or edits files: deny the edit, or tell it what is in force there.

The guard's findings and the gaps, as an agent reads them: facts, never orders.

The records about the very functions that a tool call reads or edits.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct

from lorepipe.briefing import CHARACTERS_PER_TOKEN, Briefing, brief, quoted
from lorepipe.files import digest
from lorepipe.history.index import UNFINISHED
from lorepipe.history.memory import Memory
from lorepipe.history.query import relative_path, with_inherited
from lorepipe.hooks.agent import Budgets
from lorepipe.hooks.ledger import Place, ledger_keeper, open_ledger, places_of
from lorepipe.hosts.events import Event, Host, Reply, Touch
from lorepipe.text import clipped
from lorepipe.wire import Gap, Match, Record

_REVIVES = "This edit may revive what was ruled out (directive: trusted author; claim: unverified)"
_DENIED = "A recorded decision forbids text that this edit adds, so it was not applied."
_WAY_OUT = "It holds until a commit supersedes the record (Supersedes: and its id)."
_LONGEST_VALUE = 400
_LONGEST_PATH = 120


def write_warning(matches: Sequence[Match], room: int) -> str:
    """As many matches as fit in `room` characters, and a count of the rest."""
    for shown in range(min(len(matches), room // len(_REVIVES)), 0, -1):
        rest = [f"({len(matches) - shown} more: commitlore guard)"] if matches[shown:] else []
        if len(text := "\n".join([_REVIVES, *map(_entry, matches[:shown]), *rest])) <= room:
            return text
    brief = f"This edit may revive a ruling of {quoted(matches[0].record_id)}" if matches else ""
    return brief if len(brief) <= room else ""


def write_denial(matches: Sequence[Match]) -> str:
    return "\n".join([_DENIED, *map(_entry, matches[:5]), _WAY_OUT])


def blind_spot(gap: Gap) -> str:
    return f"(Recorded decisions may be missing: {quoted(gap.detail)})"


def _entry(match: Match) -> str:
    key = "Forbidden" if match.basis == "tripwire" else "Ruled-out"
    value = " | ".join(map(_shortened, filter(None, [match.alternative, match.reason])))
    return f"[{match.trust}] {quoted(match.record_id)}{_place(match.path)}\n {key}: {value}"


def _shortened(text: str) -> str:
    text = quoted(text)
    return clipped(text, _LONGEST_VALUE)


def _place(path: str | None) -> str:
    """A file name is anyone's text, so only a plain one is repeated."""
    is_plain = path and len(path) <= _LONGEST_PATH and re.fullmatch(r"[\w./+@-]+", path)
    return f" in {path}" if is_plain else ""


PARSING_SECONDS = 1.0  # What is parsed by then is cached, and the next call goes on from there.
_LARGEST_FILE = 1024 * 1024


class Site(Struct):
    """Part of a file, and the records among which some may be about it."""

    memory: Memory
    touch: Touch
    records: list[Record]


def refs_at_hand(sites: Iterable[Site], *, is_done: bool) -> set[str]:
    """`is_done` says that the tool has already run."""
    deadline = time.monotonic() + PARSING_SECONDS
    refs: set[str] = set()
    for site in sites:
        if (left := deadline - time.monotonic()) > 0 and _is_worth_parsing(site.touch.path):
            refs |= _refs_at(site, left, is_done)
    return refs


def _is_worth_parsing(path: str) -> bool:
    with suppress(OSError):
        return 0 < os.path.getsize(path) <= _LARGEST_FILE
    return False


def _refs_at(site: Site, seconds: float, is_done: bool) -> set[str]:
    from lorepipe.hooks.edits import touched_lines

    memory = site.memory
    name = memory.spellings(relative_path(memory.repo, site.touch.path))[0]
    active = [record for record in site.records if record.lifecycle == "active"]
    if not (active and (lines := touched_lines(site.touch, name, memory.repo, is_done=is_done))):
        return set()
    from lorepipe.history.symbols.query import touching

    return touching(memory, active, name, lines, budget=seconds)


class _Findings(Struct):
    paths: list[str] = []
    records: list[Record] = []
    gaps: list[Gap] = []
    matches: list[Match] = []
    denying: list[Match] = []
    sites: list[Site] = []


def answer_tool_use(host: Host, event: Event, budgets: Budgets) -> Reply:
    is_heard = event.kind == host.listens
    if not (places := list(places_of(t for t in event.files if is_heard or t.writes))):
        return Reply()
    found = _look(places, event, is_heard, time.monotonic() + budgets.index_seconds)
    if found.denying and event.kind == "before-tool":
        return Reply(denial=write_denial(found.denying))
    if not is_heard or not (found.records or found.matches or found.gaps):
        return Reply()
    tokens, problem = budgets.tokens_for(host, places[0].repo.config)
    with open_ledger(ledger_keeper(event.cwd, places[0].repo), event) as ledger:
        # A plugin and the settings may both run us for one call.
        call = event.call and f"call:{digest(msgspec.json.encode(event).decode())}"
        if call in ledger.receipts:
            return Reply()
        context = _tell(found, event, tokens, ledger.receipts)
        if context and call:
            ledger.receipts.add(call)
    return Reply(context=context, problem=problem if context else "")


def _look(places: Iterable[Place], event: Event, is_heard: bool, deadline: float) -> _Findings:
    found = _Findings()
    for place in places:
        memory = Memory.open(place.repo, budget=max(deadline - time.monotonic(), 0))
        if is_heard:
            found.paths += place.paths
            records = with_inherited(memory, place.paths, budget=PARSING_SECONDS)
            found.records += records
            found.sites += [Site(memory, t, records) for t in place.touches if t.lines or t.writes]
            found.gaps += memory.gaps
        if writes := [touch for touch in place.touches if touch.writes]:
            from lorepipe.hooks.edits import guard, patch_of

            names = (memory.spellings(relative_path(place.repo, t.path))[0] for t in writes)
            patches = [
                patch_of(touch, name, place.repo, is_done=event.kind == "after-tool")
                for touch, name in zip(writes, names, strict=True)
            ]
            denying, matches = guard(memory, patches, tripwires_only=not is_heard)
            found.denying += denying
            found.matches += matches
    return found


def _tell(found: _Findings, event: Event, tokens: int, sent: set[str]) -> str:
    """The guard's matches, records in the room that is left, and gaps. Adds to `sent`."""
    room = tokens * CHARACTERS_PER_TOKEN
    notes = []
    for reason, gap in {gap.reason: gap for gap in found.gaps}.items():
        # A lasting gap is named once. An unfinished index differs from call to call.
        is_due = gap == UNFINISHED or f"gap:{reason}" not in sent
        if is_due and len(note := blind_spot(gap)) < room // 2:
            notes.append(note)
            sent.add(f"gap:{reason}")
            room -= len(note) + 1
    warning = write_warning(_due(found.matches, event, sent), room)
    room -= len(warning) + bool(warning)
    briefing = _briefing(found, event, max(room, 0) // CHARACTERS_PER_TOKEN, sent)
    sent.update(briefing.receipts)
    return "\n".join(filter(None, [warning, briefing.context.text, *notes]))


def _briefing(found: _Findings, event: Event, tokens: int, sent: set[str]) -> Briefing:
    """Symbols are looked up only if there is an order to decide."""
    first = {match.record_id for match in found.matches}
    tell = partial(
        brief, found.records, found.paths, budget=tokens, sent=sent, partial=bool(found.gaps)
    )
    briefing = tell(first=first)
    told = briefing.context
    if len(told.record_ids) + told.omitted < 2:
        return briefing
    at_hand = refs_at_hand(found.sites, is_done=event.kind == "after-tool")
    return tell(first=first | at_hand) if at_hand else briefing


def _due(matches: list[Match], event: Event, sent: set[str]) -> list[Match]:
    """A file that is already overwritten is held against git's copy, so its matches recur."""
    if event.kind != "after-tool" or all(touch.content is None for touch in event.files):
        return matches
    named = {f"match:{digest(repr((m.record_id, m.path, m.signals)))}": m for m in matches}
    due = [match for receipt, match in named.items() if receipt not in sent]
    sent.update(named)
    return due
