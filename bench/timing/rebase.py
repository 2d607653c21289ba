"""What our hooks add to a rebase of commits that carry no record."""

import shlex

COMMITS = 100


def time_rebase(workload):
    """Seconds more than the same rebase takes without them."""
    # The rebase's own time grows with the work tree, and would drown the difference in noise.
    folder = workload.path.with_name("rebase")
    quoted = shlex.quote(str(folder))
    git = f"git -C {quoted}"
    if not folder.exists():
        workload.time(f"git init --quiet --initial-branch=main {quoted}")
        workload.time(f"{git} fast-import --quiet", stdin=_history())
    seconds = {}
    for action in ("install", "uninstall"):
        workload.time(f"commitlore hooks {action} -C {quoted}")
        workload.time(f"{git} checkout --quiet --force --detach topic")
        seconds[action] = workload.time(f"{git} rebase --quiet main")
    return seconds["install"] - seconds["uninstall"]


def _history():
    def commit(branch, name, parent=""):
        message = f"feat: add {name}"
        return (
            f"commit refs/heads/{branch}\ncommitter B <b@example.com> 1767225600 +0000\n"
            f"data {len(message)}\n{message}\n{parent}M 100644 inline {name}\ndata 2\nx\n\n"
        )

    parents = ["from refs/heads/main\n", *[""] * (COMMITS - 1)]
    topic = [commit("topic", f"file{number}", parent) for number, parent in enumerate(parents)]
    return "".join([commit("main", "base"), *topic, commit("main", "upstream")]).encode()
