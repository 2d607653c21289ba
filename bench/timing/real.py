"""A real history for the speed table, and the rows that only such a history can fill."""

import shutil
import subprocess
from itertools import pairwise

RECORD_EVERY = 10
SYMBOL_FILE, SYMBOL = "builtin/commit.c", "prepare_to_commit"


def annotate_clone(source, path):
    """Clone a repository, and note a record on one commit in ten, as the generated history has."""

    def git(*arguments, stdin=None):
        return subprocess.check_output(["git", "-C", path, *arguments], input=stdin)

    subprocess.run(["git", "clone", "--quiet", "--shared", source, path], check=True)
    git("remote", "remove", "origin")
    commits = git("log", "--no-merges", "--format=%H %s").splitlines()[::RECORD_EVERY]
    script = [
        b"commit refs/notes/commitlore\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n"
    ]
    for number, (commit, earlier) in enumerate(pairwise(commits)):
        note = b"Limit: %s\nRuled-out: %s | it was slower\n" % (commit[41:], earlier[41:])
        note += b"Record-Id: r-real%06d\n" % number
        script.append(b"N inline %s\ndata %d\n%s\n" % (commit[:40], len(note), note))
    git("fast-import", "--quiet", stdin=b"".join(script))
    return path


def forget_mining(workload):
    shutil.rmtree(workload.path / ".git" / "lorepipe" / "mined", ignore_errors=True)


def forget_symbols(workload):
    for cache in (workload.path / ".git" / "lorepipe").glob("symbols-*"):
        cache.unlink()
