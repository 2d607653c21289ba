"""The tools that hold a proposal against what was ruled out."""

import os
from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

from lorepipe.commands import NESTED
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.notes import notes_tips
from lorepipe.guard.hit import THRESHOLD
from lorepipe.guard.judge import Judge
from lorepipe.guard.proposal import of_words
from lorepipe.guard.selection import choose_rulebook
from lorepipe.guard.verdict import Verdict
from lorepipe.history.gaps import SHALLOW
from lorepipe.protocol.scope import ROOT
from lorepipe.server.catalog import Json, Operation, Part, Path
from lorepipe.server.paging import PAGE_BYTES, Paged, page_of, size
from lorepipe.server.queries import active_records, counts, records_page
from lorepipe.server.shapes import match_json
from lorepipe.server.visit import Scope, Visit
from lorepipe.wire import Gap, Match, Notice

_JUDGE_SECONDS = 30
_PROPOSAL_LIMIT = MESSAGE_LIMIT._replace(kind="a proposal over MCP")
_COMMITLORE_GAP_NAMES = {SHALLOW.reason: "shallow-history"}

Words = Annotated[
    str, Meta(description="What you mean to do, in a sentence or two that name the approach.")
]


class GuardArguments(Paged, kw_only=True):
    proposal: Words
    path: Path | UnsetType = UNSET


class ChangeArguments(Paged, kw_only=True):
    path: Part
    proposal: Words | UnsetType = UNSET


def guard(visit: Visit, given: GuardArguments) -> Json:
    scopes = visit.scopes(None if given.path is UNSET else visit.target(given.path).path)
    page = page_of(
        _revivals(visit, scopes, given.proposal), match_json, given, GUARD.name, PAGE_BYTES
    )
    repo = scopes[0].memory.repo
    notes = "present" if notes_tips(repo) else "absent"
    return {
        "proposal_checked": True,
        "threshold": THRESHOLD,
        "history": "ready" if repo.head else "empty",
        "notes": "unfetched" if any(g.reason == "notes-unfetched" for g in visit.gaps) else notes,
        "incomplete": bool(visit.gaps),
        "matched": page.entries,
        "page": page.summary,
    }


def before_change(visit: Visit, given: ChangeArguments) -> Json:
    target = visit.target(given.path)
    scopes = visit.scopes(target.path)
    revivals = [] if given.proposal is UNSET else _revivals(visit, scopes, given.proposal)
    matches = page_of(revivals, match_json, Paged(), GUARD.name, PAGE_BYTES // 4)
    if more := matches.summary.get("more"):
        visit.tell([Notice("matches-omitted", more)])
    records = active_records(visit, scopes, target)
    room = PAGE_BYTES - size(matches.entries)
    page = records_page(records, scopes, given, BEFORE_CHANGE.name, room)
    reasons = (_COMMITLORE_GAP_NAMES.get(gap.reason, gap.reason) for gap in visit.gaps)
    answer = {
        "possible_revival_matches": matches.entries,
        "guard_confidence": "not-run" if given.proposal is UNSET else "experimental",
        "active_decisions": page.entries,
        "verification_gaps": list(dict.fromkeys(reasons)),
        "counts": counts(records),
        "page": page.summary,
    }
    heads = [scope.memory.repo.head for scope in scopes]
    digest = sha256(msgspec.json.encode([heads, given, answer]))
    return answer | {"cache_key": digest.hexdigest()[:32]}


def _revivals(visit: Visit, scopes: Sequence[Scope], words: str) -> list[Match]:
    """What `cl-guard --proposal` finds, with the clone's judge if it names one."""
    _PROPOSAL_LIMIT.check(len(words.encode()), "the proposal")
    proposal = of_words(words)
    matches = []
    for memory, paths in scopes:
        book = choose_rulebook(None, [] if ROOT in paths else paths, memory)
        verdict = Verdict(proposal, book, memory)
        found = verdict.matches()
        # A judge that is an agent with this server would otherwise ask itself without end.
        command = None if os.environ.get(NESTED) else memory.repo.config.local("commitlore.judge")
        judge = Judge(command, _JUDGE_SECONDS, memory.repo) if command else None
        lines = judge.review(verdict, found) if judge else found
        matches += [line for line in lines if isinstance(line, Match)]
        visit.tell(line for line in lines if isinstance(line, Gap | Notice))
        if book.withheld:
            detail = f"blocked records near the proposal: {len(book.withheld)}"
            visit.tell([Notice("withheld", detail)])
    return matches


GUARD = Operation(
    "commitlore_guard",
    "Check a proposal",
    "Whether a proposal revives an alternative that this repository ruled out. Use it before you"
    " add a dependency or settle on a design. Each match gives the alternative and why it was"
    " dropped. A path narrows the check to that path's records. Matching goes by words and can"
    " miss a paraphrase, so an empty list is no approval.",
    GuardArguments,
    guard,
)
BEFORE_CHANGE = Operation(
    "commitlore_before_change",
    "Before changing a file",
    "Call this before you edit a file or folder. active_decisions holds the records in force"
    " there, the most relevant first. Given a proposal, possible_revival_matches holds the"
    " alternatives ruled out there that it may revive; without one, guard_confidence is not-run"
    " and nothing was checked. verification_gaps names whatever could not be seen.",
    ChangeArguments,
    before_change,
)
