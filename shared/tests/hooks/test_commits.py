"""What follows an agent's commit: the invitation, and the work of git hooks that did not run."""

import itertools

import pytest

from lorepipe.transcripts.recent import recent_transcripts
from testing.hosts import Agent, denial

INVITED = "commitlore_record"
TOKEN = "ghp_" + "q7Rk2" * 7 + "Z"
_numbers = itertools.count()


@pytest.fixture
def repo(repo):
    repo.commit("Start", "a.py", "b.py")
    return repo


def work(agent, command="git commit -qam Work"):
    agent.writes("a.py", f"x = {next(_numbers)}\n")
    return agent.runs(command)


@pytest.mark.parametrize("host", ["claude-code", "cursor", "opencode", "copilot", "qwen"])
def test_a_commit_of_its_own_edits_is_invited_once(repo, host):
    agent = Agent(repo, host)
    text = work(agent)
    assert repo.head[:12] in text
    assert INVITED in text
    assert len(text) <= 4 * 150
    assert not agent.runs("git commit -qam Again")
    assert not work(agent, "git commit -qa --amend --no-edit")


def test_no_words_are_stored_but_the_transcripts_path_is(repo, tmp_path):
    (transcript := tmp_path / "t.jsonl").touch()
    agent = Agent(repo, transcript_path=str(transcript))
    agent.is_asked("Xylophones must stay small")
    assert "transcript" not in work(agent)
    stored = [path for path in (repo.path / ".git/lorepipe").rglob("*") if path.is_file()]
    assert not any(b"ylophone" in path.read_bytes() for path in stored)
    assert recent_transcripts(str(repo.path / ".git")) == [str(transcript)]


def test_what_is_not_invited(repo):
    agent = Agent(repo)
    assert not work(agent, "git commit -qam Work -m 'Limit: ten at most'")
    assert not work(agent, "git commit --no-such-option")
    repo.write("b.py", "the person's own\n")
    assert not agent.runs("git commit -qm Theirs b.py")
    repo.write(".commitlore-policy.json", '{"mode": "off"}')
    assert not work(agent)


def test_one_command_may_edit_and_commit_elsewhere(repo, tmp_path):
    agent = Agent(repo, cwd=str(tmp_path))
    assert INVITED in agent.runs(
        "echo x >> repo/a.py && git -C repo commit -qam Work", cwd=tmp_path
    )


def test_after_three_are_passed_it_is_left_alone_until_the_next_prompt(repo):
    agent = Agent(repo)
    assert work(agent)
    repo.note("Limit: ten at most")
    assert [bool(work(agent)) for _ in range(5)] == [True, True, True, False, False]
    agent.is_asked("Go on")
    assert work(agent)


@pytest.mark.parametrize(("mode", "is_told"), [("tell", True), ("off", False)])
def test_unseen_rulings_come_with_the_invitation(repo, mode, is_told):
    repo.record("r-seen001", "a.py", says="Ruled-out: a cache of answers | it went stale")
    repo.record("r-unseen1", "b.py", says="Ruled-out: polling for answers | it is slow")
    repo.git("config", "commitlore.review", mode)
    text = work(Agent(repo))
    assert (INVITED in text, "r-unseen1" in text, "r-seen001" in text) == (True, is_told, False)


@pytest.fixture
def gemini(repo):
    repo.run("commitlore", "init", "--yes", "--no-hosts")
    repo.write("message", "Work\n\nBlast: galactic\n")
    return Agent(repo, "gemini")


@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        ("git commit -qam Work -m 'Blast: galactic'", True),
        ("git add . && git commit --message=Work --trailer Blast=galactic", True),
        (f'git commit -m "$(cat <<\'EOF\'\nUse "{TOKEN}" for `ci`\nEOF\n)"', True),
        ("git commit -F - <<EOF\nWork\n\nBlast: galactic\nEOF", True),
        ("git commit -F message", True),
        ("echo Work > message; git commit -F message", False),
        ('git commit -m Work -m "Blast: $RADIUS"', False),
        ("git commit -m Work -m 'Limit: ten at most'", False),
    ],
)
def test_where_git_hooks_are_off_a_visible_message_is_checked(gemini, command, is_refused):
    reason = denial(gemini.call("run_shell_command", event="BeforeTool", command=command))
    assert bool(reason) == is_refused
    assert TOKEN not in reason


def test_where_git_hooks_are_off_a_hidden_fault_is_reported_afterwards(gemini):
    text = work(gemini, 'git -c core.hooksPath=/dev/null commit -qam "$(tail -n 9 message)"')
    assert "galactic" in text


def test_where_git_hooks_are_off_a_scripts_commit_is_checked_and_warnings_arrive(gemini):
    git = "git -c core.hooksPath=/dev/null commit -q --allow-empty"
    gemini.repo.write("release.sh", f"{git} -m 'Release {TOKEN}'")
    assert "holds a secret" in gemini.runs("sh release.sh")
    assert not gemini.runs("git status")
    assert "b.py" in gemini.runs(f"{git} -m Think --trailer 'Limit: ten' --trailer X-Scope=bb.py")
