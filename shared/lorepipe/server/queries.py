"""The tools that read records: what is in force, and what no longer holds."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from lorepipe.delivery.entries import by_priority, card_of
from lorepipe.delivery.relevance import symbols_own
from lorepipe.history.splits import with_inherited
from lorepipe.history.stale import stale_records, sure_dangling_references
from lorepipe.history.symbols import Target, for_target
from lorepipe.server.catalog import Json, Operation, Part
from lorepipe.server.paging import PAGE_BYTES, Page, Paged, page_of
from lorepipe.server.shapes import clipped, record_json, standing_json
from lorepipe.server.visit import Scope, Visit
from lorepipe.wire import Record

_KEY_OF_KIND = {"limits": "Limit", "ruled-out": "Ruled-out", "warnings": "Warn"}


class QueryArguments(Paged, kw_only=True):
    kind: Annotated[
        Literal["context", "limits", "ruled-out", "warnings"],
        Meta(
            description="context gives whole records; each of the others gives one key.",
            extra_json_schema={"type": "string"},
        ),
    ]
    path: Part | UnsetType = UNSET


def query(visit: Visit, given: QueryArguments) -> Json:
    target = None if given.path is UNSET else visit.target(given.path)
    scopes = visit.scopes(target.path if target else None)
    records = active_records(visit, scopes, target)
    if key := _KEY_OF_KIND.get(given.kind):
        narrowed = (replace(r, trailers=[t for t in r.trailers if t.key == key]) for r in records)
        # What a withheld record says is unknown, so it may have any key.
        records = [record for record in narrowed if record.trailers or record.trust == "blocked"]
    page = records_page(records, scopes, given, QUERY.name, PAGE_BYTES)
    return {"records": page.entries, "counts": counts(records), "page": page.summary}


def active_records(visit: Visit, scopes: Sequence[Scope], target: Target | None) -> list[Record]:
    """In the order of a briefing, so that the first page holds what matters most."""
    found: list[Record] = []
    for memory, paths in scopes:
        if target and not target.is_whole:
            found += for_target(memory, paths[0], target, lambda aside: visit.tell([aside]))
        else:
            found += with_inherited(memory, paths)
    asked = _paths(scopes)
    cards = (card_of(record) for record in found if record.lifecycle == "active")
    return [card.record for card in by_priority(cards, asked, symbols_own(found, asked))]


def records_page(
    records: Sequence[Record], scopes: Sequence[Scope], wanted: Paged, tool: str, room: int
) -> Page:
    asked = _paths(scopes)
    return page_of(records, lambda record: record_json(record, asked), wanted, tool, room)


def counts(records: Sequence[Record]) -> Json:
    keys = Counter(trailer.key for record in records for trailer in record.trailers)
    return {
        "records": len(records),
        "limits": keys["Limit"],
        "ruledOut": keys["Ruled-out"],
        "warnings": keys["Warn"],
        "withheld": sum(record.trust == "blocked" for record in records),
    }


def _paths(scopes: Sequence[Scope]) -> list[str]:
    return [path for scope in scopes for path in scope.paths]


def stale(visit: Visit, given: Paged) -> Json:
    memory = visit.memory()
    unsettled = memory.unsettled()
    records = stale_records(unsettled)
    lists = {
        "idCollisions": [standing_json(r) for r in records if "collision" in r.flags],
        "danglingRefs": [
            {"key": lost.key, "value": clipped(lost.value), "rule": lost.rule, "sha": lost.sha}
            for lost in sure_dangling_references(unsettled, memory)
        ],
        "records": [standing_json(r) | {"supersededBy": r.superseded_by} for r in records],
    }
    # The lists are paged as one, so that a single offset reaches all of them.
    rows = [{name: entry} for name, entries in lists.items() for entry in entries]
    page = page_of(rows, dict, given, STALE.name, PAGE_BYTES)
    shown: Json = {name: [row[name] for row in page.entries if name in row] for name in lists}
    totals = {name: len(entries) for name, entries in lists.items()}
    return shown | {"counts": totals, "page": page.summary}


QUERY = Operation(
    "commitlore_query",
    "Decisions in force",
    "The active decision records for a file or folder, under every name it has had, or without a"
    " path for the whole repository: constraints (Limit), alternatives that were dropped and why"
    " (Ruled-out) and cautions (Warn). The most relevant come first; page.next is the offset of"
    " the rest. If coverage is partial, records may be missing, and gaps says why.",
    QueryArguments,
    query,
)
STALE = Operation(
    "commitlore_stale",
    "Decisions that no longer hold",
    "The records that are superseded, expired or flagged for review, references to records that"
    " do not exist (danglingRefs), and ids with conflicting texts (idCollisions). For tidying the"
    " records, or learning why a decision that you remember is no longer returned.",
    Paged,
    stale,
)
