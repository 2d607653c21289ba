"""A repository with our hooks, in which tests rewrite history and read what the hooks said."""

import os
import shlex

from testing.repo import Repo

STRANGER = "Eve <eve@example.net>"


def decision(name, says=None):
    return (
        f"Limit: {says or f'{name} stays small'}\nRecord-Id: r-{name * 6}\nProvenance: authored\n"
    )


class Hooked(Repo):
    @classmethod
    def start(cls, path):
        repo = cls.init(path)
        repo.commit("Start", "base")
        repo.git("config", "commitlore.trustedAuthor", "ada@example.com")
        assert repo.run("commitlore", "hooks", "install").status == 0
        return repo

    def quietly(self, message, *touched, **options):
        """Commit without the hooks, which is quicker."""
        self.git("config", "core.hooksPath", os.devnull)
        sha = self.commit(message, *touched, **options)
        self.git("config", "--unset", "core.hooksPath")
        return sha

    def in_message(self, name, subject=None, **options):
        """Commit the file `name`, with the record `r-` and six times `name`."""
        return self.quietly(f"{subject or f'Add {name}'}\n\n{decision(name)}", name, **options)

    def in_note(self, name, subject=None, writer=None):
        sha = self.quietly(subject or f"Add {name}", name)
        who = "GIT_AUTHOR_NAME=Eve GIT_AUTHOR_EMAIL=eve@example.net" if writer else ""
        self.do(f"{who} git notes --ref=commitlore add -m {shlex.quote(decision(name))}")
        return sha

    def do(self, script, todo=None, status=0):
        """Run it, with `todo` as a sed script for the rebase's list. Returns what we said."""
        editor = "true" if todo is None else f"sed -i.old -e {shlex.quote(todo)}"
        result = self.sh(script, env=os.environ | {"GIT_SEQUENCE_EDITOR": editor})
        assert result.status == status, result.stderr
        assert "was skipped" not in result.stderr, result.stderr
        assert "did not follow" not in result.stderr, result.stderr
        assert "not looked for" not in result.stderr, result.stderr
        lines = result.stderr.replace("\r", "\n").replace("\x1b[K", "").split("\n")
        return "\n".join(line for line in lines if "lorepipe:" in line or line.startswith("  to "))

    def records(self):
        return {record["ref"]: record for record in self.run("cl-context").of("record")}

    def served(self):
        """Each record's paths and trust, by the letter of its id."""
        records = self.records().items()
        return {ref[2]: (" ".join(record["paths"]), record["trust"]) for ref, record in records}

    def restore(self, report):
        for line in report.split("\n"):
            if "to restore it: " in line:
                self.do(line.partition(": ")[2])
