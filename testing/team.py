"""A bare remote and clones of it, each with an author of its own."""

from testing.repo import Repo

NOTES = "refs/notes/commitlore"


def record(name):
    return (
        f"Limit: {name} is bounded\n  and folded\nProvenance: authored\nRecord-Id: r-{name:0<6}\n"
    )


class Team:
    def __init__(self, folder):
        self.folder = folder
        self.remote = Repo.init(folder / "remote.git", "--bare")
        seed = Repo.init(folder / "seed")
        self.first, self.second = seed.commit("First", "a.py"), seed.commit("Second", "b.py")
        seed.git("push", "--quiet", str(self.remote.path), "main")

    def member(self, name, *options, hooks=False):
        clone = self.remote.clone(self.folder / name, *options)
        clone.git("config", "user.name", name)
        clone.git("config", "user.email", f"{name}@example.com")
        refspec = f"+{NOTES}*:refs/notes/remotes/origin/commitlore*"
        clone.git("config", "--add", "remote.origin.fetch", refspec)
        if hooks:
            assert clone.run("commitlore", "hooks", "install").status == 0
        return clone

    def objects(self):
        """All that the remote stores, reachable or not."""
        return self.remote.git("cat-file", "--batch-all-objects", "--batch")


def note(repo, commit):
    return repo.git("notes", "--ref=commitlore", "show", commit, check=False)


def append(repo, text, commit):
    repo.git("notes", "--ref=commitlore", "append", "--file=-", commit, stdin=text)


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def sync(repo, *arguments):
    result = repo.run("cl-sync", *arguments)
    assert result.status == 0, result.stderr
    [line] = result.of("sync")
    return line
