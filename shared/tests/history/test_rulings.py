"""The index's sets of rulings agree with a plain reading of what the tips reach."""

import pytest

from lorepipe.git.repository import Repository
from lorepipe.guard.rulebook import Rulebook
from lorepipe.history import rulings
from lorepipe.history.memory import Memory
from lorepipe.protocol.records import list_rulings

TERMS = ["redi", "kafka", "queue", "cach", "slow", "cost", "absent"]


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(rulings, "_PAGE", 2)


def answers(book):
    def named(rulings):
        return sorted((ruling.ref, ruling.alternative, ruling.reason) for ruling in rulings)

    return (
        book.size,
        book.frequencies(TERMS),
        named(book.holding(["redi"])),
        named(book.holding(TERMS, at_least=2)),
        named(book.quoting(TERMS)),
        named(book.of_refs({"r-first1", "r-noted1"})),
        named(book.rulings),
    )


def checked(repo, at=None):
    """The number of rulings, once the index, no index and a plain list have agreed."""
    memory = Memory.open(Repository(str(repo.path)), at=at)
    fresh = Memory.open(Repository(str(repo.path)), at=at, use_index=False)
    declared = fresh.declarations(fresh.refs())
    listed = Rulebook([r for d in declared for r in list_rulings(d.ref, d.trailers)], fresh.by_refs)
    book = Rulebook.of_memory(memory)
    assert answers(book) == answers(Rulebook.of_memory(fresh)) == answers(listed)
    return book.count


def test_only_what_head_reaches_counts_and_a_restated_ruling_once(repo):
    first = repo.record("r-first1", "a", says="Ruled-out: Redis cache | slow")
    repo.record("r-second", "a", says="Ruled-out: a `Kafka` queue | cost")
    repo.record("r-first1", "a", says="Ruled-out: Redis cache | cost")
    assert checked(repo) == 2
    assert checked(repo, at=int(repo.git("log", "-1", "--format=%ct", first))) == 1
    repo.git("switch", "--quiet", "--create", "side", first)
    assert checked(repo) == 1
    repo.record("r-third1", "b", says="Ruled-out: Redis queue | slow")
    assert checked(repo) == 2
    repo.git("switch", "--quiet", "main")
    assert checked(repo) == 2


def test_a_note_that_changes_takes_its_terms_with_it(repo):
    repo.record("r-first1", "a", says="Ruled-out: Redis cache | slow")
    repo.note("Ruled-out: Redis queue | cost\nRecord-Id: r-noted1\n")
    assert checked(repo) == 2
    repo.note("Ruled-out: Kafka | slow\nRecord-Id: r-noted1\n")
    assert checked(repo) == 2
    repo.git("notes", "--ref=commitlore", "remove")
    assert checked(repo) == 1
