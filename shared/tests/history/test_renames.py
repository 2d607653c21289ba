"""Records whose files are gone, and the tier of each record."""

import pytest

from lorepipe.briefing import brief
from lorepipe.git.objects import Listing
from lorepipe.git.repository import Repository
from lorepipe.history.browse import select_stale
from lorepipe.history.memory import Memory
from lorepipe.protocol.values import parse_moment


def remember(repo, **options):
    return Memory.open(Repository(str(repo.path)), **options)


def orphans(repo, **options):
    """The same on every route."""
    memory = remember(repo, **options)
    flagged = [record for record in memory.records() if "orphaned" in record.flags]
    assert [r for r in select_stale(memory.unsettled()) if "orphaned" in r.flags] == flagged
    for record in memory.records():
        assert memory.by_refs([record.ref]) == [record]
        assert all(record in memory.for_paths([path]) for path in record.paths)
    return {record.ref for record in flagged}


def tiers(repo):
    return {record.ref: record.tier for record in remember(repo).records()}


def remove(repo, *paths, **options):
    repo.git("rm", "-rq", "--", *paths)
    return repo.commit("Remove", **options)


@pytest.mark.parametrize("name", ["b.py", "src/日本 語.py", "src/a[1]*.py", "-x", "tab\t\\.py"])
def test_a_record_is_orphaned_once_its_last_file_goes_and_until_one_returns(repo, name):
    repo.record("r-both11", "a.py", name)
    remove(repo, "a.py")
    assert orphans(repo) == set()
    remove(repo, f":(literal){name}")
    assert orphans(repo) == {"r-both11"}
    repo.git("revert", "--no-edit", "HEAD")
    assert orphans(repo) == set()


def test_a_renamed_file_is_judged_by_its_new_name(repo):
    repo.record("r-moved1", "a.py")
    repo.move("a.py", "b.py")
    assert orphans(repo) == set()
    repo.commit("Reuse the name", "a.py")
    remove(repo, "b.py")
    assert orphans(repo) == {"r-moved1"}


def test_scopes_and_records_without_files(repo):
    repo.commit("Start", "src/a.py", "src/b.py", "keep.py")
    repo.record("r-folder1", says="Limit: x\nX-Scope: src")
    repo.record("r-ahead1", says="Limit: x\nX-Scope: migrations")
    repo.record("r-root111", says="Limit: x\nX-Scope: .")
    repo.record("r-empty1")
    remove(repo, "src/a.py")
    assert orphans(repo) == set()
    repo.git("rm", "-q", "src/b.py")
    repo.record("r-deleter1")
    assert orphans(repo) == {"r-folder1", "r-deleter1"}


def test_a_merge_has_the_last_word(repo):
    repo.record("r-kept111", "kept.py")
    repo.record("r-stayed1", "stayed.py")
    repo.git("switch", "-c", "side")
    remove(repo, "kept.py")
    repo.move("stayed.py", "left.py")
    repo.record("r-dropped1", "dropped.py")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--strategy=ours", "side")
    assert orphans(repo) == {"r-dropped1"}


def test_at_judges_by_the_files_and_names_of_that_day(repo):
    repo.record("r-dated1", "a.py", date="2026-01-01T12:00:00Z")
    repo.git("mv", "a.py", "b.py")
    repo.commit("Move", date="2026-02-01T12:00:00Z")
    remove(repo, "b.py", date="2026-03-01T12:00:00Z")
    repo.commit("Restore", "b.py", date="2026-04-01T12:00:00Z")
    days = ["1969-01-01", "2026-01-15", "2026-02-15", "2026-03-15", "2026-04-15"]
    assert [len(orphans(repo, at=parse_moment(day))) for day in days] == [0, 0, 0, 1, 0]


def test_a_partial_clone_does_not_take_a_hidden_rename_for_a_loss(repo, tmp_path):
    text = "".join(f"line {n}\n" for n in range(30))
    repo.record("r-hidden1", files={"a.py": text})
    repo.git("rm", "-q", "a.py")
    repo.commit("Move and edit", files={"b.py": text + "more\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    for kind in ("blob:none", "tree:0"):
        assert orphans(repo.clone(tmp_path / kind[:4], f"--filter={kind}", "-n")) == set()


def test_an_orphan_is_stale_and_not_injected_but_still_guards(repo):
    repo.record("r-redis11", "a.py", says="Ruled-out: Redis for sessions | nobody runs it")
    remove(repo, "a.py")
    assert repo.run("cl-stale").of("record")[0]["flags"] == ["orphaned"]
    assert "Redis" not in repo.run("cl-inject", "a.py").stdout
    assert repo.run("cl-guard", "--proposal", "Use Redis for sessions").status == 1


def test_tiers_when_trunk_has_gone_ahead_and_after_the_merge(repo):
    repo.record("r-trunk1", "a.py")
    repo.git("switch", "-c", "topic")
    repo.record("r-topic1", "a.py")
    repo.git("switch", "main")
    repo.record("r-ahead1", "b.py")
    repo.git("switch", "topic")
    assert tiers(repo) == {"r-trunk1": "trunk", "r-topic1": "branch"}
    briefing = brief(remember(repo).records())
    assert "[claim] r-topic1 (branch only) " in briefing.context.text
    assert "[claim] r-trunk1 2" in briefing.context.text
    repo.git("switch", "main")
    repo.git("merge", "topic")
    assert set(tiers(repo).values()) == {"trunk"}
    assert brief(remember(repo).records(), sent=briefing.receipts).context.record_ids == [
        "r-ahead1"
    ]


def test_trunk_is_the_configured_branch_or_the_remote_one_or_none(repo, tmp_path):
    repo.record("r-pushed1", "a.py")
    clone = repo.clone(tmp_path / "clone")
    clone.record("r-local11", "a.py")
    assert tiers(clone) == {"r-pushed1": "trunk", "r-local11": "branch"}
    clone.git("config", "commitlore.trunk", "main")
    assert set(tiers(clone).values()) == {"trunk"}
    repo.git("branch", "-m", "develop")
    assert tiers(repo) == {"r-pushed1": None}
    repo.git("config", "commitlore.trunk", "develop")
    assert tiers(repo) == {"r-pushed1": "trunk"}
    repo.git("config", "commitlore.trunk", "mistyped")
    assert tiers(repo) == {"r-pushed1": None}


def test_a_listing_answers_alike_however_often_it_is_asked(repo):
    names = [f"src/{number}" for number in range(24)]
    listing = Listing(Repository(str(repo.path)), [repo.commit("Add", *names[::2])])
    assert [name for name in names if listing.holding([name])] == names[::2]
