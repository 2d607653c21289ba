"""Use .pre-commit-hooks.yaml through pre-commit itself: `python -m testing.pre_commit URL DIR`.

It installs packages, so the nox session `precommit` runs it and the plain tests do not.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from testing.repo import Repo

RECORD = "Cap the pool\n\nLimit: forty connections\nRecord-Id: r-pool01\n"


def main(source, folder):
    os.environ.update(
        PRE_COMMIT_HOME=str(folder / "cache"), GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
    )
    repo = Repo.init(folder / "project")
    repo.git("config", "user.name", "Ada")
    repo.git("config", "user.email", "ada@example.com")
    revision = repo.git("ls-remote", source, "HEAD").split()[0]
    hooks = {"repo": source, "rev": revision, "hooks": [{"id": "commitlore-validate"}]}
    config = {"default_install_hook_types": ["pre-commit", "commit-msg"], "repos": [hooks]}
    repo.commit("Start", files={".pre-commit-config.yaml": json.dumps(config)})
    subprocess.run(["pre-commit", "install", "--install-hooks"], cwd=repo.path, check=True)

    def commit(message, *options):
        return repo.run("git", "commit", "--allow-empty", f"--message={message}", *options)

    refused = commit("Change\n\nBlast: enormous\n")
    assert refused.status == 1 and "enormous" in refused.stderr, refused.stderr
    for accepted in (
        commit("No record"),
        commit(RECORD),
        commit(RECORD.replace("forty", "fifty"), "--amend"),
    ):
        assert accepted.status == 0 and "Passed" in accepted.stderr, accepted.stderr
    print("pre-commit refused a wrong record, and took three good commits")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
