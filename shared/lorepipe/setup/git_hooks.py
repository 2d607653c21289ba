"""Installing, removing and checking our git hooks, beside any that a repository already has."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import count
from shlex import quote
from typing import Literal

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.setup import hook_scripts, lefthook
from lorepipe.setup.edits import Edit, find_tool
from lorepipe.setup.hook_files import (
    EXECUTABLE,
    HooksFolder,
    MarkedSections,
    PlannedFiles,
    turns_hooks_off,
)
from lorepipe.setup.hook_scripts import CHAINED, HOOKS, Hook
from lorepipe.wire import Check, Notice

INSTALL = "commitlore hooks install"
_OUTDATED = "was edited, or is another release's"
_OFF_IN_SHELL = (
    "this shell turns git's hooks off through core.hooksPath in its environment, as Gemini CLI's"
    " does; only a wired host's hook checks the commits made here"
)
_SHELL = rb"#![^\n]*[/ ](?:ba|da|k|z|a)?sh\b"
_COMMITLORE_HOOKS = ("commit-msg", "prepare-commit-msg", "post-commit", "pre-push")
_COMMITLORE_CHAINED = ".commitlore-chained"
_RENAMED_BY_MANAGERS = (".legacy", ".old")  # By pre-commit, and by lefthook.


class UnreachableError(LorepipeError):
    """Git would not run our hook until the user acts. `command` is one way to fix that."""

    def __init__(self, message: str, command: str) -> None:
        super().__init__(f"{message}, then try again")
        self.command = command


def install(repo: Repository, hooks: Sequence[Hook] = HOOKS) -> list[Edit]:
    """Plan the edits that install our hooks. Raises, with a fix, if git would not run them."""
    place, files = HooksFolder.of(repo), PlannedFiles()
    tool = find_tool("cl-hook")
    if place.owner != "others":
        _disable_commitlore(place, files)
    via_lefthook = [hook for hook in hooks if _is_run_by_lefthook(place, hook, files)]
    if via_lefthook:
        lefthook.add_jobs(repo, place, via_lefthook, files)
    for hook in hooks:
        script = hook_scripts.build_script(hook, tool)
        entry = place.locate_entry(hook.name, files)
        if place.owner != "clone":
            _add_call_if_possible(repo, place, hook, files)
        private = os.path.join(place.private, hook.name)
        if place.owner != "clone" or hook in via_lefthook:
            files.write_script(private, script, hook.purpose)
        if place.owner == "clone":
            _make_room(entry, os.path.join(place.folder, hook.name), files)
            files.write_script(entry, script, hook.purpose)
    return files.edits


def uninstall(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Edit]:
    """Plan the edits that remove our hooks and put back what was there."""
    place, files = HooksFolder.of(repo), PlannedFiles()
    # core.hooksPath may have been set since we were installed.
    default = os.path.join(os.path.dirname(place.private), "hooks")
    folders = dict.fromkeys([default, place.folder] if place.owner == "clone" else [default])
    for hook in hooks:
        for folder in folders:
            _give_back(os.path.join(folder, hook.name), files)
    MarkedSections(files, place.private).remove_all()
    home = place._replace(folder=default, owner="clone") if place.owner == "others" else place
    _restore_commitlore(home, files)
    for folder in folders:
        files.delete(folder + CHAINED, "the links through which your hooks ran")
    files.delete(place.private, "our hooks' own files")
    return files.edits


def check_hooks(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Check]:
    """Check from the files alone whether git would run each of our hooks."""
    place = HooksFolder.of(repo)
    checks = [_check_hook(repo, place, hook) for hook in hooks]
    if place.owner != "others" and (left := _list_commitlore_hooks(place, PlannedFiles())):
        detail = f"still installed: {', '.join(left)}"
        checks.append(Check("CommitLore's hooks", "warn", detail, INSTALL))
    if hidden := lefthook.find_hidden_settings(repo.directory, place):
        detail = f"a file of ours keeps lefthook from reading your {hidden}"
        checks.append(Check("lefthook", "fail", detail, INSTALL))
    if turns_hooks_off(repo.config) and place.folder != os.devnull:
        checks.append(Check("shell", "warn", _OFF_IN_SHELL, "commit from another shell"))
    return checks


def were_installed(repo: Repository) -> bool:
    """Whether this clone has any of our hooks, working or not."""
    place, files = HooksFolder.of(repo), PlannedFiles()
    entries = (files.read(place.locate_entry(hook.name, files)) for hook in HOOKS)
    return files.exists(place.private) or any(map(hook_scripts.is_ours, entries))


def warn_if_not_attaching(repo: Repository) -> list[Notice]:
    """Return a warning if git would not run the hook that attaches staged records."""
    [attaching] = [hook for hook in HOOKS if hook.name == "prepare-commit-msg"]
    check = _check_hook(repo, HooksFolder.of(repo), attaching)
    if check.status == "pass" or check.detail.endswith(_OUTDATED):
        return []
    return [Notice("no-hook", f"the hook that attaches records is out of order; run: {check.fix}")]


def _check_hook(repo: Repository, place: HooksFolder, hook: Hook) -> Check:
    obstructed: Literal["warn", "fail"] = "warn" if hook.is_optional else "fail"
    try:
        if place.owner != "clone":
            _add_call(repo, place, hook, PlannedFiles())
    except UnreachableError as error:
        return Check(hook.name, obstructed, str(error), f"{error.command} && {INSTALL}")
    files = PlannedFiles()
    run_by_git, entry = os.path.join(place.folder, hook.name), place.locate_entry(hook.name, files)
    if lefthook.is_lefthooks(files.read(entry)) and place.owner == "clone":
        entry = next(iter(lefthook.list_local_settings(repo.directory, files)), entry)
    is_called = hook_scripts.is_called_by(files.read(entry), hook)
    path = os.path.join(place.private, hook.name) if is_called else entry
    content = files.read(path)
    if not hook_scripts.is_ours(content):
        return Check(hook.name, "fail", f"not installed in {place.folder}", INSTALL)
    if not os.access(path, os.X_OK):
        return Check(hook.name, "fail", f"{path} is not executable", INSTALL)
    if not os.access(run_by_git, os.X_OK):
        fix = "npx husky" if place.owner == "husky" else f"chmod +x {quote(run_by_git)}"
        return Check(hook.name, obstructed, f"git cannot run {run_by_git}", fix)
    tool = hook_scripts.read_tool_path(content)
    if tool is None or not os.access(tool, os.X_OK):
        return Check(hook.name, "fail", f"it runs {tool or 'a cl-hook'}, which is gone", INSTALL)
    if content != hook_scripts.build_script(hook, tool):
        return Check(hook.name, "warn", f"{path} {_OUTDATED}", INSTALL)
    detail = f"called from {entry}" if is_called else f"installed at {path}"
    if not is_called and os.access(run_by_git + hook_scripts.CHAINED, os.X_OK):
        detail += f", and runs {hook.name}{hook_scripts.CHAINED} first"
    return Check(hook.name, "pass", detail)


def _is_run_by_lefthook(place: HooksFolder, hook: Hook, files: PlannedFiles) -> bool:
    scripts = (
        place.locate_entry(hook.name, files),
        os.path.join(place.folder, hook.name + CHAINED),
    )
    return place.owner == "clone" and any(map(lefthook.is_lefthooks, map(files.read, scripts)))


def _make_room(entry: str, path: str, files: PlannedFiles) -> None:
    """Rename the user's hook, so that our script can take its place and run it first."""
    if hook_scripts.is_ours(files.read(f"{path}.old")):
        files.delete(f"{path}.old", "our hook, which lefthook displaced")
    if not files.exists(entry) or hook_scripts.is_ours(files.read(entry)):
        return
    chained = path + CHAINED
    if files.exists(chained) and files.read(chained) != files.read(entry):
        # Something overwrote our script, as it would have overwritten this hook.
        spare = next(name for n in count(1) if not files.exists(name := f"{chained}.{n}"))
        files.move(chained, spare, "an earlier hook of yours, since replaced; it no longer runs")
    detail = f"your {os.path.basename(path)} hook, which still runs first"
    files.move(entry, chained, detail, keeps_source=True)


def _give_back(path: str, files: PlannedFiles) -> None:
    """Delete our script, and put the user's hook back in its place."""
    chained = path + CHAINED
    places = (path + suffix for suffix in ("", *_RENAMED_BY_MANAGERS))
    ours = [each for each in places if hook_scripts.is_ours(files.read(each))]
    has_theirs = files.exists(chained)
    for each in ours:
        # Theirs takes our place in one step, so that git is never without it.
        if each != path or not has_theirs:
            files.delete(each, "our hook")
    if not has_theirs:
        return
    if path in ours or not files.exists(path):
        files.move(chained, path, "your hook, as it was")
    elif files.read(chained) == files.read(path):
        files.delete(chained, "a copy of the hook that is now in place")
    elif ours:
        files.move(chained, ours[0], "your hook, where its manager keeps it")


def _add_call_if_possible(
    repo: Repository, place: HooksFolder, hook: Hook, files: PlannedFiles
) -> None:
    try:
        _add_call(repo, place, hook, files)
    except UnreachableError:
        if not hook.is_optional:
            raise


def _add_call(repo: Repository, place: HooksFolder, hook: Hook, files: PlannedFiles) -> None:
    """Make a hook that is not ours to move, such as husky's or a project's, call our script."""
    path = place.locate_entry(hook.name, files)
    content = files.read(path)
    if place.owner == "husky" and not os.path.isdir(place.folder):
        raise UnreachableError(
            f"git runs no hooks in this work tree, since husky's {place.folder} is missing;"
            " run `npx husky`",
            "npx husky",
        )
    if hook_scripts.is_called_by(content, hook):
        return
    by_hand = f"add the line `{hook_scripts.format_call(hook)}` to a shell script at {path}"
    own = os.path.join(repo.common_dir, "hooks")
    if place.folder == os.devnull:
        turn_on = f"git config core.hooksPath {quote(own)}"
        raise UnreachableError(f"core.hooksPath turns git's hooks off; run `{turn_on}`", turn_on)
    if place.owner == "others":
        leave = (
            f"rm {quote(own)}" if os.path.islink(own) else f"git config core.hooksPath {quote(own)}"
        )
        raise UnreachableError(
            f"git takes its hooks from {place.folder}, which other repositories may share; either"
            f" stop using that folder here with `{leave}`, or {by_hand}, which does nothing for"
            " the others",
            leave,
        )
    if files.exists(path) and (obstacle := _find_obstacle(path, content, place)):
        edit = f"${{EDITOR:-vi}} {quote(path)}"
        raise UnreachableError(f"the project's {hook.name} hook {obstacle}; {by_hand}", edit)
    MarkedSections(files, place.private).add(
        path,
        hook_scripts.format_call_sharing_stdin(hook),
        "call our hook, in clones that have it",
        at=_skip_preamble(content),
        mode=EXECUTABLE,
    )


def _find_obstacle(path: str, content: bytes, place: HooksFolder) -> str | None:
    """Return why a line of shell cannot be added to this hook, if it cannot."""
    if os.path.islink(path):
        return "is a link, perhaps to a file that other hooks share"
    if place.owner == "husky":
        return None  # It hands the file to `sh`, whatever its mode and first line.
    if b"\0" in content or (content.startswith(b"#!") and not re.match(_SHELL, content)):
        return "is not a shell script"
    if os.path.exists(path) and not os.access(path, os.X_OK):
        return "is not executable"
    return None


def _skip_preamble(content: bytes) -> int:
    """Return the offset for our call: the top, since a script may exit anywhere.

    Old husky's first line runs the file again, so the call goes below that.
    """
    preamble = re.search(rb"(?m)^\. [^\n]*husky\.sh\"?\r?\n", content)
    preamble = preamble or re.match(rb"#![^\n]*\n", content)
    return preamble.end() if preamble else 0


def _list_commitlore_hooks(place: HooksFolder, files: PlannedFiles) -> list[str]:
    return [
        name
        for name in _COMMITLORE_HOOKS
        if f"\n# commitlore:{name}:v".encode()
        in files.read(_locate_commitlore_hook(place, name, files))
    ]


def _disable_commitlore(place: HooksFolder, files: PlannedFiles) -> None:
    """Move CommitLore's hooks out of the way, until ours are uninstalled."""
    for name in _list_commitlore_hooks(place, files):
        path = _locate_commitlore_hook(place, name, files)
        files.move(path, _locate_backup(place, name), f"set CommitLore's {name} hook aside")
        if files.exists(chained := os.path.join(place.folder, name + _COMMITLORE_CHAINED)):
            files.move(chained, path, "your hook, back from behind CommitLore's")


def _restore_commitlore(place: HooksFolder, files: PlannedFiles) -> None:
    for name in _COMMITLORE_HOOKS:
        if not files.exists(kept := _locate_backup(place, name)) or name in _list_commitlore_hooks(
            place, files
        ):
            continue
        path, chained = (
            _locate_commitlore_hook(place, name, files),
            os.path.join(place.folder, name + _COMMITLORE_CHAINED),
        )
        if files.exists(path) and not files.exists(chained):
            files.move(path, chained, "your hook, behind CommitLore's as before")
        if not files.exists(path):
            files.move(kept, path, "put CommitLore's hook back")


def _locate_commitlore_hook(place: HooksFolder, name: str, files: PlannedFiles) -> str:
    return (
        place.locate_entry(name, files)
        if place.owner == "clone"
        else os.path.join(place.folder, name)
    )


def _locate_backup(place: HooksFolder, name: str) -> str:
    return os.path.join(place.private, f"{name}.commitlore")
