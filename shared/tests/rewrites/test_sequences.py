"""Through any sequence of rewrites, a record is served for its own paths or reported."""

import random
import re
import string

import pytest

from testing.rewriting import STRANGER, Hooked

STEPS = 7
NO_HOOKS = "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=none"
ANEW = "git branch -f old && git switch -C topic main &&"


class Story:
    def __init__(self, repo, seed):
        self.repo, self.random = repo, random.Random(seed)
        self.names = iter(string.ascii_lowercase)
        self.trust = {}
        self.steps = []
        repo.git("switch", "--quiet", "--create", "topic")

    def add(self):
        name, stranger = next(self.names), self.random.choice([None, None, STRANGER])
        if self.random.random() < 0.5:
            self.repo.in_message(name, author=stranger)
        else:
            self.repo.in_note(name, writer=stranger)
        self.trust[name] = "claim" if stranger else "directive"

    def prepare(self):
        while int(self.repo.git("rev-list", "--count", "main..")) < 3:
            self.add()
        step = len(self.steps)
        self.repo.git("switch", "--quiet", "main")
        self.repo.quietly("Move on", f"upstream{step}")
        self.repo.git("switch", "--quiet", "topic")

    def rewrite(self):
        self.prepare()
        line = self.random.choice([2, 3])
        script, todo, may_lose = self.random.choice(
            [
                ("git commit --amend --no-edit --date=2001-01-01T00:00", None, False),
                ("git commit --amend -m Bare", None, True),
                ("git rebase main", None, False),
                ("git rebase --apply main", None, False),
                ("git pull --rebase . main", None, False),
                ("git rebase -i main", f"{line}s/^pick/fixup/", False),
                ("git rebase -i main", f"{line}s/^pick/squash/", False),
                ("git rebase -i main", "1{h;d;};2G", False),
                ("git rebase -i main", f"{line}d", True),
                ("GIT_EDITOR='echo Bare >' git rebase -i main", f"{line}s/^pick/reword/", True),
                (f"git reset --soft HEAD~{line} && git commit -m Again", None, False),
                (f"{ANEW} git cherry-pick ..old", None, False),
                (f"{ANEW} git merge --squash old && git commit -m Squashed", None, False),
                (f"{ANEW} git merge --squash old && git commit --no-edit", None, False),
            ]
        )
        self.steps.append((script, todo))
        self.check(self.repo.do(script, todo), may_lose)

    def rewrite_without_hooks(self):
        self.prepare()
        line = self.random.choice([2, 3])
        script, todo = self.random.choice(
            [
                ("git commit --amend -m Bare", None),
                ("git rebase main", None),
                ("git rebase -i main", f"{line}s/^pick/fixup/"),
                ("git rebase -i main", f"{line}d"),
                (f"git reset --soft HEAD~{line} && git commit -m Again", None),
                ("git reset --hard HEAD~", None),
                (f"{ANEW} git format-patch --stdout ..old | git am", None),
                (f"{ANEW} git merge --squash old && git commit -m Squashed", None),
            ]
        )
        self.steps.append(("no hooks", script, todo))
        self.repo.do(f"export {NO_HOOKS}; {script}", todo)
        # Each record has a file of its own, which tells whether its change is still there.
        self.trust = {name: t for name, t in self.trust.items() if (self.repo.path / name).exists()}
        stranded = self.trust.keys() - self.repo.served().keys()
        report = self.repo.do("git commit --allow-empty -m Next && git reset --hard HEAD~")
        assert set(re.findall(r"record r-(\w)", report)) == stranded, self.steps
        self.repo.do("commitlore recover")
        self.check("", may_lose=False)

    def check(self, report, may_lose):
        served = self.repo.served()
        for name, trust in list(self.trust.items()):
            if name not in served:
                assert may_lose, (name, self.steps)
                assert f"r-{name * 6}" in report, (name, self.steps)
                del self.trust[name]
                continue
            paths, now = served[name]
            assert name in paths.split(), (name, self.steps)
            # Only a fixup with no record of its own may widen one.
            assert self.trust.keys() & paths.split() == {name}, (name, self.steps)
            assert now in ("claim", trust), (name, self.steps)
            self.trust[name] = now
        assert served.keys() == self.trust.keys(), self.steps


@pytest.mark.parametrize("seed", range(5))
def test_no_record_is_lost_in_silence_misplaced_or_promoted(tmp_path, seed):
    story = Story(Hooked.start(tmp_path / "work"), seed)
    for _ in range(STEPS):
        story.rewrite()


@pytest.mark.parametrize("seed", range(4))
def test_nor_is_one_when_some_rewrites_run_no_hook(tmp_path, seed):
    story = Story(Hooked.start(tmp_path / "work"), seed)
    for _ in range(STEPS - 2):
        story.random.choice([story.rewrite, *[story.rewrite_without_hooks] * 2])()
