"""Ranks commit messages, notes and decision documents by the words of a question.

The ranking is BM25F, which weighs a subject, a body and file names each against its own usual
length. FTS5 measures a text as a whole, and so buries the long messages that explain the most.
Each term's weights are worked out when a text is indexed, so a query only adds them up.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from hashlib import blake2b
from heapq import nlargest
from itertools import chain, compress, islice
from math import log
from typing import NamedTuple

import msgspec

from lorepipe.cache import Cache, Store, fingerprint
from lorepipe.english.terms import search_terms
from lorepipe.git.changes import Changes, start_changes
from lorepipe.git.commits import read_commits
from lorepipe.history.graph import NumberSpan, Reach
from lorepipe.history.index import INDEX_CODE
from lorepipe.history.memory import Memory
from lorepipe.protocol.secrets import mask
from lorepipe.search.index import Bar
from lorepipe.why.sources import Explanation, list_attachments, read_commit
from lorepipe.wire import Gap

_FIRST_ATTACHMENT = 1 << 30  # Texts below this are commits, by their number in the main index.
_SCHEMA = f"""
-- For each term, the texts that hold it and its weight in each, as two packed arrays.
CREATE TABLE postings (
    term TEXT, first INTEGER, texts BLOB, weights BLOB, PRIMARY KEY (term, first)
) WITHOUT ROWID;
-- Notes, mined records and documents. They can change, so their ids are never reused.
CREATE TABLE attachments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB UNIQUE, is_document INTEGER, body BLOB
);
INSERT INTO sqlite_sequence VALUES ('attachments', {_FIRST_ATTACHMENT});
"""
_BATCH = 10_000
_MOST_TERMS = 48
_MOST_FILES = 40
_LONGEST_TEXT = 64 * 1024

_SATURATION = 1.2
_MERGE_FACTOR = 0.5  # A merge mostly repeats the title of what it merged.
_BODY_BONUS = 0.2
_ISSUE_BONUS = 0.3  # A message that cites an issue answers something that someone asked.
_CITES_ISSUE = re.compile(r"#\d|/issues/\d|show_bug")
_FULL_WEIGHT = 255 / (1 + _BODY_BONUS) / (1 + _ISSUE_BONUS)
_decode = msgspec.msgpack.Decoder(Explanation).decode


class _Field(NamedTuple):
    weight: float
    usual_length: int
    """In terms. It is fixed, so that a new commit changes no other's weights."""
    length_effect: float
    """From 0 to 1: how much less each term counts in a longer text."""


_SUBJECT, _BODY, _FILES = _Field(3, 7, 0.75), _Field(1, 30, 0.6), _Field(1, 6, 0.9)
_DOCUMENT = _Field(1, 300, 0.6)


class _State(msgspec.Struct):
    """What the postings were made from."""

    build: str | None = None
    commits: list[NumberSpan] = []
    attachments: str = ""
    gaps: list[Gap] = []


class Ranking(NamedTuple):
    """The best texts for a question, each with a score from 0 to 1."""

    commits: dict[str, float]
    attachments: list[tuple[Explanation, float]]
    gaps: list[Gap]


def rank_by_words(
    memory: Memory, terms: Sequence[str], most: int, bar: Bar, *, all_documents: bool = False
) -> Ranking:
    """Return the best `most` commits and attachments for some terms, indexing what is new first.

    With `all_documents`, decision documents that match no term are listed too.
    """

    def work(store: Store) -> Ranking:
        state = _update(store, memory, reach, build, bar)
        with store.transaction():
            live = {text for (text,) in store.run("SELECT id FROM attachments")}
            scores = _score(store, terms, reach, live)
            matching = {text: scores.pop(text) for text in live & scores.keys()}
            best = _keep_best(matching, most)
            query = "SELECT id, body FROM attachments WHERE id IN ({})"
            rows = store.among(query, best)
            if all_documents:
                rows += store.run("SELECT id, body FROM attachments WHERE is_document")
        numbers = _keep_best(scores, most)
        commits = memory.ask(lambda view: {view.graph.sha(n): scores[n] for n in numbers})
        bodies: dict[int, bytes] = dict(rows)
        attachments = [(_decode(body), matching.get(text, 0)) for text, body in bodies.items()]
        return Ranking(commits, attachments, state.gaps)

    reach, build = memory.ask(lambda view: (view.reach, view.build))
    version = fingerprint(*INDEX_CODE, "mining", "why")
    with closing(Cache(memory.cache_folder, "why", version, _SCHEMA, patience=60)) as cache:
        return cache.use(work)


def _keep_best(scores: dict[int, float], most: int) -> list[int]:
    """List the best texts. Among equals, the one that was indexed last comes first."""
    return [text for _, text in nlargest(most, zip(scores.values(), scores, strict=True))]


def _score(store: Store, terms: Sequence[str], reach: Reach, live: set[int]) -> dict[int, float]:
    """Score the texts that hold any term. Commits of other branches count for nothing."""
    is_reached = bytearray()
    for start, stop in reach.spans:
        is_reached += bytes(start - len(is_reached)) + b"\1" * (stop - start)
    postings: dict[str, list[tuple[int, int]]] = defaultdict(list)
    query = "SELECT term, first, texts, weights FROM postings WHERE term IN ({})"
    for term, first, packed, weights in store.among(query, terms):
        texts = array("I", packed)
        if first < _FIRST_ATTACHMENT:
            is_reached += bytes(max(texts[-1] + 1 - len(is_reached), 0))
        is_seen = is_reached.__getitem__ if first < _FIRST_ATTACHMENT else live.__contains__
        postings[term] += compress(zip(texts, weights, strict=True), map(is_seen, texts))
    total = len(reach) + len(live)
    found = sorted((len(holders), term) for term, holders in postings.items() if holders)
    # A pasted page is ranked by its rarest terms.
    rarities = {term: log(1 + (total - n + 0.5) / (n + 0.5)) for n, term in found[:_MOST_TERMS]}
    scale = 255 * sum(rarities.values())
    scores: dict[int, float] = defaultdict(float)
    for term, rarity in rarities.items():
        share = rarity / scale
        for text, weight in postings[term]:
            scores[text] += weight * share
    return scores


def _update(store: Store, memory: Memory, reach: Reach, build: str | None, bar: Bar) -> _State:
    """Index new commits a batch at a time, so that an interrupted run keeps its work."""
    stamp = f"{memory.tips} {memory.ask(lambda view: view.notes)}"
    state = _read_state(store, build)
    missing = sum(1 for _ in reach.without(Reach(state.commits)))
    if not missing and state.attachments == stamp:
        return state
    with bar(missing) as progress:
        while True:
            with store.transaction(write=True):
                state = _read_state(store, build)  # Another process may be at work too.
                if not state.commits:
                    store.run("DELETE FROM postings WHERE first < ?", _FIRST_ATTACHMENT)
                if numbers := list(islice(reach.without(Reach(state.commits)), _BATCH)):
                    _add_postings(store, _weigh_commits(memory, numbers))
                    state.commits = Reach([*state.commits, *((n, n + 1) for n in numbers)]).spans
                elif state.attachments != stamp:
                    attachments, state.gaps = list_attachments(memory)
                    _replace_attachments(store, attachments)
                    state.attachments = stamp
                store.set("state", msgspec.json.encode(state).decode())
            if not numbers:
                return state
            if progress:
                progress.advance(len(numbers))


def _read_state(store: Store, build: str | None) -> _State:
    """Read the state. After a rebuild of the main index, commits have other numbers."""
    state = msgspec.json.decode(store.get("state") or "{}", type=_State)
    return state if state.build == build else _State(build)


def _weigh_commits(memory: Memory, numbers: Sequence[int]) -> Iterator[tuple[int, dict[str, int]]]:
    shas = memory.ask(lambda view: list(map(view.graph.sha, numbers)))
    listing = start_changes(memory.repo, shas)
    commits = read_commits(memory.repo, shas)
    changes = Changes(memory.repo.if_held(listing.output) or b"")
    for number, commit in zip(numbers, commits, strict=True):
        message = read_commit(commit)
        paths = [change.path for change in changes.of(commit.sha)[:_MOST_FILES]]
        factor = _MERGE_FACTOR if len(commit.parents) > 1 else 1
        factor *= 1 + _ISSUE_BONUS * bool(_CITES_ISSUE.search(message.text))
        yield number, _weigh(message, paths, factor)


def _replace_attachments(store: Store, attachments: Iterable[Explanation]) -> None:
    """Store what is new and delete what is gone. Postings of the latter are merely ignored."""
    encoded = ((msgspec.msgpack.encode(one), one) for one in attachments)
    wanted = {blake2b(body, digest_size=12).digest(): (body, one) for body, one in encoded}
    stored = {digest for (digest,) in store.run("SELECT digest FROM attachments")}
    store.among("DELETE FROM attachments WHERE digest IN ({})", stored - wanted.keys())
    weighed = []
    for digest in sorted(wanted.keys() - stored):
        body, one = wanted[digest]
        insert = "INSERT INTO attachments VALUES (NULL, ?, ?, ?)"
        text = store.run(insert, digest, bool(one.document), body).lastrowid or 0
        # Written to record a decision, it counts as much as the best of commit messages.
        weighed.append((text, _weigh(one, [], 1 + _ISSUE_BONUS)))
    _add_postings(store, weighed)


def _add_postings(store: Store, weighed: Iterable[tuple[int, dict[str, int]]]) -> None:
    """Add a row for each term of some texts, which must come in ascending order."""
    postings: dict[str, tuple[array[int], bytearray]] = defaultdict(
        lambda: (array("I"), bytearray())
    )
    for text, terms in weighed:
        for term, weight in terms.items():
            texts, weights = postings[term]
            texts.append(text)
            weights.append(weight)
    rows = ((term, texts[0], texts, weights) for term, (texts, weights) in sorted(postings.items()))
    store.run_many("INSERT INTO postings VALUES (?, ?, ?, ?)", rows)


def _weigh(source: Explanation, paths: Sequence[str], factor: float) -> dict[str, int]:
    """Return each term's weight in one text, from 1 to 255."""
    body_terms = _split_terms(source.text[:_LONGEST_TEXT])
    file_terms = set(chain.from_iterable(map(_split_file_name, paths)))
    body_field = _DOCUMENT if source.document else _BODY
    fields = (
        (_SUBJECT, _split_terms(source.subject)),
        (body_field, body_terms),
        (_FILES, file_terms),
    )
    frequencies: dict[str, float] = defaultdict(float)
    for field, terms in fields:
        each = field.weight / (1 - field.length_effect * (1 - len(terms) / field.usual_length))
        for term, count in Counter(terms).items():
            frequencies[term] += count * each
    factor *= _FULL_WEIGHT * (1 + _BODY_BONUS * len(body_terms) / (len(body_terms) + 10))
    return {term: int(factor * f / (f + _SATURATION)) or 1 for term, f in frequencies.items()}


def _split_terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(_split_word, text.split())))


@lru_cache(1 << 17)
def _split_word(word: str) -> list[str]:
    return search_terms(word)


@lru_cache(1 << 15)
def _split_file_name(path: str) -> list[str]:
    name = mask(path).rpartition("/")[2]
    return search_terms(name.rpartition(".")[0] or name)
