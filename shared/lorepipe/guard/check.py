"""The guard: checks a proposal against the rulings and tripwires in force.

Every route (the tool, hooks, MCP, reports and CI) builds a `Guard`, so all give one answer. The
scorers and the judge are imported where they are used, since a hook needs at most one of them.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.guard.chronology import Chronology
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import THRESHOLD, Rulebook, RulingHit
from lorepipe.guard.waivers import COMMENT, Waivers
from lorepipe.history.memory import Memory
from lorepipe.history.query import narrow, records_for_paths, regrade
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.keys import split_ruling
from lorepipe.protocol.records import RuledOut
from lorepipe.protocol.screen import shown
from lorepipe.protocol.values import ROOT, Tripwire, overlapping
from lorepipe.text import counted
from lorepipe.wire import Candidate, Gap, Match, Notice, Record, Trailer

if TYPE_CHECKING:
    from lorepipe.guard.judge import Judge
    from lorepipe.guard.returns import Returns
    from lorepipe.guard.shortlist import Shortlist

_MOST_TRIPS = 1000  # Of one tripwire in one commit.
_EMBEDDING_SECONDS = 20
_EMBEDDING_SHARE = 0.25  # Of the judge's time. Rulings that it does not reach go by their words.
_KNOWN_BY_CONTENT = ("revert", "dependency")
_MEDIA = (
    r"(?i)\.(?:png|jpe?g|gif|webp|avif|ico|icns|bmp|tiff?|psd|pdf|woff2?|[ot]tf|eot|mp[34]|mov|wav"
    r"|ogg|webm|zip|t?gz|bz2|xz|zst|7z|jar|whl|exe|dll|so|dylib|[ao]|class|pyc|wasm|bin|dat|db"
    r"|sqlite3?|docx|xlsx|pptx)$"
)
_NESTED = Notice("judge-skipped", "the judge was not asked, since a model command started this run")
_NO_HISTORY = Gap(
    "no-repository",
    "only history shows reverted code and dropped dependencies; run this in the repository",
)


class JudgeOptions(NamedTuple):
    """Which command gives a second opinion, and how many seconds it has."""

    command: str | None = None
    """None means the clone's `commitlore.judge`, and an empty one means no judge."""
    timeout: float = 60


class CheckResult(Struct):
    """What the guard found. `gaps` include the proposal's own."""

    matches: list[Match] = []
    candidates: list[Candidate] = []
    notices: list[Notice] = []
    gaps: list[Gap] = []

    def lines(self) -> list[wire.Line]:
        return [*self.gaps, *self.notices, *self.matches, *self.candidates]


class Guard:
    """Checks proposals against a repository's records, or against `piped` ones instead.

    `paths` keeps only the records that cover them. `tripwires_only` leaves the rulings out.
    `budget` is the most seconds that a query may spend on following functions.
    """

    def __init__(
        self,
        memory: Memory | None,
        *,
        piped: Sequence[Record] | None = None,
        paths: Sequence[str] = (),
        tripwires_only: bool = False,
        budget: float | None = None,
    ) -> None:
        self._memory = memory
        self._piped = None if piped is None and memory else list(piped or ())
        self._paths = [] if ROOT in paths else paths
        self._tripwires_only = tripwires_only
        self._budget = budget
        self._remarks: list[Gap | Notice] = []
        self._list_names = cache(self._list_former_refs)
        self._list_exceptions = cache(self._fetch_exceptions)
        if self._piped is not None or self._paths or memory is None:
            self._book = Rulebook.of_records(self._records_for(self._paths), memory)
        elif tripwires_only:
            self._book = Rulebook([], memory.by_refs, forbidding=memory.refs_with("X-Forbid"))
        else:
            self._book = Rulebook.of_memory(memory)

    @property
    def ruling_count(self) -> int:
        return self._book.count

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to check a change against."""
        return not (self._book.count or self._tripwires)

    def check(
        self, proposal: Proposal, *, threshold: float = THRESHOLD, judge: JudgeOptions | None = None
    ) -> CheckResult:
        """Find the tripwires that a proposal trips, then the rulings that it revives."""
        chronology = Chronology(self._memory, proposal)
        reviewer = self._open_judge(judge, chronology) if judge else None
        tripped: list[Match] = []
        revived: list[Match] = []
        try:
            for change in proposal.split():
                waivers = self._open_waivers(change, chronology)
                tripped += self._match_tripwires(change, chronology, waivers)
                found = self._match_rulings(change, chronology, waivers, threshold)
                if reviewer:
                    found = list(waivers.drop_waived(reviewer.review(change, found)))
                revived += found
                self._remarks += waivers.notices
        finally:
            if reviewer:
                self._remarks += reviewer.remarks
                reviewer.close()
        self._report_unread(proposal)
        matches = tripped + sorted(revived, key=lambda m: (-m.score, m.record_id, m.alternative))
        if not proposal.is_in_files:
            matches = [replace(match, path=None, line=None) for match in matches]
        return self._finish(proposal, CheckResult(matches))

    def shortlist(
        self,
        proposal: Proposal,
        count: int,
        *,
        skip: Collection[str] = (),
        by_meaning: bool = False,
    ) -> CheckResult:
        """List the `count` rulings nearest to a proposal as candidates, whatever their score.

        `skip` holds refs to leave out. `by_meaning` uses the embedding model, if there is one.
        """
        chronology = Chronology(self._memory, proposal)
        ranker = self._open_shortlist(_EMBEDDING_SECONDS if by_meaning else None)
        matched: set[tuple[str, str]] = set()
        for change in proposal.split() if proposal.files else ():
            waivers = self._open_waivers(change, chronology)
            found = self._match_rulings(change, chronology, waivers, THRESHOLD)
            matched |= {(match.record_id, match.alternative) for match in found}
        candidates = _take_candidates(ranker, chronology, proposal, count, matched, skip)
        return self._finish(proposal, CheckResult(candidates=candidates))

    def _match_tripwires(
        self, change: Proposal, chronology: Chronology, waivers: Waivers
    ) -> Iterator[Match]:
        for record, rule, tripwire in self._tripwires if change.files else ():
            trips = _find_trips(change, record, tripwire)
            if (first := next(trips, None)) and chronology.binds(record, rule, change.commit):
                unwaived = waivers.drop_waived(chain([first], trips))
                yield from islice(unwaived, _MOST_TRIPS)
                if more := sum(1 for _ in unwaived):
                    detail = f"{counted(more, 'more line')} tripped {record.ref}'s tripwire"
                    self._remarks.append(Notice("matches-omitted", detail))

    def _match_rulings(
        self, change: Proposal, chronology: Chronology, waivers: Waivers, threshold: float
    ) -> list[Match]:
        """Return the unwaived matches of one commit's change: one a ruling, at its strongest."""
        finders = ((self._match_words, False), (self._match_returns, True))
        best: dict[tuple[str, str], Match] = {}
        for find, by_file in finders:
            search = partial(self._search, find, chronology, threshold)
            found = search(change)
            kept = list(waivers.drop_waived(found, by_file=by_file))
            for match in [match for match in found if match not in kept]:
                kept += _search_elsewhere(search, waivers, match, by_file=by_file)
            for match in kept:
                key = match.record_id, match.alternative
                best[key] = max(best.get(key, match), match, key=lambda each: each.score)
        return list(best.values())

    def _search(
        self,
        find: Callable[[Proposal, Chronology, float], Iterator[Match]],
        chronology: Chronology,
        threshold: float,
        change: Proposal,
    ) -> list[Match]:
        """Run a scorer. If it fails on some ruling, that must not disarm the tripwires."""
        try:
            return [m for m in find(change, chronology, threshold) if m.score >= threshold]
        except (ArithmeticError, LookupError, TypeError, ValueError, re.error) as error:
            detail = f"the rulings were not all checked ({type(error).__name__} in the scorer)"
            self._remarks.append(Gap("scorer-failed", f"{detail}; please report this"))
            return []

    def _match_words(
        self, change: Proposal, chronology: Chronology, threshold: float
    ) -> Iterator[Match]:
        hits = self._find_best_hits(change, threshold)
        is_near = self._make_nearness_test(change)
        for ruling, record in self._book.records(hits).items():
            if change.files and record.origin in _KNOWN_BY_CONTENT:
                continue
            for hit in hits[ruling]:
                if hit.distant_score is not None and not is_near(record):
                    hit.score = hit.distant_score
            hit = max(hits[ruling], key=lambda hit: hit.score)
            if hit.score >= threshold and chronology.binds_ruling(record, ruling, change.commit):
                yield hit.as_line(Match, record, change.commit)

    def _find_best_hits(self, change: Proposal, floor: float) -> dict[RuledOut, list[RulingHit]]:
        """Return each ruling's best hit that counts anywhere, and its best that counts nearby."""
        if not self._book.count:
            return {}
        if change.words:
            from lorepipe.guard import score_prose

            # A waiver names a record, which would itself be a match.
            text = COMMENT.sub("", change.words)
            hits = score_prose.find_hits(text, change.source, self._book, floor)
        else:
            from lorepipe.guard import added_code, score_diff

            if count := added_code.count_long_lines(change.files):
                detail = f"only tripwires were held against {counted(count, 'very long line')}"
                self._remarks.append(Notice("long-lines", detail))
            hits = score_diff.find_hits(change.files, self._book, floor)
        best: dict[RuledOut, dict[bool, RulingHit]] = {}
        for hit in hits:
            own, kind = best.setdefault(hit.ruling, {}), hit.distant_score is None
            own[kind] = max(own.get(kind, hit), hit, key=lambda each: each.score)
        return {ruling: list(own.values()) for ruling, own in best.items()}

    def _make_nearness_test(self, change: Proposal) -> Callable[[Record], bool]:
        """Return a test of whether a record covers a changed file, under any of its names."""

        @cache
        def list_paths() -> list[str]:
            paths = {name for file in change.files for name in (file.path, file.old_path) if name}
            if change.commit and self._memory:
                paths = paths.union(*map(self._memory.successors, paths))
            return sorted(paths)

        list_refs = cache(lambda: {record.ref for record in self._records_for(list_paths())})
        return lambda record: (
            not record.paths
            or any(map(overlapping(list_paths()), record.paths))
            or (bool(list_paths()) and record.ref in list_refs())
        )

    def _match_returns(
        self, change: Proposal, chronology: Chronology, threshold: float
    ) -> Iterator[Match]:
        if change.files and not self._tripwires_only and self._returns:
            message = chronology.read_message(change.commit)
            for match in self._returns.find(change.files, message, change.commit):
                if not chronology.retires(match.record_id, change.commit):
                    yield match

    @cached_property
    def _returns(self) -> "Returns | None":
        """What recognises mined reverts and dependencies, if mining is on or they were piped."""
        is_piped = any(record.origin in _KNOWN_BY_CONTENT for record in self._piped or ())
        if (memory := self._memory) is None:
            self._remarks += [_NO_HISTORY] if is_piped else []
            return None
        if memory.catalog is None and not is_piped:
            return None
        from lorepipe.guard.returns import Returns
        from lorepipe.mining.catalog import mine

        def is_retired(ref: str) -> bool:
            return bool(memory.ask(lambda view: view.refs_naming("Supersedes", [ref])))

        catalog = memory.catalog or mine(memory.repo, *memory.tips[-1:])
        return Returns(memory.repo, catalog, self._book.fetch, is_retired)

    @cached_property
    def _tripwires(self) -> list[tuple[Record, Trailer, Tripwire]]:
        records = self._book.forbidding()
        rules = {(r.ref, t): r for r in records for t in r.trailers if t.key == "X-Forbid"}
        parsed = ((record, rule, Tripwire.parse(rule.value)) for (_, rule), record in rules.items())
        return [(record, rule, tripwire) for record, rule, tripwire in parsed if tripwire]

    def _open_waivers(self, change: Proposal, chronology: Chronology) -> Waivers:
        def list_exceptions() -> list[Record]:
            return [*self._list_exceptions(), *chronology.pending]

        return Waivers(change, list_exceptions, self._list_names, self._paths)

    def _fetch_exceptions(self) -> list[Record]:
        """Fetch the exceptions in force. The repository's count even when records are piped."""
        memory = self._memory
        stored = memory.by_refs(memory.refs_with("X-Allow")) if memory else []
        known = {record.ref for record in stored}
        piped = [r for r in self._piped or () if r.values("X-Allow") and r.ref not in known]
        records = filter(in_force, [*stored, *regrade(piped, memory)])
        return [record for record in records if "collision" not in record.flags]

    def _list_former_refs(self, ref: str) -> set[str]:
        """Return a ref and those of the records that its record replaced, however long ago."""
        refs = new = {ref}
        while new:
            piped = [record for record in self._piped or () if record.ref in new]
            records = piped + (self._memory.by_refs(new) if self._memory else [])
            new = {old for record in records for old in record.values("Supersedes")} - refs
            refs = refs | new
        return refs

    def _open_shortlist(self, embedding_seconds: float | None) -> "Shortlist":
        from lorepipe.guard.shortlist import Shortlist

        meaning = None
        if embedding_seconds:
            from lorepipe.search import model

            try:
                if meaning := model.open_model(self._memory.repo if self._memory else None):
                    meaning.allow(embedding_seconds)
            except LorepipeError as error:
                self._remarks.append(model.make_unusable_gap(error))
        return Shortlist(
            self._book,
            self._memory,
            self._records_for,
            meaning=meaning,
            budget=self._budget,
            report=self._remarks.append,
        )

    def _open_judge(self, options: JudgeOptions, chronology: Chronology) -> "Judge | None":
        memory = self._memory
        configured = memory.repo.config.local("commitlore.judge") if memory else None
        if not (command := configured if options.command is None else options.command):
            return None
        from lorepipe.guard.judge import Judge
        from lorepipe.model_command import NESTED

        # The judge may be an agent that runs the guard, which would ask the judge, without end.
        if os.environ.get(NESTED):
            self._remarks.append(_NESTED)
            return None
        ranker = self._open_shortlist(options.timeout * _EMBEDDING_SHARE)
        find_candidates = partial(_take_candidates, ranker, chronology)
        folder = memory.cache_folder if memory else None
        return Judge(command, options.timeout, self._book, find_candidates, folder)

    def _records_for(self, paths: Sequence[str]) -> list[Record]:
        if self._piped is not None or self._memory is None:
            return narrow(self._piped or [], paths, self._memory)
        report = self._remarks.append
        return records_for_paths(self._memory, paths, budget=self._budget, report=report)

    def _report_unread(self, proposal: Proposal) -> None:
        """Add a gap for each file that a diff hides and that may matter, and count the others."""
        others = 0
        for file in (file for file in proposal.files if file.unread):
            is_watched = any(tripwire.watches(file.path) for _, _, tripwire in self._tripwires)
            if re.search(_MEDIA, file.path):
                others += 1
            elif file.unread == "undiffed":
                detail = f"the diff does not show what changed in {shown(file.path)}"
                advice = "check it with --staged or --range, or make the diff with --text"
                self._remarks.append(Gap("undiffed-file", f"{detail}; {advice}"))
            elif is_watched:
                detail = f"a tripwire watches {shown(file.path)}, which is not text"
                self._remarks.append(Gap("undiffed-file", f"{detail}; check it yourself"))
            else:
                others += 1
        if others:
            self._remarks.append(
                Notice("binary-files", f"passed over {counted(others, 'binary file')}")
            )

    def _finish(self, proposal: Proposal, result: CheckResult) -> CheckResult:
        """Add the gaps and notices that were gathered on the way, each once."""
        remarks, self._remarks[:] = [*proposal.gaps, *self._remarks], []
        if count := len(self._book.withheld):
            remarks.append(Notice("withheld", f"blocked records near the proposal: {count}"))
        distinct = {(line.reason, line.detail): line for line in remarks}.values()
        result.gaps = [line for line in distinct if isinstance(line, Gap)]
        result.notices = [line for line in distinct if isinstance(line, Notice)]
        return result


def _search_elsewhere(
    search: Callable[[Proposal], list[Match]], waivers: Waivers, waived: Match, *, by_file: bool
) -> list[Match]:
    """Search again for a waived ruling, since a waiver holds only for its own place."""
    rest = waivers.remove_waived(waived.record_id, by_file=by_file)
    key = waived.record_id, waived.alternative
    found = [match for match in search(rest) if (match.record_id, match.alternative) == key]
    # Whoever may import a package may use it too, in the same file.
    is_use = any(m.path == waived.path and m.signals[0].startswith("words") for m in found)
    if is_use and not by_file and waived.signals[0].startswith("imports"):
        return _search_elsewhere(search, waivers, waived, by_file=True)
    return found


def _take_candidates(
    ranker: "Shortlist",
    chronology: Chronology,
    proposal: Proposal,
    count: int,
    matched: Collection[tuple[str, str]] = (),
    skip: Collection[str] = (),
) -> list[Candidate]:
    commit = proposal.commit
    candidates = (
        hit.as_line(Candidate, record, commit)
        for hit, record in ranker.rank(proposal, matched)
        if record.ref not in skip and chronology.binds_ruling(record, hit.ruling, commit)
    )
    return list(islice(candidates, count))


def _find_trips(change: Proposal, record: Record, tripwire: Tripwire) -> Iterator[Match]:
    """Yield a match for each added line that one of a record's tripwires names."""
    for file in change.files:
        lines = file.find_added(tripwire.text)
        if (first := next(lines, None)) and tripwire.watches(file.path):
            match = Match(
                record_id=record.ref,
                sha=record.sha,
                alternative=tripwire.text,
                reason=_find_reason(record, tripwire),
                score=1.0,
                signals=[f"X-Forbid: {tripwire.glob} | {tripwire.text}"],
                trust=record.trust,
                basis="tripwire",
                path=shown(file.path),
                commit=file.commit,
            )
            yield from (replace(match, line=line.number) for line in chain([first], lines))


def _find_reason(record: Record, tripwire: Tripwire) -> str:
    """Take a tripwire's reason from a line about it, or else a warning or the subject."""
    lines = [(value, split_ruling(value)[1]) for value in record.values("Ruled-out")]
    lines += [(value, value) for key in ("Warn", "Limit") for value in record.values(key)]
    names = set(re.findall(r"\w+", tripwire.text.lower()))
    own = (
        why
        for text, why in lines
        if len(lines) == 1 or names & set(re.findall(r"\w+", text.lower()))
    )
    return next(filter(None, [*own, *record.values("Warn")]), record.subject)
