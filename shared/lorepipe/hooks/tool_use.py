"""An agent reads or edits files: deny the edit, or tell it what is in force there."""

import time
from collections.abc import Iterable
from functools import partial

import msgspec
from msgspec import Struct

from lorepipe.delivery.briefing import CHARACTERS_PER_TOKEN, Briefing, brief
from lorepipe.history.gaps import UNFINISHED
from lorepipe.history.locate import relative_path
from lorepipe.history.memory import Memory
from lorepipe.history.splits import with_inherited
from lorepipe.hooks import wording
from lorepipe.hooks.budgets import Budgets
from lorepipe.hooks.focus import PARSING_SECONDS, Site, refs_at_hand
from lorepipe.hooks.ledger import open_ledger
from lorepipe.hooks.places import Place, ledger_keeper, places_of
from lorepipe.hosts.events import Event, Host, Reply
from lorepipe.storage import digest
from lorepipe.wire import Gap, Match, Record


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
        return Reply(denial=wording.denial(found.denying))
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
            from lorepipe.hooks.edits import patch_of
            from lorepipe.hooks.guarding import guard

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
        if is_due and len(note := wording.blind_spot(gap)) < room // 2:
            notes.append(note)
            sent.add(f"gap:{reason}")
            room -= len(note) + 1
    warning = wording.warning(_due(found.matches, event, sent), room)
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
