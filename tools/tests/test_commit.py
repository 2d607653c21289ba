"""`commitlore commit`: committing with the staged records, and distilling for HEAD by hand."""

import pytest

from testing.hosts import Agent

RULE = "Uploads must never exceed 5 MB, because the gateway rejects larger bodies."
UPLOADS = "MAX_UPLOAD_MB = 5  # uploads pass through the gateway\n"


@pytest.fixture
def observed(repo):
    repo.commit("Begin", "uploads.py")
    assert repo.run("commitlore", "start").status == 0
    agent = Agent(repo)
    agent.send("UserPromptSubmit", prompt=RULE)
    repo.write("uploads.py", UPLOADS)
    agent.call("Write", event="PostToolUse", file_path=str(repo.path / "uploads.py"))
    return repo


def distil(repo, *flags):
    return repo.run("commitlore", "commit", "--json", *flags)


def reasons(result):
    return [notice["reason"] for notice in result.of("notice")]


def test_talk_waits_for_its_commit_and_then_is_suggested_once(observed):
    assert reasons(distil(observed)) == ["no-decision"]
    head = observed.commit("Cap uploads")
    [draft] = distil(observed, "--dry-run").of("draft")
    assert observed.run("commitlore", "pending", "--json").of("capture") == []
    [capture] = distil(observed).of("capture")
    assert (capture["phase"], capture["commit"]) == ("suggested", head)
    assert capture["drafts"][0]["trailers"] == draft["trailers"]
    assert distil(observed).of("capture") == [capture]


def test_with_consent_what_the_hook_suggested_becomes_a_note(observed):
    observed.run("commitlore", "hooks", "install")
    head = observed.commit("Cap uploads")
    observed.run("commitlore", "auto", "on", "--local")
    assert [each["phase"] for each in distil(observed).of("capture")] == ["consumed"]
    note = observed.git("notes", "--ref=commitlore", "show", head)
    assert "5 MB" in note
    assert "Provenance: drafted" in note
    assert reasons(distil(observed)) == ["already-recorded"]


def test_it_says_why_there_is_nothing_to_do(repo):
    assert distil(repo).status == 2
    repo.commit("Begin", "README")
    assert reasons(distil(repo)) == ["not-observing"]
    repo.run("commitlore", "auto", "--mode", "off")
    assert distil(repo).status == 2


@pytest.mark.parametrize("has_hooks", [True, False])
def test_with_a_message_it_commits_with_the_staged_record(repo, has_hooks):
    if has_hooks:
        assert repo.run("commitlore", "hooks", "install").status == 0
    repo.write("uploads.py", UPLOADS)
    repo.git("add", "uploads.py")
    assert repo.run("commitlore", "record", "--limit", RULE).status == 0
    assert len(distil(repo, "-m", "#12 Cap uploads", "-m", "At last.").of("record")) == 1
    message = repo.git("log", "-1", "--format=%B")
    assert message.startswith("#12 Cap uploads\n\nAt last.\n\n") and message.count("Limit") == 1
    assert repo.run("commitlore", "pending", "--json").of("capture") == []
    assert distil(repo, "-m", "Nothing is staged").status == 2
