"""Right answers on the public data: real histories, and the protocol's contract cases."""

import json

import yaml

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.protocol.values import parse_moment
from testing.repo import Repo


def test_every_id_that_commitlore_returns_for_a_path(data, history):
    answers = json.loads((data / "histories/commitlore.answers.json").read_text())
    memory = Memory.open(Repository(str(history("commitlore").path)), at=parse_moment("2026-12-25"))
    missing = {
        path: set(ids) - {r.id for r in memory.for_paths([path]) if r.lifecycle == "active"}
        for path, ids in answers.items()
    }
    assert len(missing) == 40
    # r-merge66 is on a merge that resolved three other files, and speaks of that resolution.
    # CommitLore gives it to every file that the merge brought in, whose commits have their own.
    assert {path: ids for path, ids in missing.items() if ids} == {
        "src/commands/stale.ts": {"r-merge66"},
        "src/core/schema.ts": {"r-merge66"},
    }
    [merge] = memory.by_refs(["r-merge66"])
    assert merge.paths == ["src/core/inject.ts", "src/core/query.ts", "test/hooks.test.ts"]


def unrelated_commits(path, given):
    """The cases give commits with no ancestry, so each is a root that one merge joins."""
    repo = Repo.init(path)
    roots = []
    for number, commit in enumerate(given):
        repo.git("switch", "--orphan", f"root{number}")
        block = "".join(f"{t['key']}: {t['value']}\n" for t in commit["trailers"])
        author = f"{commit.get('author', 'someone')} <someone@example.com>"
        roots.append(repo.commit(f"Decide\n\n{block}", date=commit["committed_at"], author=author))
    parents = [word for root in roots for word in ("-p", root)]
    repo.git("reset", repo.git("commit-tree", *parents, "-m", "Join", "HEAD^{tree}"))
    return repo


def observed(record):
    return {
        "record_id": record["id"],
        "lifecycle": record["lifecycle"],
        "review": "review" in record["flags"],
        "resolved_trailers": [t for t in record["trailers"] if t["key"] != "Record-Id"],
        "warn_grade": {"directive": "instruction"}.get(record["trust"], record["trust"]),
    }


def test_the_contract_cases(data, tmp_path):
    files = sorted((data / "protocol-suite/contract-cases").glob("*.yaml"))
    cases = [case for file in files for case in yaml.safe_load(file.read_text())["cases"]]
    assert len(cases) == 16
    for case in cases:
        repo = unrelated_commits(tmp_path / case["id"], case["given"])
        when, expect = case["when"], case["expect"]
        for author in when.get("trusted_authors", ()):
            repo.git("config", "--add", "commitlore.trustedAuthor", author)
        if when["route"] == "approval-gate":
            result = repo.run("cl-gate")
            triggers = [t for line in result.of("approval") for t in line["triggered_by"]]
            assert (result.status, triggers) == (
                expect["approval_required"],
                expect["triggered_by"],
            )
            continue
        result = repo.run("cl-context", "--all", "--at", when.get("at", "2026-12-25"))
        found = {record["id"]: observed(record) for record in result.of("record")}
        for expected in expect["records"]:
            wanted = {"review": False} | expected
            assert {key: found[wanted["record_id"]][key] for key in wanted} == wanted, case["id"]
