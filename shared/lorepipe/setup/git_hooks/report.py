"""Whether git would run our hooks, judged from the files alone."""

import os
from collections.abc import Iterable
from shlex import quote
from typing import Literal

from lorepipe.git.repository import Repository
from lorepipe.setup.git_hooks import managers, predecessor, scripts
from lorepipe.setup.git_hooks.draft import Draft
from lorepipe.setup.git_hooks.places import Place
from lorepipe.setup.git_hooks.table import HOOKS, Hook
from lorepipe.wire import Check, Notice

INSTALL = "commitlore hooks install"


def status(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Check]:
    """A check for each hook, named after it."""
    place = Place.of(repo)
    checks = [_check(repo, place, hook) for hook in hooks]
    if place.owner != "others" and (left := predecessor.installed(place, Draft())):
        detail = f"still installed: {', '.join(left)}"
        checks.append(Check("CommitLore's hooks", "warn", detail, INSTALL))
    return checks


def missing_for_capture(repo: Repository) -> list[Notice]:
    """A staged record waits in vain where git would not run the hook that attaches it."""
    attaching = [hook for hook in HOOKS if hook.name == "prepare-commit-msg"]
    return [
        Notice("no-hook", f"the hook that attaches records is out of order; run: {check.fix}")
        for check in status(repo, attaching)
        if check.status != "pass"
    ]


def _check(repo: Repository, place: Place, hook: Hook) -> Check:
    obstructed: Literal["warn", "fail"] = "warn" if hook.is_optional else "fail"
    try:
        if place.owner != "clone":
            managers.join_hook(repo, place, hook, Draft())
    except managers.UnreachableError as error:
        return Check(hook.name, obstructed, str(error), f"{error.command} && {INSTALL}")
    files = Draft()
    run_by_git, entry = os.path.join(place.folder, hook.name), place.entry(hook.name, files)
    if managers.is_lefthooks(files.read(entry)):
        entry = managers.lefthook_settings(repo)
    is_called = scripts.is_called_by(files.read(entry), hook)
    path = os.path.join(place.private, hook.name) if is_called else entry
    content = files.read(path)
    if not scripts.is_ours(content):
        return Check(hook.name, "fail", f"not installed in {place.folder}", INSTALL)
    if not os.access(path, os.X_OK):
        return Check(hook.name, "fail", f"{path} is not executable", INSTALL)
    if not os.access(run_by_git, os.X_OK):
        mend = "npx husky" if place.owner == "husky" else f"chmod +x {quote(run_by_git)}"
        return Check(hook.name, obstructed, f"git cannot run {run_by_git}", mend)
    tool = scripts.tool_of(content)
    if tool is None or not os.access(tool, os.X_OK):
        return Check(hook.name, "fail", f"it runs {tool or 'a cl-hook'}, which is gone", INSTALL)
    if content != scripts.script(hook, tool):
        return Check(hook.name, "warn", f"{path} was edited, or is another version's", INSTALL)
    detail = f"called from {entry}" if is_called else f"installed at {path}"
    if not is_called and os.access(run_by_git + scripts.CHAINED, os.X_OK):
        detail += f", and runs {hook.name}{scripts.CHAINED} first"
    return Check(hook.name, "pass", detail)
