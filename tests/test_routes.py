"""Every route gives one answer about one hard history. A new route joins `ROUTES`."""

import json
import re

import pytest

from testing.hosts import Agent
from testing.mcp_client import connect
from testing.team import Team, append

RULINGS = {
    "r-split1": "Redis",
    "r-moved1": "Celery",
    "r-folder": "Kafka",
    "r-kept01": "MongoDB",
    "r-added1": "GraphQL",
    "r-erased": "Memcached",
    "r-undone": "RabbitMQ",
}
IN_FORCE = {
    "split/orders.py": {"r-split1"},
    "moved/prices.py": {"r-moved1"},
    "renamed/events.py": {"r-folder"},
    "noted/users.py": {"r-kept01", "r-added1"},
    "undone/jobs.py": set(),
}
PROPOSAL = " ".join(f"Use {package} for storage." for package in RULINGS.values())


def ruling(ref):
    return f"Ruled-out: {RULINGS[ref]} for storage | nobody is on call for it\nRecord-Id: {ref}\n"


def function(name):
    steps = "".join(f"    {name}_{n} = load('{name}', {n}) * rate_{n}\n" for n in range(12))
    return f"def {name}():\n{steps}    return {name}_0\n\n\n"


def split_a_file(repo):
    parts = {"split/carts.py": function("carts"), "split/orders.py": function("orders")}
    repo.commit(f"Add a shop\n\n{ruling('r-split1')}", files={"shop.py": "".join(parts.values())})
    repo.git("rm", "shop.py")
    repo.commit("Split the shop", files=parts)


def move_a_function(repo):
    rest = function("invoice") + function("refund") + function("receipt")
    repo.commit("Add billing", files={"billing.py": rest, "moved/prices.py": function("discount")})
    repo.commit(f"Price\n\n{ruling('r-moved1')}", files={"billing.py": rest + function("price")})
    moved = {"billing.py": rest, "moved/prices.py": function("discount") + function("price")}
    repo.commit("Move price", files=moved)


def rename_a_folder(repo):
    repo.commit(f"Emit\n\n{ruling('r-folder')}", files={"bus/events.py": function("emit")})
    repo.move("bus", "renamed")


def revert_a_commit(repo):
    repo.commit("Add jobs", files={"undone/jobs.py": function("enqueue")})
    repo.commit(f"Retry jobs\n\n{ruling('r-undone')}", "undone/jobs.py")
    repo.git("revert", "--no-edit", "HEAD")


def edit_a_note_in_two_clones(team, repo):
    noted = repo.commit("Add users", files={"noted/users.py": function("login")})
    repo.note(f"{ruling('r-kept01')}\n{ruling('r-erased')}")
    repo.git("push", "origin", "main", "refs/notes/commitlore")
    other = team.member("other")
    other.git("fetch", "origin", "refs/notes/commitlore:refs/notes/commitlore")
    other.note(ruling("r-kept01"), noted)
    other.git("push", "origin", "refs/notes/commitlore")
    append(repo, ruling("r-added1"), noted)
    repo.git("fetch", "origin")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("routes"))
    repo = team.member("ada")
    for step in (split_a_file, move_a_function, rename_a_folder, revert_a_commit):
        step(repo)
    edit_a_note_in_two_clones(team, repo)
    return repo


@pytest.fixture(scope="module")
def server(repo):
    with connect(cwd=repo.path) as server:
        yield server


def named(text):
    """The records that a text names, less those that it labels as reverted."""
    lines = (line for line in text.splitlines() if "reverted" not in line)
    return set(re.findall("|".join(RULINGS), " ".join(lines)))


def in_force(result):
    active = (line for line in result.of("record") if line["lifecycle"] == "active")
    return {line["ref"] for line in active if "reverted" not in line["flags"]}


def matched(result):
    return {line["record_id"] for line in result.of("match")}


def on_a_branch(ask):
    """Asks about a new branch, in a work tree of its own, that changes nothing but the path."""

    def route(repo, path):
        tree = type(repo)(repo.path.with_name(f"{ask.__name__}-{path.partition('/')[0]}"))
        repo.git("worktree", "add", str(tree.path))
        tree.commit("Touch it", path)
        return ask(tree)

    return route


def report(tree):
    return in_force(tree.run("cl-report", "--json", "--range", "main..HEAD"))


def handoff(tree):
    tree.run("commitlore", "checkpoint", "--goal", "Ship", "--decision", "Now")
    return named(tree.run("commitlore", "handoff").stdout)


def why(repo, path):
    reasons = repo.run("cl-why", f"{path}:1-999", "--limit=20").of("reason")
    return {reason["record_id"] for reason in reasons} - {None}


def edit_hook(repo, path):
    edit = {"file_path": path, "old_string": "\n\n\n", "new_string": "\nLIMIT = 5\n"}
    return named(Agent(repo, session_id=f"edit {path}").hears("Edit", **edit))


ROUTES = {
    "context": lambda repo, path: in_force(repo.run("cl-context", path)),
    "context with no index": lambda repo, path: in_force(
        repo.run("cl-context", "--no-index", path)
    ),
    "inject": lambda repo, path: named(repo.run("cl-inject", "--text", path).stdout),
    "inject from a pipe": lambda repo, path: named(
        repo.sh(f"cl-context {path} | cl-inject --text").stdout
    ),
    "read hook": lambda repo, path: named(Agent(repo, session_id=path).reads(path)),
    "edit hook": edit_hook,
    "guard": lambda repo, path: matched(
        repo.run("cl-guard", "--path", path, "--proposal", PROPOSAL)
    ),
    "search": lambda repo, path: in_force(
        repo.run("cl-search", "--no-semantic", "--path", path, "storage")
    ),
    "log": lambda repo, path: in_force(repo.run("cl-log", "--", path)),
    "why": why,
    "report": on_a_branch(report),
    "handoff": on_a_branch(handoff),
}
MCP_CALLS = {
    "query": ({"kind": "context"}, "records"),
    "search": ({"query": "storage"}, "records"),
    "guard": ({"proposal": PROPOSAL}, "matched"),
    "before_change": ({"proposal": PROPOSAL}, "possible_revival_matches"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_gives_what_is_in_force(repo, route):
    assert {path: ROUTES[route](repo, path) for path in IN_FORCE} == IN_FORCE


@pytest.mark.parametrize("tool", MCP_CALLS)
def test_an_mcp_tool_gives_what_is_in_force(server, tool):
    arguments, field = MCP_CALLS[tool]
    answers = {path: server.call(tool, path=path, **arguments)[field] for path in IN_FORCE}
    texts = {path: "\n".join(map(json.dumps, answer)) for path, answer in answers.items()}
    assert {path: named(text) for path, text in texts.items()} == IN_FORCE


def test_a_mined_record_takes_the_same_routes(repo, tmp_path):
    clone = repo.clone(tmp_path / "mined")
    clone.git("config", "commitlore.mine", "true")
    [ref] = clone.run("cl-mine", "--origin", "revert").refs
    path = "undone/jobs.py"
    with connect(cwd=clone.path) as server:
        answers = {
            "context": clone.run("cl-context", path).stdout,
            "inject": clone.run("cl-inject", path).stdout,
            "read hook": Agent(clone).reads(path),
            "search": clone.run("cl-search", "--no-semantic", "--path", path, "jobs").stdout,
            "log": clone.run("cl-log", "--", path).stdout,
            "guard": clone.run("cl-guard", "--path", path, "--proposal", "Retry jobs").stdout,
            "report": clone.run("cl-report", "--format", "html").stdout,
            "MCP": server.text("query", kind="context", path=path),
        }
    assert [route for route, answer in answers.items() if ref not in answer] == []
