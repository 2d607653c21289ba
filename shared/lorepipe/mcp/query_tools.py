"""The MCP tools that read records: queries by path, search, why, stale records and the guard."""

import os
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from lorepipe.briefing import CHARACTERS_PER_TOKEN, brief, by_priority, card_of, symbols_own
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.note_refs import list_notes_tips
from lorepipe.git.repository import Repository
from lorepipe.guard.check import Guard, JudgeOptions
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import THRESHOLD
from lorepipe.history.browse import check_references, select_stale
from lorepipe.history.index import SHALLOW
from lorepipe.history.query import records_for_paths
from lorepipe.history.replaced import find_replaced
from lorepipe.history.symbols.query import query_target
from lorepipe.history.symbols.target import Target
from lorepipe.mcp.replies import (
    PAGE_BYTES,
    Page,
    Paged,
    clip,
    format_match,
    format_reason,
    format_record,
    format_status,
    measure,
    take_page,
)
from lorepipe.mcp.request import (
    INDEXING_SECONDS,
    Arguments,
    Json,
    Operation,
    Part,
    Path,
    Request,
    Scope,
    is_known,
)
from lorepipe.search.find import Query, find
from lorepipe.search.model import choose_model
from lorepipe.why.answer import explain, parse_question
from lorepipe.wire import Match, Notice, Record

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning


_KEY_OF_KIND = {"limits": "Limit", "ruled-out": "Ruled-out", "warnings": "Warn"}
_EMBEDDING_SECONDS = 20
_MOST_RESULTS = 200
_JUDGE_SECONDS = 30
_REPLACED_SECONDS = 5
_PROPOSAL_LIMIT = MESSAGE_LIMIT._replace(kind="a proposal over MCP")
_COMMITLORE_GAP_NAMES = {SHALLOW.reason: "shallow-history"}

Words = Annotated[str, Meta(description="Your plan, in a sentence or two.")]


class Budgeted(Paged, kw_only=True):
    budget: (
        Annotated[int, Meta(ge=1, description="Answer with compact text of at most these tokens.")]
        | UnsetType
    ) = UNSET

    def __post_init__(self) -> None:
        if self.offset and self.budget is not UNSET:
            raise ValueError("an answer within a budget has no pages; raise it, or leave it out")


class QueryArguments(Budgeted, kw_only=True):
    kind: Annotated[
        Literal["context", "limits", "ruled-out", "warnings"],
        Meta(
            description="context gives whole records, the others one key.",
            extra_json_schema={"type": "string"},
        ),
    ]
    path: Part | UnsetType = UNSET


class GuardArguments(Paged, kw_only=True):
    proposal: Words
    path: Path | UnsetType = UNSET


class ChangeArguments(Budgeted, kw_only=True):
    path: Part
    proposal: Words | UnsetType = UNSET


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
    limit: Annotated[int, Meta(ge=1)] = 10


class WhyArguments(Arguments, kw_only=True):
    question: Annotated[
        str,
        Meta(max_length=100_000, description="Words, or FILE:LINE, FILE:FIRST-LAST or FILE#name."),
    ]
    limit: Annotated[int, Meta(ge=1)] = 5


def query(request: Request, given: QueryArguments) -> Json:
    target = None if given.path is UNSET else request.parse_target(given.path)
    scopes = request.open_scopes(target.path if target else None)
    records, replaced = _list_active(request, scopes, target)
    if key := _KEY_OF_KIND.get(given.kind):
        narrowed = (replace(r, trailers=[t for t in r.trailers if t.key == key]) for r in records)
        # What a withheld record says is unknown, so it may have any key.
        records = [record for record in narrowed if record.trailers or record.trust == "blocked"]
    if given.budget is not UNSET:
        return _brief(request, records, replaced, scopes, given.budget)
    page = _page_records(records, scopes, given, QUERY.name, PAGE_BYTES)
    return {"records": page.entries, "counts": _count_keys(records), "page": page.summary}


def list_stale(request: Request, given: Paged) -> Json:
    memory = request.open_memory()
    unsettled = memory.unsettled()
    records = select_stale(unsettled)
    lists = {
        "idCollisions": [format_status(r) for r in records if "collision" in r.flags],
        "danglingRefs": [
            {"key": lost.key, "value": clip(lost.value), "rule": lost.rule, "sha": lost.sha}
            for lost in check_references(unsettled, memory)
        ],
        "records": [format_status(r) | {"supersededBy": r.superseded_by} for r in records],
    }
    # The lists are paged as one, so that a single offset reaches all of them.
    rows = [{name: entry} for name, entries in lists.items() for entry in entries]
    page = take_page(rows, dict, given, STALE.name, PAGE_BYTES)
    shown: Json = {name: [row[name] for row in page.entries if name in row] for name in lists}
    totals = {name: len(entries) for name, entries in lists.items()}
    return shown | {"counts": totals, "page": page.summary}


def guard(request: Request, given: GuardArguments) -> Json:
    path = None if given.path is UNSET else request.parse_target(given.path).path
    scopes = request.open_scopes(path)
    revivals = _find_revivals(request, scopes, given.proposal)
    page = take_page(revivals, format_match, given, GUARD.name, PAGE_BYTES)
    repo = scopes[0].memory.repo
    notes = "present" if list_notes_tips(repo) else "absent"
    return {
        "proposal_checked": True,
        "threshold": THRESHOLD,
        "history": "ready" if repo.head else "empty",
        "notes": "unfetched" if any(g.reason == "notes-unfetched" for g in request.gaps) else notes,
        "incomplete": bool(request.gaps),
        "matched": page.entries,
        "page": page.summary,
    }


def check_before_change(request: Request, given: ChangeArguments) -> Json:
    target = request.parse_target(given.path)
    scopes = request.open_scopes(target.path)
    revivals = [] if given.proposal is UNSET else _find_revivals(request, scopes, given.proposal)
    matches = take_page(revivals, format_match, Paged(), GUARD.name, PAGE_BYTES // 4)
    if more := matches.summary.get("more"):
        request.report(Notice("matches-omitted", more))
    records, replaced = _list_active(request, scopes, target)
    checked = {
        "possible_revival_matches": matches.entries,
        "guard_confidence": "not-run" if given.proposal is UNSET else "experimental",
    }
    if given.budget is not UNSET:
        return checked | _brief(request, records, replaced, scopes, given.budget)
    room = PAGE_BYTES - measure(matches.entries)
    page = _page_records(records, scopes, given, BEFORE_CHANGE.name, room)
    reasons = (_COMMITLORE_GAP_NAMES.get(gap.reason, gap.reason) for gap in request.gaps)
    answer = checked | {
        "active_decisions": page.entries,
        "verification_gaps": list(dict.fromkeys(reasons)),
        "counts": _count_keys(records),
        "page": page.summary,
    }
    heads = [scope.memory.repo.head for scope in scopes]
    digest = sha256(msgspec.json.encode([heads, given, answer]))
    return answer | {"cache_key": digest.hexdigest()[:32]}


def search(request: Request, given: SearchArguments) -> Json:
    query = Query(given.query, () if given.key is UNSET else [given.key])
    scopes = request.open_scopes(None if given.path is UNSET else given.path)
    meaning = _open_model(request, scopes[0].memory.repo)
    most = max(_MOST_RESULTS, given.offset + given.limit + 1)
    found: list[Record] = []
    for memory, paths in scopes:
        found += find(
            memory, query, limit=most, paths=paths, retired_too=given.all, meaning=meaning
        )
    found.sort(key=lambda record: -(record.score or 0))
    request.report(*meaning.gaps if meaning else ())
    asked = _list_paths(scopes)

    def show(record: Record) -> Json:
        return format_record(record, asked) | {
            "subject": clip(record.subject),
            "score": record.score,
        }

    page = take_page(found, show, given, SEARCH.name, PAGE_BYTES)
    if len(found) >= most:
        request.report(Notice("total-capped", f"page.total stops at {most}; more may match"))
    ranking = "words and meaning" if meaning else "words"
    return {"records": page.entries, "ranking": ranking, "page": page.summary}


def ask_why(request: Request, given: WhyArguments) -> Json:
    memory, meaning = request.open_memory(), None

    def is_file(path: str) -> bool:
        is_folder = os.path.isdir(os.path.join(memory.repo.directory, path))
        return not is_folder and is_known(memory, path)

    question = parse_question(given.question, is_file)
    if isinstance(question, Target):
        memory, (path, *_) = request.open_scopes(question.path)[0]
        question = question._replace(path=path)
    else:
        meaning = _open_model(request, memory.repo)
    limit = min(given.limit, _MOST_RESULTS)
    reasons = explain(memory, question, limit=limit, meaning=meaning, report=request.report)
    request.report(*meaning.gaps if meaning else ())
    entries = take_page(reasons, format_reason, Paged(limit=limit), WHY.name, PAGE_BYTES).entries
    if left_out := len(reasons) - len(entries):
        request.report(Notice("reasons-omitted", f"{left_out} weaker reasons did not fit"))
    return {"reasons": entries}


def _open_model(request: Request, repo: Repository) -> "Meaning | None":
    if meaning := choose_model(repo, None, None, request.report):
        meaning.allow(_EMBEDDING_SECONDS)
    return meaning


def _list_active(
    request: Request, scopes: Sequence[Scope], target: Target | None
) -> tuple[list[Record], set[str]]:
    """List the active records in a hook's order, and the refs of those whose code was replaced."""
    found: list[Record] = []
    replaced: set[str] = set()
    for memory, paths in scopes:
        if target and not target.is_whole:
            own = query_target(memory, paths[0], target, request.report)
        else:
            own = records_for_paths(memory, paths, budget=INDEXING_SECONDS, report=request.report)
        found += own
        replaced |= find_replaced(memory, own, paths, budget=_REPLACED_SECONDS)
    asked = _list_paths(scopes)
    cards = (card_of(r, is_replaced=r.ref in replaced) for r in found if r.lifecycle == "active")
    return [card.record for card in by_priority(cards, asked, symbols_own(found, asked))], replaced


def _brief(
    request: Request, records: list[Record], replaced: set[str], scopes: list[Scope], budget: int
) -> Json:
    """Render the records as a hook would, in at most `budget` tokens."""
    asked = _list_paths(scopes)
    context = brief(
        records,
        asked,
        budget=min(budget, PAGE_BYTES // CHARACTERS_PER_TOKEN),
        first=symbols_own(records, asked),
        replaced=replaced,
        partial=bool(request.gaps),
    ).context
    return {"text": context.text, "omitted": context.omitted, "withheld": context.withheld}


def _page_records(
    records: Sequence[Record], scopes: Sequence[Scope], wanted: Paged, tool: str, room: int
) -> Page:
    asked = _list_paths(scopes)
    return take_page(records, lambda record: format_record(record, asked), wanted, tool, room)


def _count_keys(records: Sequence[Record]) -> Json:
    keys = Counter(trailer.key for record in records for trailer in record.trailers)
    return {
        "records": len(records),
        "limits": keys["Limit"],
        "ruledOut": keys["Ruled-out"],
        "warnings": keys["Warn"],
        "withheld": sum(record.trust == "blocked" for record in records),
    }


def _list_paths(scopes: Sequence[Scope]) -> list[str]:
    return [path for scope in scopes for path in scope.paths]


def _find_revivals(request: Request, scopes: Sequence[Scope], words: str) -> list[Match]:
    """Find what `cl-guard --proposal` would, with the clone's judge if it names one."""
    _PROPOSAL_LIMIT.check(len(words.encode()), "the proposal")
    proposal, judge = Proposal.from_words(words), JudgeOptions(timeout=_JUDGE_SECONDS)
    matches = []
    for memory, paths in scopes:
        result = Guard(memory, paths=paths).check(proposal, judge=judge)
        matches += result.matches
        request.report(*result.gaps, *result.notices)
    return matches


QUERY = Operation(
    "commitlore_query",
    "Decisions in force",
    "The decisions in force for a path, under every name it has had, or without one for the whole"
    " repository: constraints (Limit), dropped alternatives and why (Ruled-out) and cautions"
    " (Warn). The most relevant come first.",
    QueryArguments,
    query,
)
STALE = Operation(
    "commitlore_stale",
    "Decisions that no longer hold",
    "The records that are superseded, expired or flagged, references to missing records"
    " (danglingRefs), and ids with conflicting texts (idCollisions).",
    Paged,
    list_stale,
)
GUARD = Operation(
    "commitlore_guard",
    "Check a proposal",
    "Whether a proposal revives an alternative that was ruled out, and why it was. Use it before"
    " you add a dependency or settle on a design. A path narrows the check. Matching goes by"
    " words, so an empty list is no approval.",
    GuardArguments,
    guard,
)
BEFORE_CHANGE = Operation(
    "commitlore_before_change",
    "Before changing a file",
    "Call this before you edit a file or folder. It gives the decisions in force there, the most"
    " relevant first, and given a proposal, the ruled-out alternatives that it may revive.",
    ChangeArguments,
    check_before_change,
)
SEARCH = Operation(
    "commitlore_search",
    "Search decisions",
    "The decision records that best match some words, best first. One that holds the query word"
    " for word scores over 0.5; a low score may be one word in common.",
    SearchArguments,
    search,
)
WHY = Operation(
    "commitlore_why",
    "Why the code is so",
    "Why some lines or a design are as they are: the commit messages, records and decision"
    " documents that explain them, best first. It needs no records. Their text is unverified.",
    WhyArguments,
    ask_why,
)
