"""Mined records among written ones, and records of very many files."""

import pytest

from lorepipe.errors import Limit
from lorepipe.git.repository import Repository
from lorepipe.history import view
from lorepipe.history.memory import Memory

CODE = "def fetch(url):\n    return pool.request(url, retries=5, timeout=deadline)\n"
RISKY = CODE + "\n\ndef cached(url):\n    return shared_cache.setdefault(url, fetch(url))\n"


@pytest.fixture
def reverted(repo):
    repo.commit("Start", files={"net.py": CODE, "other.py": "x = 1\n"})
    repo.commit("Cache responses", files={"net.py": RISKY})
    repo.git("revert", "--no-edit", "HEAD")
    return repo


def open_memory(repo, **options):
    return Memory.open(Repository(str(repo.path)), **options)


def test_mined_records_come_only_when_asked_for_and_follow_renames(reverted):
    reverted.git("mv", "net.py", "http.py")
    reverted.commit("Rename")
    assert open_memory(reverted).records() == []
    [record] = open_memory(reverted, mine=True).for_paths(["http.py"])
    assert (record.origin, record.paths, record.trust) == ("revert", ["http.py"], "claim")
    assert open_memory(reverted, mine=True).for_paths(["other.py"]) == []
    reverted.git("config", "commitlore.mine", "true")
    assert open_memory(reverted).records() == [record]
    assert open_memory(reverted, use_index=False).records() == [record]
    assert open_memory(reverted, mine=False).records() == []


def test_a_mined_record_can_be_superseded_even_after_its_change_has_returned(reverted):
    [mined] = open_memory(reverted, mine=True).records()
    reverted.record("r-endorse", says=f"Limit: no shared cache\nSupersedes: {mined.ref}")
    found = open_memory(reverted, mine=True).for_paths(["net.py"])
    assert {r.ref: r.lifecycle for r in found} == {"r-endorse": "active", mined.ref: "superseded"}
    reverted.commit("Cache again", files={"net.py": RISKY})
    assert reverted.run("cl-validate", "--commit", "HEAD~").status == 0
    assert reverted.run("cl-stale").of("violation") == []


def test_a_mined_record_is_shown_even_with_mining_off(reverted):
    [mined] = open_memory(reverted, mine=True).records()
    assert reverted.run("commitlore", "show", "--json", mined.ref).refs == [mined.ref]


def test_with_a_budget_nothing_waits_for_mining(reverted, monkeypatch):
    started = []
    monkeypatch.setattr("lorepipe.mining.catalog._start_miner", lambda *_: started.append(1))
    memory = open_memory(reverted, mine=True, budget=60)
    assert (memory.records(), [gap.reason for gap in memory.gaps]) == ([], ["mining-unfinished"])
    assert started
    [record] = open_memory(reverted, mine=True).records()
    assert open_memory(reverted, mine=True, budget=60).records() == [record]


def test_a_history_with_no_records_points_to_mining(reverted):
    def notices():
        return [line["reason"] for line in reverted.run("cl-context", "other.py").of("notice")]

    assert notices() == ["try-mine"]
    reverted.record("r-first1", "net.py")
    assert notices() == []


@pytest.fixture
def sweeping(repo, monkeypatch):
    monkeypatch.setattr(view, "_MANY_PATHS", 10)
    monkeypatch.setattr(view, "_SOME_PATHS", 2)
    repo.record("r-sweep1", *(f"vendor/{folder}/{n}.js" for folder in "ab" for n in range(10)))
    return repo


def test_a_hook_reads_only_some_paths_of_a_sweeping_record(sweeping):
    [record] = open_memory(sweeping, budget=60).for_paths(["vendor/b/7.js"])
    assert record.paths == ["vendor/a/0.js", "vendor/a/1.js", "vendor/b/7.js"]
    assert len(open_memory(sweeping).for_paths(["vendor/b/7.js"])[0].paths) == 20


def test_paths_that_would_overflow_a_line_give_way_to_their_folders(sweeping, monkeypatch):
    monkeypatch.setattr(view, "LINE_LIMIT", Limit("a stream line", 100))
    assert open_memory(sweeping).records()[0].paths == ["vendor/a", "vendor/b"]
