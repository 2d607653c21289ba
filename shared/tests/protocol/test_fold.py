"""Lifecycle, flags and trust, as cl-context, cl-stale and cl-gate report them."""

import pytest

from lorepipe.protocol.fold import Ancestry, Fold
from lorepipe.protocol.records import Block, declare
from lorepipe.wire import Trailer


def records(repo, *arguments):
    return {r["ref"]: r for r in repo.run("cl-context", "--all", *arguments).of("record")}


def said(record, key):
    return [trailer["value"] for trailer in record["trailers"] if trailer["key"] == key]


def test_superseding_reaches_across_files_and_thousands_of_commits(repo):
    repo.record("r-oldold", "a.py")
    repo.grow(2500)
    repo.record("r-newnew", "b.py", says="Supersedes: r-oldold")
    assert repo.run("cl-context", "a.py").refs == []
    stale = repo.run("cl-stale")
    assert [(r["ref"], r["superseded_by"]) for r in stale.of("record")] == [
        ("r-oldold", "r-newnew")
    ]
    assert stale.of("violation") == []


@pytest.mark.parametrize("child_date", ["2026-03-01T00:00:00Z", "2020-01-01T00:00:00Z"])
def test_ancestry_orders_declarations(repo, child_date):
    repo.record("r-sameid", "a", says="Limit: one\nBlast: local", date="2026-03-01T00:00:00Z")
    child = repo.record("r-sameid", "b", says="Limit: two\nBlast: system", date=child_date)
    record = records(repo, "a")["r-sameid"]
    assert (record["sha"], record["flags"], record["paths"]) == (child, [], ["a", "b"])
    assert (said(record, "Limit"), said(record, "Blast")) == (["one", "two"], ["system"])


def test_parallel_versions_are_flagged_until_a_descendant_settles_them(repo):
    repo.commit("Start")
    repo.git("branch", "topic")
    repo.record("r-sameid", says="Blast: local")
    repo.git("switch", "topic")
    repo.record("r-sameid", says="Blast: system")
    repo.git("merge", "main")
    assert records(repo)["r-sameid"]["flags"] == ["review"]
    repo.record("r-sameid", says="Blast: module")
    assert records(repo)["r-sameid"]["flags"] == []


def test_expiry_passes_with_no_new_commit(repo):
    repo.record("r-expire", says="Limit: for now\nExpires: 2026-06-30")
    assert repo.run("cl-context", "--at", "2026-06-30T23:59:59Z").refs == ["r-expire"]
    assert repo.run("cl-context", "--at", "2026-07-01T00:00:00Z").refs == []
    assert repo.run("cl-stale", "--at", "2026-07-01").refs == ["r-expire"]


def test_at_ignores_later_commits(repo):
    repo.record("r-oldold", date="2026-02-01T12:00:00Z")
    repo.record("r-newnew", says="Supersedes: r-oldold", date="2026-03-01T12:00:00Z")
    assert repo.run("cl-context", "--at", "2026-02-01").refs == ["r-oldold"]
    assert repo.run("cl-context", "--at", "soon").status == 2


@pytest.mark.parametrize("where", ["message", "note"])
def test_a_collision_is_reported_once_and_withheld(repo, where):
    second = "Limit: contradiction\nRecord-Id: r-sameid\n"
    message = "Decide\n\nLimit: original\nBlast: system\nRecord-Id: r-sameid\n"
    repo.commit("Start")
    repo.commit(f"{message}\n{second}" if where == "message" else message, "a")
    if where == "note":
        repo.note(second)
    for command in ("cl-context a", "cl-stale", "git log | cl-parse"):
        result = repo.sh(command)
        assert [(r["flags"], r["trust"]) for r in result.of("record")] == [
            (["collision"], "blocked")
        ]
        assert "contradiction" not in result.stdout
    assert repo.run("cl-gate", "--range", "HEAD~1..HEAD").status == 1


def test_a_mirror_is_one_record_with_the_lower_trust_and_the_notes_scope(repo):
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    repo.record("r-mirror", "a", "b", says="Limit: small\nProvenance: authored")
    assert records(repo)["r-mirror"]["trust"] == "directive"
    repo.note("Record-Id: r-mirror\nLimit: small\nX-Scope: a\nProvenance: inherited abcd\n")
    record = records(repo)["r-mirror"]
    assert (record["flags"], record["trust"], record["paths"]) == ([], "claim", ["a"])


def test_a_nameless_note_extends_the_nameless_record_that_it_contains(repo):
    repo.commit("Decide\n\nLimit: small\n", "a")
    repo.note("Limit: small\nWarn: careful\n")
    [record] = repo.run("cl-context").of("record")
    assert (said(record, "Limit"), said(record, "Warn")) == (["small"], ["careful"])


def test_a_derived_ref_survives_a_rewrite_and_can_be_superseded(repo):
    repo.commit("Decide\n\nConstraint: small\nConfidence: high\n", "a")
    [ref] = records(repo)
    repo.git("commit", "--amend", "--no-edit", "--signoff")
    repo.commit(f"Retire\n\nSupersedes: {ref}\n")
    assert records(repo)[ref]["lifecycle"] == "superseded"


def test_a_recovered_record_neither_retires_nor_updates_a_strict_one(repo):
    repo.record("r-0f08f0bb", says="Limit: strict")
    repo.commit("Update\n\nConstraint: loose\nLore-id: 0f08f0bb\n")
    repo.commit("Retire\n\nConstraint: other\nSupersedes: 0f08f0bb\n")
    record = records(repo)["r-0f08f0bb"]
    assert (record["lifecycle"], said(record, "Limit")) == ("active", ["strict"])


def test_a_reverted_record_is_flagged_and_retires_nothing(repo):
    repo.record("r-oldold", "a", "b")
    repo.record("r-newnew", "b", says="Supersedes: r-oldold")
    repo.git("revert", "--no-edit", "HEAD")
    found = records(repo)
    assert (found["r-newnew"]["flags"], found["r-oldold"]["lifecycle"]) == (["reverted"], "active")
    repo.git("revert", "--no-edit", "HEAD")
    found = records(repo)
    assert (found["r-newnew"]["flags"], found["r-oldold"]["lifecycle"]) == ([], "superseded")


def test_reverting_a_merge_reverts_what_it_brought_in(repo):
    repo.record("r-trunk1", "a")
    repo.git("switch", "-c", "topic")
    repo.record("r-topic1", "b")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "topic")
    repo.git("revert", "--no-edit", "--mainline=1", "HEAD")
    found = records(repo)
    assert ("reverted" in found["r-topic1"]["flags"], found["r-trunk1"]["flags"]) == (True, [])


def test_a_note_on_a_commit_that_was_reset_away_has_no_effect(repo):
    repo.record("r-alive1")
    repo.commit("Doomed")
    repo.note("Limit: later\nSupersedes: r-alive1\nRecord-Id: r-doomed\n")
    assert repo.run("cl-context").refs == ["r-doomed"]
    repo.git("reset", "--hard", "HEAD~1")
    assert repo.run("cl-context").refs == ["r-alive1"]


def test_a_note_is_graded_by_everyone_who_wrote_it(repo, monkeypatch):
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    repo.commit("Start")
    note = "Warn: careful\nProvenance: authored\nRecord-Id: r-noted1\n"
    repo.note(note)
    assert records(repo)["r-noted1"]["trust"] == "directive"
    monkeypatch.setenv("GIT_AUTHOR_NAME", "ada@example.com")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "stranger@example.com")
    repo.note(f"Warn: a stranger's words\n{note}")
    assert records(repo)["r-noted1"]["trust"] == "claim"


def test_stale_lists_guesses_first_and_dangling_references_and_exits_0(repo):
    repo.record("r-guess1", says="Certainty: guess\nExpires: when the vendor ships")
    repo.record("r-firm01", says="Certainty: firm\nExpires: 2020-01-01")
    repo.record("r-fine01", says="Follows: r-absent")
    result = repo.run("cl-stale")
    assert (result.status, result.refs) == (0, ["r-guess1", "r-firm01"])
    assert [(v["rule"], v["got"]) for v in result.of("violation")] == [("dangling-ref", "r-absent")]


def test_the_gate_looks_at_the_range_alone(repo):
    repo.record("r-before", says="Blast: system")
    repo.record("r-within", says="Blast: system\nUndo: permanent")
    repo.record("r-benign", says="Blast: local")
    for stdin in (None, ""):
        result = repo.run("cl-gate", "--range", "HEAD~2..HEAD", stdin=stdin)
        found = [(line["record_id"], line["triggered_by"]) for line in result.of("approval")]
        assert (result.status, found) == (1, [("r-within", ["Blast:system", "Undo:permanent"])])
    assert repo.run("cl-gate", "--range", "HEAD~1..HEAD").status == 0
    assert repo.sh("git log -2 | cl-parse | cl-gate").status == 1
    assert repo.run("cl-gate", "--range", "nowhere..HEAD").status == 2


@pytest.mark.parametrize("start", ["0" * 40, "1234" * 10])
def test_a_range_from_an_unknown_id_is_no_pass(repo, start):
    repo.record("r-benign")
    result = repo.run("cl-gate", "--range", f"{start}..HEAD")
    assert (result.status, result.gaps) == (3, ["unknown-range-start"])


def test_a_collision_is_hidden_from_neither_a_key_query_nor_the_gate(repo):
    repo.record("r-first1", "a", says="Limit: one\nUndo: permanent")
    repo.note("Limit: two\nRecord-Id: r-first1")
    (record,) = repo.run("cl-context", "--key", "Limit", "a").of("record")
    assert record["flags"] == ["collision"]
    (approval,) = repo.run("cl-gate", "--no-stdin").of("approval")
    assert approval["triggered_by"] == ["Undo:permanent"]


def test_a_successor_with_no_paths_inherits_them_through_renames_and_chains(repo):
    repo.record("r-first1", "a.py", says="Limit: teh limit")
    repo.record("r-second", says="Limit: the limit\nSupersedes: r-first1")
    repo.git("mv", "a.py", "b.py")
    repo.commit("Rename")
    repo.record("r-third1", says="Limit: the real limit\nSupersedes: r-second")
    repo.record("r-others", "c.py", says="Limit: its own\nSupersedes: r-first1")
    [record] = repo.run("cl-context", "b.py").of("record")
    assert (record["ref"], record["paths"], record["flags"]) == ("r-third1", ["b.py"], [])
    piped = repo.sh("git log --name-status | cl-parse --no-repo").of("record")
    assert {r["ref"]: r["paths"] for r in piped}["r-third1"] == ["b.py"]


def test_records_that_supersede_each_other_inherit_nothing(repo):
    repo.record("r-first1", says="Limit: one\nSupersedes: r-second")
    repo.record("r-second", says="Limit: two\nSupersedes: r-first1")
    assert [record["paths"] for record in records(repo).values()] == [[], []]


@pytest.mark.parametrize("in_note", [False, True])
def test_declaring_a_derived_ref_as_an_id_updates_that_record(repo, in_note):
    repo.commit("Start\n\nLimit: one\nBlast: local\n", "a.py")
    [ref] = repo.run("cl-context").refs
    if in_note:
        repo.note(f"Blast: system\nRecord-Id: {ref}\n")
    else:
        repo.record(ref, says="Blast: system")
    [record] = repo.run("cl-context").of("record")
    assert (record["id"], record["paths"], record["flags"]) == (ref, ["a.py"], [])
    assert (said(record, "Limit"), said(record, "Blast")) == (["one"], ["system"])
    assert repo.run("cl-log", "--", "a.py").refs == [ref]
    assert repo.run("commitlore", "status", "--json").of("tiers")[0]["records"] == 1


def test_a_record_that_only_retires_another_is_no_decision(repo):
    repo.record("r-first1", "a.py")
    repo.record("r-retire", says="Supersedes: r-first1\nX-Because: the limit is gone")
    assert repo.run("cl-context").refs == repo.run("cl-context", "a.py").refs == []
    assert repo.run("cl-context", "--all", "a.py").refs == ["r-retire", "r-first1"]
    assert repo.run("cl-log").refs == ["r-retire", "r-first1"]
    assert repo.run("cl-stale").refs == ["r-first1"]


@pytest.mark.parametrize(("provenance", "by_claim"), [("drafted", True), ("authored", False)])
def test_a_directive_that_a_claim_retired_is_marked(repo, provenance, by_claim):
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    repo.record("r-first1", "a.py", says="Limit: one\nProvenance: authored")
    repo.record("r-second", says=f"Supersedes: r-first1\nProvenance: {provenance}")
    retired = records(repo)["r-first1"]
    assert (retired["retired_by_claim"], retired["trust"]) == (by_claim, "claim")


def test_an_id_on_parallel_commits_is_folded_without_comparing_every_pair():
    asked = []
    declarations = [
        declare(Block([Trailer("Limit", f"n{n}"), Trailer("Record-Id", "r-same01")]), sha=f"{n}")
        for n in range(300)
    ]
    ancestry = Ancestry(
        precedes=lambda *pair: asked.append(pair),
        related=lambda *pair: not asked.append(pair),
        trace=lambda shas: {sha: (1 << place, 0) for place, sha in enumerate(shas)},
    )
    [record] = Fold(now=0, ancestry=ancestry).records(declarations, [])
    assert (len(record.values("Limit")), record.flags) == (300, ["review"])
    assert len(asked) < 300


def test_a_backfilled_record_says_whose_decision_it_was(repo):
    repo.commit("Start", "a.py", author="Bo <bo@example.com>")
    repo.note("Limit: one\nProvenance: reconstructed\nRecord-Id: r-first1\n")
    record = records(repo)["r-first1"]
    assert (record["decided_by"], record["author"]) == (
        "Bo <bo@example.com>",
        "Ada <ada@example.com>",
    )


def test_a_revert_of_a_rebased_commit_is_matched_however_long_ago_that_was(repo):
    repo.record("r-longago", "a.py")
    repo.grow(300)
    repo.git("reset", "--hard")
    repo.git("rm", "a.py")
    repo.commit(f'Revert "Decide r-longago"\n\nThis reverts commit {"1" * 40}.\n')
    assert "reverted" in records(repo)["r-longago"]["flags"]
