"""Answer a tool call: deny an edit that trips a tripwire, or give the records for its files.

What the agent reads is worded as facts, never as orders.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct

from lorepipe.briefing import CHARACTERS_PER_TOKEN, Briefing, brief, quoted, word_rulings
from lorepipe.files import digest, find_work_tree
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.index import UNFINISHED
from lorepipe.history.memory import Memory
from lorepipe.history.query import locate, records_for_paths, relative_path
from lorepipe.history.replaced import find_replaced
from lorepipe.hooks.agent import PARSING_SECONDS, Budgets
from lorepipe.hooks.ledger import open_ledger
from lorepipe.hosts.events import MOST_FILES, Event, Host, Reply, Touch
from lorepipe.wire import Gap, Match, Notice, Record

_REVIVES = "This edit may revive what was ruled out"
_TOO_MANY = Gap("too-many-files", f"only {MOST_FILES:,} of the files of a glob are looked up")
_LARGEST_FILE = 1024 * 1024


class _Repository(Struct):
    """A repository, and the files in it that a tool call touches."""

    repo: Repository
    paths: list[str]
    touches: list[Touch]
    memory: Memory | None = None
    """Its memory, if that is open already."""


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
    denial: str = ""
    replaced: set[str] = set()
    sites: list[_Site] = []


def answer_tool_use(
    host: Host, event: Event, budgets: Budgets, opened: Memory | None = None
) -> Reply:
    """Answer an event that touches files: a tool call, or a prompt that names them."""
    is_heard = host.hears(event)
    touches = (touch for touch in event.files if is_heard or touch.writes)
    if not (places := list(_group_by_repository(touches, opened))):
        return Reply()
    found = _look(places, host, event, budgets)
    if found.denial:
        return Reply(denial=found.denial)
    if len(event.files) > MOST_FILES:
        found.gaps.append(_TOO_MANY)
    if not is_heard or not (found.records or found.matches or found.gaps):
        return Reply()
    tokens, problem = budgets.tokens_for(host, places[0].repo.config)
    with open_ledger(places[0].repo, event) as ledger:
        # A plugin and the settings may both run us for one call.
        call = event.call and f"call:{digest(msgspec.json.encode(event).decode())}"
        if call in ledger.receipts:
            return Reply()
        context = _compose(found, event, tokens, ledger.receipts)
        if context and call:
            ledger.receipts.add(call)
    return Reply(context=context, problem=problem if context else "")


def _group_by_repository(touches: Iterable[Touch], opened: Memory | None) -> Iterator[_Repository]:
    """Group files by repository, leaving out folders and files that are in none."""
    by_tree = defaultdict(list)
    for touch in touches:
        if not os.path.isdir(touch.path) and (tree := _tree_of(touch.path)):
            by_tree[tree].append(touch)
    for tree, own in by_tree.items():
        moved = (touch.moved_from for touch in own if touch.moved_from)
        given = [*(touch.path for touch in own), *(p for p in moved if _tree_of(p) == tree)]
        # A link has two names, which only `locate` finds.
        if opened and opened.repo.root == tree and not any(map(os.path.islink, given)):
            paths = [relative_path(opened.repo, path) for path in given]
            yield _Repository(opened.repo, list(dict.fromkeys(paths)), own, opened)
            continue
        with suppress(NoRepositoryError):
            repo, paths = locate(given, tree)[0]
            yield _Repository(repo, list(dict.fromkeys(paths)), own)


def _tree_of(path: str) -> str | None:
    holder = os.path.realpath(os.path.dirname(path))
    tree = find_work_tree(os.path.realpath(path)) or find_work_tree(holder)
    return tree.root if tree else None


def _find_symbol_refs(sites: Iterable[_Site], *, is_done: bool) -> set[str]:
    """Return the refs of the records about the very functions that the call reads or edits."""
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


def _refs_at(site: _Site, seconds: float, is_done: bool) -> set[str]:
    from lorepipe.hooks.edits import touched_lines

    memory = site.memory
    name = memory.spellings(relative_path(memory.repo, site.touch.path))[0]
    active = [record for record in site.records if record.lifecycle == "active"]
    if not (active and (lines := touched_lines(site.touch, name, memory.repo, is_done=is_done))):
        return set()
    from lorepipe.history.symbols.query import find_refs_at_lines

    return find_refs_at_lines(memory, active, name, lines, budget=seconds)


def _look(places: Iterable[_Repository], host: Host, event: Event, budgets: Budgets) -> _Findings:
    found, deadline = _Findings(), time.monotonic() + budgets.index_seconds
    for place in places:
        left = max(deadline - time.monotonic(), 0)
        memory = place.memory or Memory.open(place.repo, budget=left)
        if writes := [touch for touch in place.touches if touch.writes]:
            from lorepipe.hooks.edits import check_edit

            matches, gaps, found.denial = check_edit(memory, writes, host, event)
            found.matches += matches
            found.gaps += gaps
        if found.denial:
            break
        if host.hears(event):
            remarks: list[Gap | Notice] = []
            records = records_for_paths(
                memory, place.paths, budget=PARSING_SECONDS, report=remarks.append
            )
            found.paths += place.paths
            found.records += records
            found.replaced |= find_replaced(memory, records, place.paths, budget=PARSING_SECONDS)
            found.sites += [_Site(memory, t, records) for t in place.touches if t.lines or t.writes]
            found.gaps += [*memory.gaps, *(each for each in remarks if isinstance(each, Gap))]
    return found


def _compose(found: _Findings, event: Event, tokens: int, sent: set[str]) -> str:
    """Join the guard's matches, the records that still fit, and gaps. Adds to `sent`."""
    room = tokens * CHARACTERS_PER_TOKEN
    notes = []
    for reason, gap in {gap.reason: gap for gap in found.gaps}.items():
        # A lasting gap is named once. An unfinished index differs from call to call.
        is_due = gap == UNFINISHED or f"gap:{reason}" not in sent
        note = f"(Recorded decisions may be missing: {quoted(gap.detail)})"
        if is_due and len(note) < room // 2:
            notes.append(note)
            sent.add(f"gap:{reason}")
            room -= len(note) + 1
    warning, receipts = word_rulings(_REVIVES, _unsent_matches(found.matches, event, sent), room)
    room -= len(warning) + bool(warning)
    briefing = _brief(found, event, max(room, 0) // CHARACTERS_PER_TOKEN, sent)
    sent.update(receipts, briefing.receipts)
    return "\n".join(filter(None, [warning, briefing.context.text, *notes]))


def _brief(found: _Findings, event: Event, tokens: int, sent: set[str]) -> Briefing:
    """Render the records. Symbols are looked up only if there is an order to decide."""
    first = {match.record_id for match in found.matches}
    render = partial(
        brief,
        found.records,
        found.paths,
        budget=tokens,
        sent=sent,
        replaced=found.replaced,
        partial=bool(found.gaps),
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
