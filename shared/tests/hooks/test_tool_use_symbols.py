"""The records of the function at hand come first: in hooks, in cl-inject and over MCP."""

import re

import pytest

from testing.hosts import Agent
from testing.mcp_client import connect

NAMES = ("alpha", "beta", "gamma")
NEWEST_FIRST = ["r-whole1", "r-gamma1", "r-beta01", "r-alpha1"]


def module(edited=NAMES, head="import os"):
    bodies = (f"def {n}():\n    {n}_step({int(n in edited)})\n    return None\n" for n in NAMES)
    return "\n".join([f"{head}\n", *bodies])


@pytest.fixture
def repo(repo):
    repo.commit("Start", files={"a.py": module((), "import re")})
    for count, name in enumerate(reversed(NEWEST_FIRST), 1):
        text = module(NAMES[:count], "import os" if name == "r-whole1" else "import re")
        says, date = f"Warn: mind {name[2:]}", f"2024-01-0{count}T00:00:00Z"
        repo.record(name, says=says, files={"a.py": text}, date=date)
    return repo


def ids_in(text):
    return re.findall(r"^\[[^]]+\] (\S+)", text, re.MULTILINE)


def test_a_read_of_a_range(repo):
    assert ids_in(Agent(repo, session_id="whole").reads("a.py")) == NEWEST_FIRST
    told = ids_in(Agent(repo).reads("a.py", offset=3, limit=2))
    assert told == ["r-alpha1", "r-whole1", "r-gamma1", "r-beta01"]
    told = ids_in(Agent(repo, session_id="rest").reads("a.py", offset=7))
    assert told[:2] == ["r-gamma1", "r-beta01"]
    told = ids_in(Agent(repo, "codex", session_id="sed").hears("Bash", command="sed -n 7,9p a.py"))
    assert told[0] == "r-beta01"


def test_an_edit_wins_a_tight_budget_by_the_lines_on_disk(repo):
    repo.write("a.py", ("# Uncommitted.\n\n" * 4 + module()).replace("\n", "\r\n"))
    agent = Agent(repo, "claude-code", "--budget", "36")
    old = "    alpha_step(1)\n    return None\n\ndef beta():"
    new = old.replace("(1)", "(1)\n    more()")
    told = agent.hears("Edit", file_path="a.py", old_string=old, new_string=new)
    assert ids_in(told) == ["r-alpha1"]


def test_a_write_touches_only_what_it_changes(repo):
    told = Agent(repo).hears("Write", file_path="a.py", content=module(["beta"]))
    assert ids_in(told) == ["r-gamma1", "r-alpha1", "r-whole1", "r-beta01"]


def test_a_host_that_listens_after_the_edit(repo):
    repo.write("a.py", module(["alpha", "gamma"]))
    edit = {"old_string": "beta_step(1)", "new_string": "beta_step(0)"}
    assert ids_in(Agent(repo, "gemini").hears("replace", file_path="a.py", **edit))[0] == "r-beta01"
    agent = Agent(repo, "gemini", session_id="two")
    told = agent.hears("write_file", file_path="a.py", content=module(["alpha", "gamma"]))
    assert ids_in(told)[0] == "r-beta01"


def test_an_edit_that_finds_nothing_gets_the_usual_order(repo):
    told = Agent(repo).hears("Edit", file_path="a.py", old_string="absent", new_string="b")
    assert ids_in(told) == NEWEST_FIRST


def test_cl_inject(repo):
    for target in ("a.py#beta", "a.py:8"):
        assert ids_in(repo.run("cl-inject", "--text", target).stdout) == ["r-beta01", "r-whole1"]
    piped = repo.sh("git log | cl-parse | cl-inject --text 'a.py#beta'")
    assert ids_in(piped.stdout) == ["r-beta01", "r-whole1"]
    [notice] = repo.run("cl-inject", "a.py#betta").of("notice")
    assert "beta" in notice["detail"].partition("did you mean")[2]


def test_mcp(repo):
    repo.record("r-sharp1", "a.py#old")
    repo.git("rm", "a.py#old")
    with connect(cwd=repo.path) as server:
        own, whole = server.context("a.py#beta")["records"]
        assert (own["recordId"], own["symbols"]) == ("r-beta01", ["a.py#beta"])
        assert whole["recordId"] == "r-whole1"
        answer = server.call("before_change", path=f"{repo.path}/a.py:4")
        assert [r["recordId"] for r in answer["active_decisions"]] == ["r-alpha1", "r-whole1"]
        assert server.context("a.py#betta")["notices"][0]["reason"] == "unknown-symbol"
        assert server.refs("a.py#old") == ["r-sharp1"]
        assert "outside" in server.error("query", kind="context", path="../b.py#beta")
        assert "NUL" in server.error("query", kind="context", path="a\0.py#beta")


def test_the_records_of_a_split_module_go_with_their_functions(repo):
    repo.git("rm", "a.py")
    padding = "".join(f"LIMIT_{number} = {number}\n" for number in range(40))
    parts = {f"{n}.py": f"{padding}def {n}():\n    {n}_step(1)\n    return None\n" for n in NAMES}
    repo.commit("Split", files=parts)
    edit = {"old_string": "beta_step(1)", "new_string": "beta_step(2)"}
    assert ids_in(Agent(repo).hears("Edit", file_path="beta.py", **edit)) == ["r-beta01"]
    assert ids_in(Agent(repo).reads("alpha.py")) == ["r-alpha1"]
    repo.git("mv", "gamma.py", "last.py")
    repo.commit("Rename")
    assert ids_in(Agent(repo).reads("last.py")) == ["r-gamma1"]
