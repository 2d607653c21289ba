"""The tool that finds records by what they say."""

from typing import TYPE_CHECKING, Annotated

from msgspec import UNSET, Meta, UnsetType

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.search import model
from lorepipe.search.finding import find
from lorepipe.search.query import Query
from lorepipe.server.catalog import Json, Operation, Path
from lorepipe.server.paging import PAGE_BYTES, Paged, page_of
from lorepipe.server.shapes import clipped, record_json
from lorepipe.server.visit import Visit
from lorepipe.wire import Record

if TYPE_CHECKING:
    from lorepipe.search.meaning import Meaning

_EMBEDDING_SECONDS = 20
_MOST_RESULTS = 200


class SearchArguments(Paged, kw_only=True):
    query: Annotated[
        str, Meta(max_length=100_000, description="A question, or some words. It has no operators.")
    ]
    path: Path | UnsetType = UNSET
    key: (
        Annotated[
            str,
            Meta(min_length=1, max_length=200, description="Look only here, as in Ruled-out."),
        ]
        | UnsetType
    ) = UNSET
    all: Annotated[bool, Meta(description="Find retired records too.")] = False
    limit: Annotated[int, Meta(ge=1, description="The most records to return.")] = 10


def search(visit: Visit, given: SearchArguments) -> Json:
    query = Query(given.query, () if given.key is UNSET else [given.key])
    scopes = visit.scopes(None if given.path is UNSET else given.path)
    meaning = _meaning(visit, scopes[0].memory.repo)
    most = max(_MOST_RESULTS, given.offset + given.limit + 1)
    found: list[Record] = []
    for memory, paths in scopes:
        found += find(
            memory, query, limit=most, paths=paths, retired_too=given.all, meaning=meaning
        )
    found.sort(key=lambda record: -(record.score or 0))
    visit.tell(meaning.gaps if meaning else ())
    asked = [path for scope in scopes for path in scope.paths]

    def show(record: Record) -> Json:
        return record_json(record, asked) | {
            "subject": clipped(record.subject),
            "score": record.score,
        }

    page = page_of(found, show, given, SEARCH.name, PAGE_BYTES)
    ranking = "words and meaning" if meaning else "words"
    return {"records": page.entries, "ranking": ranking, "page": page.summary}


def _meaning(visit: Visit, repo: Repository) -> "Meaning | None":
    try:
        meaning = model.open_model(repo)
    except LorepipeError as error:
        visit.tell([model.words_only(error)])
        return None
    if meaning:
        meaning.allow(_EMBEDDING_SECONDS)
    return meaning


SEARCH = Operation(
    "commitlore_search",
    "Search decisions",
    "The decision records that best match a question or some words, such as \"why don't we use a"
    ' queue?", best first. For when you know the subject but no path. Records that hold the query'
    " word for word score over 0.5; a low score may be only one word in common.",
    SearchArguments,
    search,
)
