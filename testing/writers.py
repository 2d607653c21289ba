"""Each thing that writes: a repository with something to lose, a command, and what is stored.

A writer's `facts` are a set, so that "nothing is lost" and "the work is done" are comparisons.
"""

import json
import os
from pathlib import Path

from testing.faults import forked
from testing.repo import Repo
from testing.team import NOTES, record

RULE = "The {} service must never get more than 5 requests per second, because it bans clients."


class Writer:
    command = ()

    def arrange(self, repo):
        repo.record("r-first1", "a.py")
        repo.note(record("noted"))

    def stdin(self, repo):
        return ""

    def facts(self, repo):
        records = do(repo, "context", "--json").of("record")
        return {(line["ref"], *line["paths"], *line["flags"]) for line in records}


class Index(Writer):
    command = ("index",)

    def arrange(self, repo):
        super().arrange(repo)
        do(repo, "index")
        repo.grow(300, record_every=3)
        repo.note(record("later"))


class Rebuild(Index):
    command = ("index", "--rebuild")


class Capture(Writer):
    command = ("capture", "--transcript", "../talk.txt")

    def arrange(self, repo):
        super().arrange(repo)
        repo.write("../talk.txt", "".join(f"User: {RULE.format(n)}\n" for n in ("mail", "tax")))
        repo.write("a.py", "RATE = 5\n")
        repo.git("add", "a.py")
        do(repo, *Capture.command, stdin=draft("mail"))

    def stdin(self, repo):
        return draft("tax")

    def facts(self, repo):
        held = do(repo, "pending", "--json").of("capture")
        return said([each["drafts"] for each in held if each["phase"] in ("staged", "suggested")])


class Acceptance(Capture):
    """A suggestion becomes a note, and must be one or the other at every moment."""

    command = ("pending", "accept", "r-mail00")

    def arrange(self, repo):
        super().arrange(repo)
        repo.git("commit", "--message", "Throttle")

    def facts(self, repo):
        noted = said(repo.git("notes", "--ref=commitlore", "show", check=False))
        return super().facts(repo) | noted | {f"{name} is noted" for name in noted}


class Observation(Writer):
    command = ("hook", "claude-code")

    def arrange(self, repo):
        super().arrange(repo)
        do(repo, "start")
        do(repo, *self.command, stdin=self.stdin(repo, "mail"))

    def stdin(self, repo, name="tax"):
        event = {"hook_event_name": "UserPromptSubmit", "prompt": RULE.format(name)}
        return json.dumps({"session_id": "one", "cwd": str(repo.path)} | event)

    def facts(self, repo):
        from lorepipe.capture.spool import Spool

        spool = Spool(str(repo.path / ".git"))
        return said([spool.read(name) for name in spool.names()])


class Journal(Writer):
    command = ("journal", "add", RULE.format("tax"))

    def arrange(self, repo):
        do(repo, "journal", "add", RULE.format("mail"))

    def facts(self, repo):
        return said(forked(repo.path, "journal", "list", "--json").of("entry"))


class Sync(Writer):
    command = ("sync",)

    def arrange(self, repo):
        super().arrange(repo)
        repo.git("clone", "--bare", "--template=", ".", "../remote.git")
        repo.git("remote", "add", "origin", "../remote.git")
        Repo(repo.path / "../remote.git").note(record("theirs"))

    def facts(self, repo):
        return {
            (place, line)
            for place in (".", "../remote.git")
            for line in repo.git("-C", place, "notes", f"--ref={NOTES}", "show").splitlines()
        }


class Squash(Writer):
    command = ("squash-preserve", "main..topic", "--target", "HEAD")

    def arrange(self, repo):
        super().arrange(repo)
        repo.git("switch", "--create", "topic")
        repo.record("r-topic1", "b.py")
        repo.record("r-topic2", "c.py")
        repo.git("switch", "main")
        repo.git("merge", "--squash", "topic")
        self.before_commit(repo)
        repo.git("commit", "--message", "Squash")

    def before_commit(self, repo):
        pass


class SquashHook(Squash):
    command = ("hook", "git", "post-commit")

    def before_commit(self, repo):
        do(repo, "hook", "git", "prepare-commit-msg", ".git/SQUASH_MSG", "squash")


class Backfill(Writer):
    command = ("backfill",)

    def arrange(self, repo):
        super().arrange(repo)
        repo.commit(f"Throttle mail\n\n{RULE.format('mail')}\n", "mail.py")
        repo.commit("Fix a typo", "README")

    def facts(self, repo):
        records = do(repo, "context", "--json").of("record")
        return {(line["trailers"][0]["value"], line["sha"]) for line in records}


class Init(Writer):
    command = ("init", "--host=claude-code", "--agents-md", "--yes")

    def arrange(self, repo):
        repo.commit("Start", files={"AGENTS.md": "Mine.\n", ".mcp.json": '{"mine": 1}\n'})
        repo.write(".git/hooks/commit-msg", "#!/bin/sh\necho theirs ran\nexit 1\n")
        (repo.path / ".git/hooks/commit-msg").chmod(0o755)
        repo.git("remote", "add", "origin", "../remote.git")

    def facts(self, repo):
        """The user's hook still runs, and these lines are in these files."""
        ran = repo.sh(".git/hooks/commit-msg AGENTS.md").stdout
        paths = [path for path in repo.path.rglob("*") if path.is_file()]
        names = [str(path.relative_to(repo.path)) for path in paths if path.suffix != ".partial"]
        ours = (".git/lorepipe/", ".git/objects/", ".git/index", ".git/hooks.")
        return {ran} | {
            (name, line)
            for name in names
            if not name.startswith(ours)
            for line in (repo.path / name).read_text().splitlines()
        }


class Removal(Init):
    command = ("init", "--remove", "--yes")

    def arrange(self, repo):
        super().arrange(repo)
        do(repo, *Init.command)


WRITERS = [
    *(Index, Rebuild, Capture, Acceptance, Observation, Journal),
    *(Sync, Squash, SquashHook, Backfill, Init, Removal),
]


def do(repo, *words, stdin=""):
    result = forked(repo.path, *words, stdin=stdin)
    assert result.status == 0, result.stderr
    return result


def draft(name):
    rule = RULE.format(name)
    trailers = {"Limit": rule, "Record-Id": f"r-{name:0<6}"}
    cited = {"key": "Limit", "source": "transcript", "quote": rule, "locator": "L1-L1"}
    pairs = [{"key": key, "value": value} for key, value in trailers.items()]
    return json.dumps({"records": [{"trailers": pairs, "evidence": [cited]}]})


def said(anything):
    text = " ".join(str(anything).split())
    return {name for name in ("mail", "tax") if RULE.format(name) in text}


def debris(folder):
    """Partial files and git's locks. Those in our own folders are swept by age."""
    return [
        Path(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name.endswith((".partial", ".lock")) and "/.git/lorepipe" not in parent
    ]
