from concurrent.futures import ThreadPoolExecutor

import pytest

from testing.repo import Repo
from testing.team import NOTES, Team, append, note, record, script, sync


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def grades(repo, *trusted):
    for name in trusted:
        repo.git("config", "--add", "commitlore.trustedAuthor", f"{name}@example.com")
    return {each["id"]: each["trust"] for each in repo.run("cl-context", ".").of("record")}


def private_note(repo, name="hidden"):
    repo.git("switch", "--quiet", "--create", name)
    sha = repo.commit("Private", "c.py")
    repo.note(record(name))
    repo.git("switch", "--quiet", "main")
    return sha


def test_outcomes_and_a_dry_run_that_moves_nothing(team):
    ann, bob = team.member("ann"), team.member("bob")
    assert sync(ann)["outcome"] == "nothing-to-do"
    ann.note(record("ann"))
    assert [sync(ann)["outcome"] for _ in range(2)] == ["pushed", "in-sync"]
    bob.note(record("bob"), team.first)
    before = bob.git("for-each-ref"), team.remote.git("for-each-ref")
    planned = sync(bob, "--dry-run")
    assert (bob.git("for-each-ref"), team.remote.git("for-each-ref")) == before
    assert sync(bob) == planned | {"dry_run": False}
    assert (planned["outcome"], planned["fetched"], planned["published"]) == ("merged", 1, 1)
    assert ann.run("commitlore", "sync").stdout == "origin: fetched (fetched 1 note)\n"
    assert len({each.git("rev-parse", NOTES) for each in (ann, bob, team.remote)}) == 1


def test_no_remote_is_nothing_to_do_and_a_wrong_one_an_error(repo):
    assert sync(repo)["outcome"] == "nothing-to-do"
    result = repo.run("cl-sync", "nowhere")
    assert (result.status, result.of("sync")[0]["outcome"]) == (2, "failed")
    assert "no remote named 'nowhere'" in result.stderr


def test_a_pruning_fetch_keeps_unpushed_notes_and_brings_the_others(team):
    ann, bob = team.member("ann"), team.member("bob")
    bob.note(record("bob"))
    bob.git("fetch", "--prune")
    ann.note(record("ann"))
    sync(ann)
    bob.git("fetch", "--prune")
    assert grades(bob).keys() == {"r-ann000", "r-bob000"}


@pytest.mark.parametrize("with_private_notes", [False, True])
def test_eight_clones_at_once_lose_nothing(team, with_private_notes):
    clones = [team.member(f"m{number}") for number in range(8)]

    def work(clone):
        if with_private_notes:
            private_note(clone)
        for turn in "ab":
            append(clone, record(f"{clone.path.name}{turn}"), team.second)
            sync(clone)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, clones))
        list(pool.map(sync, clones))
    expected = sorted(record(f"m{n}{turn}").strip() for n in range(8) for turn in "ab")
    for each in (team.remote, *clones):
        assert sorted(note(each, team.second).split("\n\n")) == expected
    assert "hidden" not in team.objects()


@pytest.mark.parametrize("with_private_notes", [False, True])
def test_removals_hold_in_both_directions(team, with_private_notes):
    ann, bob = team.member("ann"), team.member("bob")
    if with_private_notes:
        private_note(ann), private_note(bob)
    ann.note(f"{record('one')}\nSome prose.\n\n{record('two')}")
    ann.note(record("whole"), team.first)
    sync(ann), sync(bob)
    ann.note(f"Some prose.\n\n{record('two')}\n{record('three')}")
    bob.note(f"{record('one')}\nSome prose.\n\n{record('four')}")
    bob.git("notes", "--ref=commitlore", "remove", team.first)
    sync(ann), sync(bob), sync(ann)
    for each in (ann, bob, team.remote):
        assert note(each, team.second) == f"Some prose.\n\n{record('four')}\n{record('three')}"[:-1]
        assert not note(each, team.first)


def test_a_private_note_waits_for_its_commit(team):
    ann = team.member("ann")
    sha = private_note(ann)
    assert (sync(ann)["withheld"], team.remote.git("for-each-ref", "refs/notes")) == (1, "")
    ann.note(record("open"))
    assert sync(ann)["published"] == 1
    assert "hidden" not in team.objects()
    assert not team.remote.git("log", "--format=", "--name-only", NOTES).count(sha)
    ann.git("tag", "--annotate", "--message=Release", "v1", sha)
    ann.git("push", "origin", "v1")
    assert sync(ann)["withheld"] == 0
    assert note(team.remote, sha) == record("hidden").strip()


def test_a_private_note_that_was_removed_does_not_travel_in_history(team):
    ann = team.member("ann")
    ann.git("notes", "--ref=commitlore", "remove", private_note(ann))
    ann.note(record("open"))
    assert sync(ann)["published"] == 1
    assert "hidden" not in team.objects()


def test_a_branch_that_moved_on_still_vouches_for_its_past(team):
    ann, bob = team.member("ann"), team.member("bob")
    bob.commit("Third", "c.py")
    bob.git("push")
    ann.note(record("ann"))
    assert sync(ann)["published"] == 1


def test_each_remote_gets_the_notes_of_its_own_commits(team, tmp_path):
    ann, fork = team.member("ann"), Repo.init(tmp_path / "fork.git", "--bare")
    sha = private_note(ann)
    ann.note(record("open"))
    ann.git("remote", "add", "fork", str(fork.path))
    ann.git("push", "fork", "hidden")
    assert (sync(ann, "fork")["published"], sync(ann)["published"]) == (2, 1)
    ann.git("notes", "--ref=commitlore", "remove", team.second)
    sync(ann), sync(ann, "fork")
    assert not any(note(each, team.second) for each in (ann, fork, team.remote))
    assert note(fork, sha)
    assert "hidden" not in team.objects()


def test_a_secret_stays_here_even_after_it_is_taken_out(team):
    ann, token = team.member("ann"), "ghp_" + "a1B2c3D4e5F6" * 3
    ann.note(f"Warn: use {token}\n")
    line = sync(ann)
    assert (line["withheld"], "secret" in line["warnings"][0]) == (1, True)
    ann.note(record("clean"))
    assert sync(ann)["published"] == 1
    assert token not in team.objects()


def test_an_excerpt_neither_launders_nor_demotes(team):
    ann, bob = team.member("ann"), team.member("bob")
    private_note(ann)
    stranger = ("-c", "user.email=eve@example.com", "-c", "user.name=eve")
    ann.git(*stranger, "notes", "--ref=commitlore", "add", "-m", record("eve"), team.first)
    append(ann, record("mixed"), team.first)
    ann.note(record("ann"))
    ann.git("config", "user.email", "robot@example.com")
    sync(ann)
    bob.git("fetch")
    expected = {"r-ann000": "directive", "r-eve000": "claim", "r-mixed0": "claim"}
    assert grades(ann, "ann") == grades(bob, "ann") == expected
    assert sync(ann)["outcome"] == "in-sync"


def test_an_excerpt_that_arrived_unannounced_is_still_the_base(team):
    ann = team.member("ann")
    private_note(ann)
    ann.note(record("gone"))
    stall = script(team.remote.path / "hooks/post-receive", "sleep 60")
    assert ann.run("cl-sync", "--timeout=3").status == 2
    assert note(team.remote, team.second)
    stall.unlink()
    ann.git("notes", "--ref=commitlore", "remove", team.second)
    sync(ann)
    assert not note(ann, team.second) + note(team.remote, team.second)


def test_commitlores_refspec_does_not_cost_a_private_note(team):
    ann = team.member("ann")
    ann.git("config", "--replace-all", "remote.origin.fetch", "refs/notes/*:refs/notes/*", "notes")
    sha = private_note(ann)
    ann.note(record("open"))
    sync(ann)
    assert note(ann, sha)


def test_records_that_commitlore_shuffled_are_parted_again(team):
    ann, bob = team.member("ann"), team.member("bob")
    ann.note(record("ann"))
    sync(ann)
    bob.note(record("bob"))
    bob.git("fetch", "origin", f"{NOTES}:{NOTES}-remote")
    bob.git("notes", "--ref=commitlore", "merge", "-s", "cat_sort_uniq", f"{NOTES}-remote")
    bob.git("push", "origin", NOTES)
    assert sync(ann)["warnings"] == []
    assert note(team.remote, team.second) == f"{record('bob')}\n{record('ann')}".strip()


def test_one_id_edited_on_both_sides_keeps_both_texts_and_says_so(team):
    ann, bob = team.member("ann"), team.member("bob")
    ann.note("Limit: ten\nRecord-Id: r-shared\n")
    bob.note("Limit: five\nRecord-Id: r-shared\n")
    sync(ann)
    assert "r-shared" in sync(bob)["warnings"][0]
    assert note(team.remote, team.second).count("r-shared") == 2


def test_a_remote_known_to_have_no_notes_is_no_gap(team, tmp_path):
    clone = team.remote.clone(tmp_path / "plain")
    clone.record("r-local1", "a.py")
    assert clone.run("cl-context", "a.py").gaps == ["notes-unfetched"]
    sync(clone)
    assert clone.run("cl-context", "a.py").gaps == []


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_shallow_and_partial_clones(team, option):
    team.remote.git("config", "uploadpack.allowFilter", "true")
    ann = team.member("ann")
    ann.note(record("ann"))
    ann.note(record("older"), team.first)
    sync(ann)
    bob = team.member("bob", option, "--no-checkout")
    bob.git("fetch")
    bob.note(record("bob"))
    assert sync(bob)["outcome"] == "merged"
    assert note(team.remote, team.second).count("Record-Id") == 2
    assert note(team.remote, team.first)


def test_a_note_on_a_commit_that_was_reset_away_has_no_effect(team):
    ann = team.member("ann")
    ann.note(record("live"))
    ann.commit("Mistake", "a.py")
    ann.note("Supersedes: r-live00\nRecord-Id: r-later1\n")
    ann.git("reset", "--hard", "HEAD~")
    assert sync(ann)["withheld"] == 1
    assert ann.run("cl-context", "b.py").refs == ["r-live00"]


def test_the_doctor_names_notes_that_wait(team):
    def check():
        return next(c for c in ann.run("cl-doctor").of("check") if c["name"] == "notes-sync")

    ann = team.member("ann")
    private_note(ann)
    ann.note(record("open"))
    waiting = check()
    assert (waiting["status"], "1 note " in waiting["detail"]) == ("warn", True)
    ann.sh(waiting["fix"])
    assert check()["status"] == "pass"
