import json
import sys

import pytest

from lorepipe.briefing import CHARACTERS_PER_TOKEN
from testing.forge import StandIn

SAID = "The {} service must never get more than 5 requests per second, because it bans clients."
MODEL = """
import json, pathlib, re, sys
prompt, calls = sys.stdin.read(), pathlib.Path(sys.argv[1])
name = re.search(r"Throttle (\\w+)|$", prompt)[1] or "chore"
with calls.open("a") as file:
    print(name, file=file)
if calls.with_name(f"fail-{name}").exists():
    sys.exit(1)
said = re.findall(r"The \\w+ service must never get more than 5 requests", prompt)[:1]
print(json.dumps({"records": [
    {"trailers": [{"key": "Limit", "value": text}],
     "evidence": [{"key": "Limit", "source": "transcript", "quote": text, "locator": "L1-L1"}]}
    for text in said
]}))
"""


BATCH_MODEL = """
import json, os, re, sys, time
prompt = sys.stdin.read()
sections = re.findall(r"(?ms)^COMMIT (\\w+)$(.*?)(?=^COMMIT|\\Z)", prompt)
with open(sys.argv[1], "a") as file:
    print(json.dumps({"size": len(prompt), "shas": [sha for sha, _ in sections]}), file=file)
while len(open(sys.argv[1]).readlines()) < int(os.environ.get("AWAITED_CALLS", 0)):
    time.sleep(0.01)
print(json.dumps({"commits": [
    {"sha": sha[:10], "records": [
        {"trailers": [{"key": "Limit", "value": said}],
         "evidence": [{"key": "Limit", "source": "transcript", "quote": said}]}
        for said in re.findall(r"The \\w+ service must never get more than 5 requests", text)
    ]} for sha, text in sections
]}))
"""


def decide(repo, name):
    return repo.commit(f"Throttle {name}\n\n{SAID.format(name)}\n", f"{name}.py")


def answer(sha, name, *more):
    trailers = [{"key": "Limit", "value": SAID.format(name)}, *more]
    quote = {"key": "Limit", "source": "transcript", "quote": SAID.format(name), "locator": "L3-L3"}
    return {"sha": sha, "records": [{"trailers": trailers, "evidence": [quote]}]}


def from_draft(repo, *commits):
    return repo.run("cl-backfill", "--draft", "-", stdin=json.dumps({"commits": commits}))


def commits_of(result, kind="draft"):
    return [line["commit"] for line in result.of(kind)]


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    return f"{sys.executable} {tmp_path / 'model.py'} {tmp_path / 'calls'}"


@pytest.fixture
def batch_model(tmp_path):
    (tmp_path / "model.py").write_text(BATCH_MODEL)
    return f"{sys.executable} {tmp_path / 'model.py'} {tmp_path / 'calls'}"


def read_calls(tmp_path):
    return list(map(json.loads, (tmp_path / "calls").read_text().splitlines()))


def test_the_distiller_writes_a_reconstructed_note_once(repo):
    sha = decide(repo, "billing")
    head = repo.commit("Fix a typo", "README")
    assert commits_of(repo.run("cl-backfill")) == [sha]
    [record] = repo.run("cl-context", "billing.py").of("record")
    assert (record["source"], record["trust"]) == ("note", "claim")
    assert {"key": "Provenance", "value": "reconstructed"} in record["trailers"]
    assert repo.run("cl-validate", "--commit", sha).status == 0
    assert (repo.run("cl-backfill").lines[-1]["commits"], repo.head) == (0, head)


def test_a_dry_run_leaves_no_note_and_no_progress(repo):
    sha = decide(repo, "billing")
    repo.commit("Fix a typo", "README")
    first, second = (repo.run("cl-backfill", "--dry-run") for _ in range(2))
    assert (commits_of(first), first.stdout) == ([sha], second.stdout)
    assert repo.git("for-each-ref", "refs/notes") == ""


def test_prompts_skip_recorded_commits_and_keep_to_the_range_and_limit(repo):
    first, second, third = (decide(repo, name) for name in ("billing", "mail", "search"))
    repo.note("Limit: stays small\n", third)
    repo.record("r-written", "a")
    prompts = repo.run("cl-backfill", "--prompt-only")
    assert commits_of(prompts, "prompt") == [second, first]
    assert SAID.format("mail") in prompts.of("prompt")[0]["text"]
    for flags in (["--limit", "1"], [f"{first}..HEAD"]):
        assert commits_of(repo.run("cl-backfill", "--prompt-only", *flags), "prompt") == [second]


def test_a_failure_loses_nothing_and_the_next_run_asks_only_what_is_left(repo, tmp_path, model):
    billing, mail = decide(repo, "billing"), decide(repo, "mail")
    repo.commit("Fix a typo", "README")
    (tmp_path / "fail-billing").touch()
    first = repo.run("cl-backfill", "--with", model, "--batch=1", "--jobs=1")
    assert (first.status, first.gaps, commits_of(first)) == (3, ["model-failed"], [mail])
    (tmp_path / "fail-billing").unlink()
    repo.git("config", "commitlore.harvestWith", model)
    assert commits_of(repo.run("cl-backfill")) == [billing]
    repo.run("cl-backfill", "--again")
    asked = (tmp_path / "calls").read_text().split()
    assert asked == ["billing", "mail", "chore", "billing", "chore"]


def test_a_broken_model_stops_the_run(repo):
    repo.grow(10)
    result = repo.run("cl-backfill", "--with", "false")
    assert (result.status, len(result.gaps)) == (2, 3)


def test_answers_are_verified_against_their_own_commit(repo):
    billing, mail, search = (decide(repo, name) for name in ("billing", "mail", "search"))
    authored = {"key": "Provenance", "value": "authored"}
    answers = (
        answer(billing[:9], "billing", authored),
        answer(mail, "search"),
        answer("f" * 40, "x"),
    )
    result = from_draft(repo, *answers, {"sha": search, "records": []})
    reasons = {line["reason"] for line in result.of("rejection")}
    assert (result.status, reasons) == (1, {"unknown-commit", "evidence-not-found"})
    assert "Provenance: reconstructed" in repo.git("notes", "--ref=commitlore", "show", billing)
    assert commits_of(repo.run("cl-backfill", "--prompt-only"), "prompt") == [mail]
    again = from_draft(repo, answers[0])
    assert (again.status, again.of("draft")) == (0, [])


def test_a_reconstruction_retires_nothing_and_follows_only_the_past(repo):
    repo.record("r-before", "a")
    sha = decide(repo, "billing")
    repo.record("r-afterwards", "a")
    for key, target, reasons in [
        ("Supersedes", "r-before", ["supersedes-unasked"]),
        ("Follows", "r-afterwards", ["dangling-ref"]),
        ("Follows", "r-before", []),
    ]:
        result = from_draft(repo, answer(sha, "billing", {"key": key, "value": target}))
        assert [line["reason"] for line in result.of("rejection")] == reasons


def test_a_dry_runs_stream_can_be_reviewed_and_then_written(repo):
    sha = decide(repo, "billing")
    assert commits_of(repo.sh("cl-backfill --dry-run | cl-backfill --draft -")) == [sha]


def test_an_empty_repository_is_no_error(repo):
    assert repo.run("cl-backfill").status == 0


def test_removing_the_set_up_takes_the_progress_and_leaves_the_notes(repo):
    repo.commit("Tidy", "README")
    decide(repo, "billing")
    assert repo.run("commitlore", "init", "--yes").status == 0
    assert len(repo.run("cl-backfill").of("draft")) == 1
    assert (repo.path / ".git/lorepipe/backfill-v1").exists()
    assert repo.run("commitlore", "init", "--remove", "--yes").status == 0
    assert not (repo.path / ".git/lorepipe").exists()
    assert "billing" in repo.git("notes", "--ref=commitlore", "show")


def test_a_model_gets_the_most_promising_commits_first(repo, tmp_path, batch_model):
    repo.commit("Start", files={"requirements.txt": "flask\nleftpad\n"})
    dropped = repo.commit("Drop leftpad", files={"requirements.txt": "flask\n"})
    explained = decide(repo, "billing")
    repo.commit("Try a cache", "cache.py")
    repo.git("revert", "--no-edit", "HEAD")
    revert = repo.head
    repo.grow(5)
    result = repo.run("cl-backfill", "--with", batch_model, "--limit=3")
    assert [call["shas"] for call in read_calls(tmp_path)] == [[revert, dropped, explained]]
    assert commits_of(result) == [explained]


def test_calls_run_at_once_and_cost_what_was_estimated(repo, tmp_path, batch_model, monkeypatch):
    shas = [decide(repo, name) for name in ("billing", "mail", "search", "tax", "stock")]
    flags = ("--with", batch_model, "--batch=2", "--timeout=30")
    estimate = repo.run("cl-backfill", *flags, "--dry-run", "--estimate").of("notice")[0]["detail"]
    assert not (tmp_path / "calls").exists()
    monkeypatch.setenv("AWAITED_CALLS", "3")
    assert sorted(commits_of(repo.run("cl-backfill", *flags))) == sorted(shas)
    tokens = sum(call["size"] for call in read_calls(tmp_path)) // CHARACTERS_PER_TOKEN
    assert f"3 calls with about {tokens:,} tokens" in estimate


def test_a_command_that_answers_for_one_commit_of_a_batch_is_asked_for_the_rest(repo, model):
    shas = [decide(repo, name) for name in ("billing", "mail", "search")]
    assert sorted(commits_of(repo.run("cl-backfill", "--with", model))) == sorted(shas)


def test_a_failed_batch_costs_only_the_commit_that_fails(repo, tmp_path, model):
    decide(repo, "billing")
    mail = decide(repo, "mail")
    (tmp_path / "fail-billing").touch()
    result = repo.run("cl-backfill", "--with", model)
    assert (result.status, result.gaps, commits_of(result)) == (3, ["model-failed"], [mail])


def test_a_pull_requests_description_is_a_source(repo, monkeypatch):
    sha = repo.commit("Throttle", "mail.py")
    repo.git("remote", "add", "origin", "https://forge.test/acme/shop")
    assert commits_of(repo.run("cl-backfill")) == []
    body = f"{SAID.format('mail')}\n\n<private>\n{SAID.format('payroll')}\n</private>"
    with StandIn() as forge:
        monkeypatch.setenv("GITHUB_API_URL", forge.url)
        forge.linked[sha] = [7]
        forge.pulls[7] = {"number": 7, "merged": True, "head": {"sha": sha}}
        forge.pulls[7] |= {"title": "Throttle", "body": body}
        assert "payroll" not in repo.run("cl-backfill", "--with-prs", "--prompt-only").stdout
        assert commits_of(repo.run("cl-backfill", "--with-prs")) == [sha]
