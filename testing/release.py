"""Uses an installed release in a new folder, and leaves there what an upgrade must keep working.

`nox -s release` runs this, upgrades the same environment, and runs tests/test_release.py.
"""

import json
import os
import sys
from pathlib import Path

from testing import surface
from testing.hosts import Agent
from testing.repo import Repo
from testing.writers import RULE, draft

RULING = "Ruled-out: Redis for sessions | nobody is on call for it"
HOSTS = ("claude-code", "codex", "gemini", "cursor")


def list_offers(schemas):
    offers = {*surface.list_commands(), *surface.list_wire_names(), *surface.list_mcp()}
    for path in schemas.glob("*.schema.json"):
        offers.update(surface.list_schema(path.name, json.loads(path.read_bytes())))
    return offers


def use(repo):
    """Leaves hooks, host settings, notes, a journal, a spool, a staged capture and caches."""

    def do(*words, **options):
        result = repo.run("commitlore", *words, **options)
        assert result.status == 0, result.stderr

    repo.git("config", "user.name", "Ada")
    repo.git("config", "user.email", "ada@example.com")
    repo.commit("Start", "mail.py")
    do("init", "--yes", "--agents-md", *(f"--host={host}" for host in HOSTS))
    repo.record("r-ruling", "session.py", says=RULING)
    repo.commit("Add tax", "tax.py")
    repo.note("Limit: rates are whole percents\nRecord-Id: r-noted1\n")
    do("checkpoint", "--goal", "Ship sessions", "--decision", "Use cookies", "--next", "Sign them")
    do("trace", "--claim", "Cookies fit", "--run", "--", "true")
    repo.commit("Keep the journal")
    do("search", "sessions")
    do("start")
    Agent(repo).send("UserPromptSubmit", prompt=RULE.format("tax"))
    repo.write("../talk.txt", f"User: {RULE.format('mail')}\n")
    repo.write("mail.py", "RATE = 5\n")
    repo.git("add", "mail.py")
    do("capture", "--transcript", "../talk.txt", stdin=draft("mail"))


def main(folder):
    os.environ.update(HOME=str(folder), GIT_CONFIG_NOSYSTEM="1")
    offers = sorted(list_offers(folder / "source/schemas"))
    (folder / "offers.json").write_text(json.dumps(offers))
    use(Repo.init(folder / "repo"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
