"""What an agent hears before the work: at a prompt, a plan and an install, and when it is held."""

import pytest

from testing.hosts import Agent, denial

REDIS = "Ruled-out: Redis for session storage | nobody is on call for another service"
POLLING = "Ruled-out: polling the queue table for new jobs | it kept the database busy"
PLAN = "Keep sessions in Redis. Have each worker look at the queue every second."
IMPORT = {"file_path": "src/auth/store.py", "content": "import redis\n"}


@pytest.fixture
def repo(repo):
    repo.record("r-cookie1", "src/auth/session.py", says=REDIS)
    repo.record("r-queue01", "src/queue.py", says=POLLING)
    return repo


@pytest.fixture
def asking(repo):
    repo.git("config", "commitlore.review", "ask")
    return repo


@pytest.mark.parametrize("host", ["claude-code", "gemini", "opencode", "copilot"])
def test_a_prompt_that_revives_a_ruling_is_answered_once(repo, host):
    agent = Agent(repo, host)
    assert REDIS in agent.is_asked("Store the sessions in Redis.")
    assert not agent.is_asked("Yes, store the sessions in Redis.")


@pytest.mark.parametrize(
    "prompt",
    [
        "Fix the typo in the README.",
        "Do not use Redis for session storage.",
        "",
        "<system_instruction>Use Redis for session storage.</system_instruction>\nHello",
    ],
)
def test_with_nothing_to_say_a_prompt_gets_nothing(repo, prompt):
    assert Agent(repo).send("UserPromptSubmit", prompt=prompt) == {}


@pytest.mark.parametrize(
    "name",
    ["src/queue.py.", "@src/queue.py", "`src/queue.py:12`,", "(queue.py)", "{}/src/queue.py"],
)
def test_a_prompt_that_names_a_file_brings_its_records(repo, name):
    agent = Agent(repo)
    assert POLLING in agent.is_asked(f"Tidy {name.format(repo.path)}")
    assert not agent.reads("src/queue.py")


def test_a_name_that_two_files_have_brings_neither(repo):
    repo.commit("Another", "tools/queue.py")
    assert not Agent(repo).is_asked("Tidy queue.py")


@pytest.mark.parametrize(("host", "tool"), [("codex", "Bash"), ("qwen", "run_shell_command")])
def test_an_install_is_heard(repo, host, tool):
    agent = Agent(repo, host)
    assert not agent.hears(tool, command="pip install requests")
    assert REDIS in agent.hears(tool, command="cd src && uv add 'redis>=5'")


def test_a_plan_gets_its_matches_and_the_rulings_not_yet_seen(repo):
    text = Agent(repo).hears("ExitPlanMode", plan=PLAN)
    assert (text.count(REDIS), text.count(POLLING)) == (1, 1)
    reader = Agent(repo, session_id="two")
    reader.reads("src/queue.py")
    assert POLLING not in reader.hears("ExitPlanMode", plan=PLAN)
    repo.git("config", "commitlore.review", "off")
    text = Agent(repo, session_id="three").hears("ExitPlanMode", plan=PLAN)
    assert (REDIS in text, POLLING in text) == (True, False)


def test_gemini_names_its_plans_file(repo, tmp_path):
    (tmp_path / "one/plans").mkdir(parents=True)
    (tmp_path / "one/plans/p.md").write_text(PLAN)
    agent = Agent(repo, "gemini", transcript_path=str(tmp_path / "chats/session.jsonl"))
    assert REDIS in agent.hears("exit_plan_mode", plan_filename="p.md")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("ExitPlanMode", {"plan": PLAN}),
        ("Write", IMPORT),
        ("Bash", {"command": "pip install redis"}),
        ("Bash", {"command": "git commit -am Work"}),
    ],
)
def test_ask_holds_once_even_across_a_compaction(asking, tool, arguments):
    asking.write("src/auth/session.py", "import redis\n")
    agent = Agent(asking)
    reason = denial(agent.call(tool, **arguments))
    assert REDIS in reason
    assert "tell the person" in reason
    assert not denial(agent.call(tool, **arguments))
    agent.send("PreCompact")
    assert not denial(agent.call(tool, **arguments))


def test_ask_holds_a_commit_for_a_ruling_that_no_words_match(asking):
    asking.write("src/queue.py", "while True:\n    sleep(1)\n    look()\n")
    agent = Agent(asking, "gemini")
    reply = agent.call("run_shell_command", event="BeforeTool", command="git add -A; git commit")
    assert POLLING in denial(reply)


def test_nothing_is_held_where_the_hold_could_not_be_remembered(asking):
    assert not denial(Agent(asking, session_id=None).call("Write", **IMPORT))
    asking.write(".git/lorepipe/sent", "")
    assert not denial(Agent(asking).call("Write", **IMPORT))


def test_tell_holds_nothing(repo):
    repo.write("src/auth/session.py", "import redis\n")
    assert not Agent(repo).hears("Bash", command="git commit -am Work")


def test_a_shortlist_from_a_long_rulebook_is_not_filled_with_distant_rulings(repo):
    repo.record("r-others1", "b.py", says="\n".join(f"Ruled-out: tool{n} | old" for n in range(20)))
    text = Agent(repo).hears("ExitPlanMode", plan="Poll the queue table every second.")
    assert (POLLING in text, "r-others1" in text) == (True, False)


def test_a_records_rulings_share_one_label(repo):
    repo.record("r-others1", "b.py", says="Ruled-out: cron | it drifts\nRuled-out: at | it is gone")
    text = Agent(repo).hears("ExitPlanMode", plan=PLAN)
    assert (text.count("r-others1"), text.count("Ruled-out:")) == (1, 4)


def test_a_mistyped_setting_is_named_once(repo):
    repo.git("config", "commitlore.review", "aks")
    agent = Agent(repo)
    assert "commitlore.review" in agent.send("UserPromptSubmit", prompt="Hello")["systemMessage"]
    assert not agent.is_asked("Hello")
