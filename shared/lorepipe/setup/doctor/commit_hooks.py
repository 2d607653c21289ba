"""Whether the git hooks fire. Other people's hooks are never run: they may format, stash, push."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

from lorepipe.git.repository import Repository
from lorepipe.setup import git_hooks as installer
from lorepipe.setup.doctor import probe
from lorepipe.setup.doctor.finding import Finding, failed, passed
from lorepipe.setup.doctor.probe import Outcome, ProbeError, complaint
from lorepipe.setup.git_hooks import scripts
from lorepipe.setup.git_hooks.draft import Draft
from lorepipe.setup.git_hooks.places import Place
from lorepipe.setup.git_hooks.report import INSTALL
from lorepipe.wire import Check

Fire = Callable[[str], Outcome]
"""Runs a hook on a commit message."""

# Its colon takes it past the script's shortcut, into Python.
_ORDINARY = "fix: try the hook\n\nThis message is never committed.\n"
_WRONG_VALUE = "galactic"
_WRONG = f"Try the hook\n\nLimit: never committed\nBlast: {_WRONG_VALUE}\n"


def _try_commit_msg(fire: Fire) -> str:
    ordinary, wrong = fire(_ORDINARY), fire(_WRONG)
    if ordinary.status:
        raise ProbeError(f"refuses an ordinary message{complaint(ordinary.stderr)}")
    if not wrong.status:
        raise ProbeError(f"lets a wrong record through{complaint(wrong.stderr)}")
    if _WRONG_VALUE not in wrong.stderr:
        raise ProbeError(f"fails without naming the fault{complaint(wrong.stderr)}")
    return "refuses a wrong record and passes an ordinary message"


TRIALS = {"commit-msg": _try_commit_msg}
"""A hook without a trial is judged by its files alone."""


def git_hooks(repo: Repository) -> Iterator[Finding]:
    install = partial(installer.install, repo)
    for check in installer.status(repo):
        name = f"git-hook:{check.name}"
        if check.status != "fail" and check.name in TRIALS:
            try:
                proof = _tried(repo, check.name)
            except ProbeError as error:
                yield failed(name, f"it {error}", INSTALL, install)
                continue
            if check.status == "pass":
                yield passed(name, proof)
                continue
        remedy = install if check.fix == INSTALL else None
        yield Finding(Check(name, check.status, check.detail, check.fix), remedy)


def _tried(repo: Repository, name: str) -> str:
    place, files = Place.of(repo), Draft()
    script = os.path.join(place.folder, name)
    is_alone = scripts.is_ours(files.read(script)) and not files.exists(script + scripts.CHAINED)
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as scratch:
        if not is_alone:
            # Our script runs the hook that lies beside it, so a copy of it runs alone.
            places = (place.entry(name, files), os.path.join(place.private, name))
            ours = next(path for path in places if scripts.is_ours(files.read(path)))
            script = shutil.copy(ours, os.path.join(scratch, name))
        proof = TRIALS[name](partial(_fire, repo, script, os.path.join(scratch, "COMMIT_EDITMSG")))
    return proof if is_alone else f"{proof}; the other hooks that git runs with it were not run"


def _fire(repo: Repository, script: str, message_file: str, message: str) -> Outcome:
    with open(message_file, "w", encoding="utf-8") as file:
        file.write(message)
    shell = ["sh"] if os.name == "nt" else []  # Only git reads a `#!` line there.
    return probe.run([*shell, script, message_file], repo.directory, {})
