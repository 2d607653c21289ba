"""Ranks the rulings nearest to a proposal, for a judge or an agent to read.

Place counts most: a ruling on a changed symbol, file or folder, or on the subject of a changed
test. The more rulings share a place, the less it says. Words and meaning decide the rest.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from math import log, sqrt
from typing import TYPE_CHECKING, NamedTuple

from lorepipe.english.lexicon import FILLER, SYNONYMS
from lorepipe.english.terms import terms, words
from lorepipe.git.patch import FilePatch
from lorepipe.git.worktree import list_tracked
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import Rulebook, RulingHit
from lorepipe.history.memory import Memory
from lorepipe.protocol.records import RuledOut
from lorepipe.wire import Gap, Notice, Record

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning

_PLACE_WEIGHTS = {"symbol": 4, "file": 3, "scope": 2.5, "folder": 2, "subject": 2}
_MENTION = 0.1  # What is left of a place's weight when words only name the file.
_NARROW = 0.3  # The most that a record gains by covering few files.
_MATCHED = 1.5  # For a ruling that the guard's own rules match.
_CITED = 100
_REASON, _SUBJECT, _REST = 0.4, 0.4, 0.2  # What a word is worth outside the alternative.
_MEANING_SHARE = 0.55
_RELATED = 0.35  # A lower cosine is not worth a signal.
_LENGTH_PULL = 0.4  # How far a long field is marked down, as BM25's b does.
_HALF_SCORE = 2  # As many words that no other ruling has score 0.5.
_BEST_IN_A_DIFF = 6
_UNSEEN_RULINGS = 20  # Keeps a place that two of three rulings share from looking crowded.

_FOLDED_AT_ONCE = 256
_MOST_READ = 3000  # Of a longer rulebook, only the rulings with the rarest words are read.
_MOST_CHARACTERS = 200_000  # Of a proposal's text, shared among its files.
_MOST_SYMBOL_FILES = 10
_SYMBOL_SECONDS = 2
_MOST_SIGNALS = 8

_TEST_NAME = re.compile(r"^tests?[_-]|[._-](?:tests?|spec)$|(?<=[a-z])Tests?$")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__)/")
_TOKEN = re.compile(r"\w[\w./-]*\w")


class _Place(NamedTuple):
    kind: str
    path: str


class _Bonus(NamedTuple):
    """What a ruling gains beyond its words and meaning, and why."""

    weight: float
    signals: list[str]


class Shortlist:
    """Ranks one rulebook's rulings. `records_for` gives its records for some paths."""

    def __init__(
        self,
        book: Rulebook,
        memory: Memory | None,
        records_for: Callable[[Sequence[str]], list[Record]],
        *,
        meaning: "Meaning | None" = None,
        budget: float | None = None,
        report: Callable[[Gap | Notice], None] = lambda line: None,
    ) -> None:
        self._book = book
        self._memory = memory
        self._records_for = records_for
        self._meaning = meaning
        self._budget = _SYMBOL_SECONDS if budget is None else budget
        self._report = report

    def rank(
        self, proposal: Proposal, matched: Collection[tuple[str, str]] = ()
    ) -> Iterator[tuple[RulingHit, Record]]:
        """Yield the rulings in force, nearest first. `matched` holds refs and alternatives."""
        text = _sample_text(proposal)
        query = _Query(text, self._book)
        bonuses = self._find_bonuses(proposal, set(_TOKEN.findall(text)), matched)
        rulings = list(dict.fromkeys([*bonuses, *self._list_rulings(query)]))
        hits = query.score_rulings(rulings)
        cosines = self._compare_meaning(text, rulings)
        by_words = sorted(hits, key=lambda r: -_blend(hits[r].score, cosines.get(r)))
        # Folding records is slow, so only the best rulings so far get their records' words.
        queue = iter(dict.fromkeys([*bonuses, *by_words]))
        while some := list(islice(queue, len(bonuses) + _FOLDED_AT_ONCE)):
            found = [(hits[ruling], record) for ruling, record in self._book.records(some).items()]
            query.add_context(found)
            # A diff has words enough to fill any scale, so its best ruling sets the scale.
            best = max((hit.score for hit, _ in found), default=0)
            scale = max(best / _BEST_IN_A_DIFF, 1) if proposal.files else 1
            for hit, _ in found:
                hit.score /= scale
                _complete(hit, cosines.get(hit.ruling), bonuses.get(hit.ruling))
            found.sort(key=lambda f: (-f[0].score, f[0].ruling.ref, f[0].ruling.alternative))
            for hit, record in found:
                hit.score = hit.score / (hit.score + 1) if proposal.files else min(hit.score, 1)
                yield hit, record

    def _find_bonuses(
        self, proposal: Proposal, tokens: set[str], matched: Collection[tuple[str, str]]
    ) -> dict[RuledOut, _Bonus]:
        """Weigh the rulings that are near the proposal, are matched by it or are cited in it."""
        places = self._find_places(proposal, tokens)
        bonuses = {}
        for ruling in self._book.of_refs({*places, *(ref for ref, _ in matched)}):
            weight, signals = places.get(ruling.ref, _Bonus(0, []))
            weight *= _MENTION if proposal.words else 1
            weight += _MATCHED * ((ruling.ref, ruling.alternative) in matched)
            bonuses[ruling] = _Bonus(weight, signals)
        for ruling in self._book.of_refs(tokens) if proposal.words else ():
            bonuses[ruling] = _Bonus(_CITED, [f"names the record {ruling.ref}"])
        return bonuses

    def _list_rulings(self, query: "_Query") -> list[RuledOut]:
        if self._book.count <= _MOST_READ or self._meaning:
            return self._book.rulings
        rarest, count = [], 0
        for term, frequency in sorted(query.frequencies.items(), key=lambda each: each[::-1]):
            if count > _MOST_READ:
                break
            rarest.append(term)
            count += frequency.alternatives
        return self._book.holding(rarest)

    def _compare_meaning(self, text: str, rulings: list[RuledOut]) -> dict[RuledOut, float]:
        if not self._meaning:
            return {}
        folder = self._memory.cache_folder if self._memory else None
        cosines = self._meaning.nearness(text, [(one.alternative,) for one in rulings], folder)
        for gap in self._meaning.gaps:  # It costs a better order, and hides nothing.
            self._report(Notice(gap.reason, gap.detail))
        return dict(zip(rulings, cosines, strict=True))

    def _find_places(self, proposal: Proposal, tokens: set[str]) -> dict[str, _Bonus]:
        """Map the ref of each nearby record to its weight, and a signal that says why."""
        files = self._list_files(proposal, tokens)
        near = self._records_for(self._widen(files)) if files else []
        near = [record for record in near if record.values("Ruled-out")]
        surroundings = _Surroundings(files)
        held = {record.ref: surroundings.locate(record) for record in near}
        for place, refs in self._find_symbols(proposal, near):
            for ref in refs:
                held[ref].add(place)
        crowds = Counter[_Place]()
        for record in near:
            crowds.update(dict.fromkeys(held[record.ref], len(record.values("Ruled-out"))))
        scale = log(max([self._book.size, *crowds.values()]) + _UNSEEN_RULINGS)

        def weigh(place: _Place) -> float:
            return _PLACE_WEIGHTS[place.kind] * (1 - log(crowds[place]) / scale)

        found = {}
        for record in near:
            if own := sorted(held[record.ref], key=lambda place: (-weigh(place), place)):
                weight = sum(weigh(place) / 2**rank for rank, place in enumerate(own[:8]))
                signal = f"same {own[0].kind}: {own[0].path or '.'}"
                found[record.ref] = _Bonus(weight + _NARROW / sqrt(len(record.paths)), [signal])
        return found

    def _list_files(self, proposal: Proposal, tokens: set[str]) -> set[str]:
        """Return the changed files under all their names, or the files that the words name."""
        memory = self._memory
        if proposal.words:
            named = sorted(token for token in tokens if "." in token or "/" in token)[:200]
            return set(filter(memory.ever_held, named)) if memory else set(named)
        names = {name for file in proposal.files for name in (file.path, file.old_path) if name}
        return names.union(*map(memory.successors, names)) if memory else names

    def _widen(self, files: set[str]) -> list[str]:
        """Add to some files their folders, and the tests or subjects that share their names."""
        folders = set(map(posixpath.dirname, files))
        subjects = set(map(_name_subject, files))
        tracked = list_tracked(self._memory.repo) if self._memory else []
        # The top folder's name would ask for every record.
        beside = (path for path in tracked if "" in folders and "/" not in path)
        alike = (path for path in tracked if _name_subject(path) in subjects)
        return sorted({*files, *folders, *beside, *alike} - {""})

    def _find_symbols(
        self, proposal: Proposal, near: list[Record]
    ) -> Iterator[tuple[_Place, set[str]]]:
        """Yield the records on the changed symbols of each file that has several records."""
        # Line numbers are the work tree's only for a change that is not yet in the past.
        if not self._memory or proposal.commit not in (None, self._memory.repo.head):
            return
        from lorepipe.history.symbols.query import find_refs_at_lines

        on_file = defaultdict(list)
        for record in near:
            for path in record.paths:
                on_file[path].append(record)
        crowded = [file for file in proposal.files if len(on_file[file.path]) > 1]
        for file in (some := crowded[:_MOST_SYMBOL_FILES]):
            lines = [(number, number) for number, _ in islice(file.added, 500)]
            records, budget = on_file[file.path], self._budget / len(some)
            refs = find_refs_at_lines(self._memory, records, file.path, lines, budget=budget)
            yield _Place("symbol", file.path), refs


class _Surroundings:
    """Finds the places that a record shares with some files."""

    def __init__(self, files: set[str]) -> None:
        self._files = files
        self._folders = set(map(posixpath.dirname, files))
        self._scopes = {path[:at] for path in files for at, mark in enumerate(path) if mark == "/"}
        self._subjects = {(_name_subject(path), _is_test(path)): path for path in sorted(files)}

    def locate(self, record: Record) -> set[_Place]:
        found = set()
        for path in filter(None, record.paths):
            if path in self._files:
                found.add(_Place("file", path))
            if path in self._scopes:
                found.add(_Place("scope", path))
            elif (folder := posixpath.dirname(path)) in self._folders:
                found.add(_Place("folder", folder))
            if other := self._subjects.get((_name_subject(path), not _is_test(path))):
                found.add(_Place("subject", other))
        return found


class _Query:
    """A proposal's terms, each weighed by how few rulings have it."""

    def __init__(self, text: str, book: Rulebook) -> None:
        said = {term: word.text for word in words(text) for term in (word.term, *word.parts)}
        alike = {other: said[term] for term in said for other in SYNONYMS.get(term, ())}
        self._spelling = {t: written for t, written in (alike | said).items() if t not in FILLER}
        self.frequencies = book.frequencies(self._spelling)
        total = 2 * book.size + 2  # A ruling has two fields.
        self._weights = {
            term: log(total / (sum(frequency) or 1), total)
            for term, frequency in self.frequencies.items()
        }

    def score_rulings(self, rulings: Sequence[RuledOut]) -> dict[RuledOut, RulingHit]:
        """Score rulings by the words of their alternatives and reasons."""
        hits = [RulingHit(ruling=ruling, score=0, signals=[]) for ruling in rulings]
        self._add(hits, [ruling.terms.split() for ruling in rulings], 1, "words")
        self._add(hits, [r.reason_terms.split() for r in rulings], _REASON, "words of the reason")
        return dict(zip(rulings, hits, strict=True))

    def add_context(self, found: Sequence[tuple[RulingHit, Record]]) -> None:
        """Add to each hit the words of its record's subject and other lines."""
        hits = [hit for hit, _ in found]
        subjects = [sorted(terms(record.subject)) for _, record in found]
        self._add(hits, subjects, _SUBJECT, "words of the subject")
        keys = ("Limit", "Warn", "Ruled-out")
        texts = (" ".join(t.value for t in r.trailers if t.key in keys) for _, r in found)
        self._add(hits, [sorted(terms(text)) for text in texts], _REST, None)

    def _add(
        self, hits: list[RulingHit], fields: list[list[str]], weight: float, label: str | None
    ) -> None:
        usual = sum(map(len, fields)) / (len(fields) or 1) or 1
        for hit, field in zip(hits, fields, strict=True):
            if not (shared := [term for term in field if term in self._weights]):
                continue
            if weight < 1:  # A word counts once, where it counts most.
                own = hit.ruling.terms.split()
                shared = [term for term in shared if term not in own]
            length = 1 - _LENGTH_PULL + _LENGTH_PULL * len(field) / usual
            hit.score += weight * sum([self._weights[term] for term in shared]) / length
            if shared and label:
                written = dict.fromkeys([self._spelling[t] for t in shared[:_MOST_SIGNALS]])
                hit.signals.append(f"{label}: {', '.join(written)}")


def _complete(hit: RulingHit, cosine: float | None, bonus: _Bonus | None) -> None:
    """Add meaning and any bonus to a hit that has been scored by its words."""
    hit.score = _blend(hit.score, cosine)
    if cosine and cosine >= _RELATED:
        hit.signals.append(f"near in meaning ({cosine:.2f})")
    if bonus:
        hit.score += bonus.weight
        hit.signals[:0] = bonus.signals


def _blend(by_words: float, cosine: float | None) -> float:
    """Turn a sum of word weights, and a cosine if there is one, into a score from 0 to 1."""
    share = by_words / (by_words + _HALF_SCORE)
    if cosine is None:
        return share
    return (1 - _MEANING_SHARE) * share + _MEANING_SHARE * min(max(cosine, 0), 1)


def _sample_text(proposal: Proposal) -> str:
    """Return the words, or the names and first added lines of the files, tests and docs too."""
    if proposal.words:
        return proposal.words[:_MOST_CHARACTERS]
    room = _MOST_CHARACTERS // (len(proposal.files) or 1)
    return "\n".join("\n".join(_take_lines(file, room)) for file in proposal.files)


def _take_lines(file: FilePatch, room: int) -> Iterable[str]:
    yield file.path
    for _, text in file.added:
        if room <= 0:
            break
        yield text[:room]
        room -= len(text) + 1


def _name_subject(path: str) -> str:
    """Return the name that a file shares with its test, such as `cart` for `test_cart.py`."""
    name = path.rpartition("/")[2]
    return _TEST_NAME.sub("", name.rpartition(".")[0] or name).lower()


def _is_test(path: str) -> bool:
    stem = path.rpartition("/")[2].rpartition(".")[0]
    return bool(_TEST_NAME.search(stem) or _TEST_FOLDER.search(path))
