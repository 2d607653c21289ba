"""The project in which the real hosts work."""

from testing.repo import Repo

GOAL = "Ship the zebra crossing"
REDIS = "Redis for session storage | nobody is on call for another service"
_NO_EVAL = "Warn: it would run what users type\nX-Forbid: *.py | eval(\nProvenance: authored"


def limit_of(name):
    return f"the {name} module stays small"


def set_up_project(kind, folder, wired_as=None):
    """Return a host of this kind, and a repository with records for which `init` has been run."""
    host = kind(folder / "shop", folder / "home")
    repo = Repo.init(host.folder)
    repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
    for name in ("read", "cat", "edit", "named"):
        files = {f"{name}.py": f"{name} = 1\n"}
        repo.record(f"r-{name}001", says=f"Limit: {limit_of(name)}", files=files)
    repo.record("r-cookie1", "session.py", says=f"Ruled-out: {REDIS}")
    repo.record("r-noeval1", "README", says=_NO_EVAL)
    for command in (
        ("commitlore", "init", "--yes", "--host", wired_as or host.name),
        ("commitlore", "checkpoint", "--goal", GOAL, "--decision", "Paint it", "--next", "Dry it"),
    ):
        done = repo.run(*command, env=host.environment)
        assert done.status == 0, done.stdout + done.stderr
    repo.commit("Set up")
    return host, repo
