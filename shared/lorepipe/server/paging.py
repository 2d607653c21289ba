"""Answers of a bounded size, which say what they left out and how to get it."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from lorepipe.server.catalog import Arguments, Json

Item = TypeVar("Item")

PAGE_BYTES = 32_000
"""Hosts cut a result near 25,000 tokens, and JSON full of hashes has under three bytes a token."""


class Paged(Arguments, kw_only=True):
    limit: Annotated[int, Meta(ge=1, description="The most entries to return.")] = 100
    offset: Annotated[int, Meta(ge=0, description="Entries to skip: the last page.next.")] = 0


class Page(NamedTuple):
    entries: list[Json]
    summary: Json
    """The answer's `page` field."""


def page_of(
    items: Sequence[Item], show: Callable[[Item], Json], wanted: Paged, tool: str, room: int
) -> Page:
    """Whole entries while they fit, and always one, so that paging comes to an end."""
    entries: list[Json] = []
    for item in items[wanted.offset : wanted.offset + wanted.limit]:
        entry = show(item)
        room -= size(entry) + 1
        if entries and room < 0:
            break
        entries.append(entry)
    end = wanted.offset + len(entries)
    omitted = max(len(items) - end, 0)
    summary: Json = {
        "total": len(items),
        "offset": wanted.offset,
        "returned": len(entries),
        "omitted": omitted,
        "next": end if omitted else None,
    }
    if omitted:
        summary["more"] = f"{omitted} omitted; {tool} with offset {end} returns the next ones"
    return Page(entries, summary)


def size(value: object) -> int:
    return len(msgspec.json.encode(value))
