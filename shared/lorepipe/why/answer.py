"""Answers a question with `reason` lines, best first.

A question is either part of a file, whose lines are traced through history, or some words, which
are sought in commit messages, records and decision documents.
"""

import os
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from math import log10
from typing import TYPE_CHECKING, NamedTuple

from lorepipe.cache import fingerprint
from lorepipe.english.terms import query_terms
from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present
from lorepipe.git.blame import FileAt, read_ignored_revisions
from lorepipe.git.objects import as_argument, has_path, read_file
from lorepipe.git.repository import REFETCH
from lorepipe.git.revisions import list_by_date
from lorepipe.history.memory import Memory
from lorepipe.history.query import Report
from lorepipe.history.symbols.facts import Facts, name_tip
from lorepipe.history.symbols.target import Target, nearest, parse_target, resolve
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.screen import shown
from lorepipe.search.index import Bar, no_bar
from lorepipe.text import counted
from lorepipe.why.index import rank_by_words
from lorepipe.why.sources import (
    Explanation,
    count_files,
    count_terms,
    find_records,
    make_reason,
    read_messages,
    rules_out,
)
from lorepipe.wire import Gap, Notice, Reason, Record

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning

Question = Target | str
"""Part of a file that is named from the root, or words."""

UNTRACED = Gap(
    "partial-clone",
    f"this clone lacks old versions of files, so lines were not traced to their start {REFETCH}",
)

_SPARE = 10  # Texts beyond the limit, since some will turn out to be retired or withheld.
_COMPARED = 48  # The best texts by words, which are then read and ranked again.
_NEWEST_COMPARED = 128  # These are compared by meaning even if they share no word.
_MEANING_SHARE = 0.4
_RETIRED = 0.5  # The factor for a decision that no longer holds.
_UNEXPLAINED = 0.7  # The factor for a commit with a subject alone.
_RULED_OUT = 0.5  # How much of its way to a full score a ruling on what was asked gains.
_FOCUSED = 10  # Files. A commit that changed more says less about any one line.
_SCOPED = 0.5  # The score of a record that names the lines' file or symbol in its scope.


class _Scored(NamedTuple):
    source: Explanation
    score: float


def parse_question(text: str, is_known: Callable[[str], bool]) -> Question:
    """Tell part of a file from words. `is_known` says whether a path names a file."""
    if not (text := text.replace("\0", " ").strip()):
        raise LorepipeError("the question is empty; give some words, PATH:LINE or PATH#symbol")
    if is_known(text):
        return Target(text)
    cuts = (found.start() for found in re.finditer(r"[#:]", text) if found.start())
    if any(is_known(text[:cut]) for cut in cuts):
        target = parse_target(text, is_known)
        # Otherwise it is a sentence that starts with a file's name.
        if is_known(target.path):
            return target
    found = re.fullmatch(r"([^\s:#]++)(?::[\d:-]++|#\S++)", text)
    if found and ("/" in found[1][:-1] or re.search(r"\.[A-Za-z]\w*+\Z", found[1])):
        raise LorepipeError(f"there is no file {found[1]}; name one, or ask in several words")
    return text


def explain(
    memory: Memory,
    question: Question,
    *,
    limit: int,
    meaning: "Meaning | None" = None,
    report: Report = lambda line: None,
    bar: Bar = no_bar,
) -> list[Reason]:
    """Return the best reasons for a question. Gaps and notices go to `report`."""
    if not memory.tips:
        return []
    if isinstance(question, Target):
        return _explain_lines(memory, question, limit, report)
    terms = query_terms(question)
    most = max(limit + _SPARE, _COMPARED)
    ranking = rank_by_words(memory, terms, most, bar, all_documents=bool(meaning))
    for gap in ranking.gaps:
        report(gap)
    commits = read_messages(memory, list(ranking.commits))
    scored = [_Scored(one, ranking.commits[one.sha]) for one in commits]
    scored += map(_Scored._make, ranking.attachments)
    # Whoever describes a symptom wants its fix, however terse. Whoever asks why wants a reason.
    if re.search(r"(?i)\bwhy\b", question):
        scored = [_Scored(one, x * (_UNEXPLAINED if one.is_silent else 1)) for one, x in scored]
    if meaning:
        scored = _blend_meaning(memory, question, scored, meaning)
    scored = _keep_best(scored, limit + _SPARE)
    count_files(memory, (source for source, _ in scored))
    return _make_reasons(memory, scored, terms, limit, report)


def _explain_lines(memory: Memory, target: Target, limit: int, report: Report) -> list[Reason]:
    path = memory.spellings(target.path)[0]
    content = _read_current(memory, path)
    numbers = _choose_lines(path, content, target)
    credits = _trace(memory, path, content, numbers, report) if numbers else {}
    best = sorted(credits, key=credits.__getitem__, reverse=True)[: limit + 2 * _SPARE]
    commits = read_messages(memory, best)
    count_files(memory, commits)
    scored = [_Scored(one, credits[one.sha] * _weigh_commit(one)) for one in commits]
    scored += [
        _Scored(Explanation.of(record), _SCOPED)
        for record in _list_scoped_records(memory, target._replace(path=path))
        if record.sha not in best
    ]
    # A long message is quoted where it speaks of what the lines hold.
    lines = content.split(b"\n")
    code = b" ".join(lines[number - 1] for number in numbers[:20]).decode(errors="replace")
    best_first = _keep_best(scored, limit + _SPARE)
    return _make_reasons(memory, best_first, query_terms(code), limit, report, by_lines=True)


def _read_current(memory: Memory, path: str) -> bytes:
    """Return a file as the work tree has it, or else as the tip does."""
    repo, tip = memory.repo, memory.tips[0]
    location = os.path.join(repo.root or "", as_argument(path))
    content = read_if_present(location) if repo.root and os.path.isfile(location) else None
    if content is None and not has_path(repo, tip, path):
        names = ", ".join(map(shown, memory.successors(path)))
        fate = f"was renamed to {names}" if names else "is gone; ask about it in words"
        raise LorepipeError(f"{path} {fate}")
    return read_file(repo, tip, path) if content is None else content


def _choose_lines(path: str, content: bytes, target: Target) -> Sequence[int]:
    count = content.count(b"\n") + (content[-1:] not in (b"", b"\n"))
    if target.symbol:
        from lorepipe.symbols.outline import symbols_in

        symbols = symbols_in(path, content)
        names = {symbol.name for symbol in symbols}
        if not (meant := resolve(target.symbol, names)):
            close = ", ".join(map(shown, nearest(target.symbol, names)))
            hint = f"; did you mean {close}?" if close else ""
            raise LorepipeError(f"{path} has no symbol {target.symbol}{hint}")
        spans = (range(s.start, min(s.end, count) + 1) for s in symbols if s.name in meant)
        return sorted({number for span in spans for number in span})
    first, last = target.lines or (1, count)
    if target.lines and first > count:
        raise LorepipeError(f"{path} has no line {first}: it ends at {count}")
    return range(first, min(last, count) + 1)


def _trace(
    memory: Memory, path: str, content: bytes, numbers: Sequence[int], report: Report
) -> dict[str, float]:
    """Return each commit's credit for some lines. Blame walks all of history, so it is cached."""
    tip, tip_name = name_tip(memory)
    ignored = read_ignored_revisions(memory.repo, tip)
    asked = repr((list(numbers), ignored)).encode() + content
    key = (
        f"trace {fingerprint('why')} {tip_name} {path!a} {zlib.crc32(asked)} {zlib.adler32(asked)}"
    )
    with closing(Facts(memory.cache_folder)) as facts:
        if (found := facts.get(key, tuple[dict[str, float], int])) is None:
            from lorepipe.why.trace import Tracer

            with closing(Tracer(memory.repo, ignored)) as tracer:
                trace = tracer.trace(FileAt(tip, path), content, numbers)
            found = trace.credits, trace.uncommitted
            if trace.is_complete:
                facts.put(key, found, tip=tip_name)
            else:
                report(UNTRACED)
    credits, uncommitted = found
    if uncommitted:
        detail = f"{path} has changes that are not committed, in {uncommitted:,} of these lines"
        report(Notice("uncommitted-lines", detail))
    return credits


def _weigh_commit(commit: Explanation) -> float:
    """Return how likely a commit is to explain one of its lines, from 0 to 1."""
    focus = 1 / (1 + log10(max((commit.files or 0) / _FOCUSED, 1)))
    return focus * (_UNEXPLAINED if commit.is_silent else 1)


def _list_scoped_records(memory: Memory, target: Target) -> list[Record]:
    """List the records in force whose `X-Scope` names this file, or the symbols asked about."""

    def keep_scoped(records: Iterable[Record]) -> list[Record]:
        scoped = (record for record in records if record.values("X-Scope") and record.sha)
        return [record for record in scoped if in_force(record) and target.path in record.paths]

    records = keep_scoped(memory.for_paths([target.path]))
    if target.is_whole or not any("#" in scope for r in records for scope in r.values("X-Scope")):
        return records
    from lorepipe.history.symbols.query import query_target

    return keep_scoped(query_target(memory, target.path, target))


def _blend_meaning(
    memory: Memory, question: str, by_words: list[_Scored], meaning: "Meaning"
) -> list[_Scored]:
    """Rank again by words and meaning. Only the best by words and the newest are embedded."""
    from lorepipe.search.embeddings import RELATED

    known = {one.sha for one, _ in by_words if one.is_message}
    newest = list_by_date(memory.repo, memory.tips, limit=_NEWEST_COMPARED)
    others = read_messages(memory, [sha for sha in newest if sha not in known])
    scored = by_words + [_Scored(one, 0) for one in others]
    statements = [(one.subject, f"{one.subject}\n{one.text}".strip()) for one, _ in scored]
    cosines = meaning.nearness(question, statements, memory.cache_folder)
    best = max((score for _, score in scored), default=0) or 1
    return [
        _Scored(one, (1 - _MEANING_SHARE) * score / best + _MEANING_SHARE * max(cosine, 0))
        for (one, score), cosine in zip(scored, cosines, strict=True)
        if score or cosine >= RELATED
    ]


def _keep_best(scored: Iterable[_Scored], most: int) -> list[_Scored]:
    def order(each: _Scored) -> tuple[float, str, str, str]:
        source, score = each
        weight = _RETIRED if source.is_retired else 1
        return score * weight, source.committed_at, source.sha, source.document or source.ref or ""

    return sorted(scored, key=order, reverse=True)[:most]


def _make_reasons(
    memory: Memory,
    scored: Sequence[_Scored],
    terms: Sequence[str],
    limit: int,
    report: Report,
    *,
    by_lines: bool = False,
) -> list[Reason]:
    """Make the best lines. A commit behind some lines gives one for each of its records."""
    reasons: dict[tuple[str | None, str | None], Reason] = {}
    stated = find_records(memory, [source for source, _ in scored], with_notes=by_lines)
    for (source, score), records in zip(scored, stated, strict=True):
        records.sort(key=lambda record: (not in_force(record), -count_terms(record, terms)))
        for position, record in enumerate((records if by_lines else records[:1]) or [None]):
            is_retired = source.is_retired or (record is not None and not in_force(record))
            weight = (_RETIRED if is_retired else 1) * (_UNEXPLAINED if position else 1)
            if record and not by_lines and rules_out(record, terms):
                score += (1 - score) * _RULED_OUT
            reason = make_reason(source, record, terms, score * weight, with_prose=not position)
            reasons.setdefault((reason.document or reason.sha, reason.record_id), reason)
    best = sorted(reasons.values(), key=lambda reason: -reason.score)
    if by_lines:
        return best[:limit]
    # What is withheld must not be found by its words either.
    if withheld := sum(reason.trust == "blocked" for reason in best[:limit]):
        detail = f"left out {counted(withheld, 'text')} that an agent could take for an order"
        report(Notice("withheld", detail))
    return [reason for reason in best if reason.trust != "blocked"][:limit]
