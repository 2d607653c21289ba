"""Changing the capture policy's files, and keeping the local one out of commits."""

import os
from collections.abc import Iterator

from lorepipe.capture.policy import (
    LOCAL,
    SHARED,
    Mode,
    Policy,
    PolicyFile,
    Value,
    first_fault,
    format_policy,
    why_no_consent,
)
from lorepipe.errors import LorepipeError
from lorepipe.files import read_if_present
from lorepipe.git.repository import Repository
from lorepipe.setup.edits import (
    Edit,
    FileEdit,
)
from lorepipe.setup.settings_files import SavedText


def set_policy(
    repo: Repository, policy: Policy, *, unattended: bool | None, mode: Mode | None, local: bool
) -> list[Edit]:
    """Plan to write the policy keys that were asked for, and those that must change with them."""
    if repo.root is None:
        raise LorepipeError("the policy files belong to a work tree; run this in one")
    if unattended and mode not in (None, "auto"):
        raise LorepipeError(f"unattended capture needs the mode auto; drop `on` or --mode {mode}")
    if local and (objection := why_no_consent(repo)):
        raise LorepipeError(
            f"{objection.cause}, so it is not this clone's own; run {objection.fix}"
        )
    before = {file.name: file for file in policy.files}
    wanted = dict(_choose_values(policy, unattended, mode, local))
    after = before | {name: _merge_values(before.get(name), name, wanted[name]) for name in wanted}
    if fault := first_fault([after[name] for name in (SHARED, LOCAL) if name in after]):
        raise LorepipeError(f"{fault}; nothing was changed, so fix or delete it first")
    # The exclusion comes first, so that a kill never leaves the file in the way of `git add -A`.
    edits = exclude_local_file(repo) if local else []
    return edits + [
        _plan_file_edit(repo, before.get(name), after[name], wanted[name])
        for name in wanted
        if name not in before or before[name].values != after[name].values
    ]


def exclude_local_file(repo: Repository) -> list[Edit]:
    """Plan to keep the local policy file out of commits.

    This is on no receipt: `init --remove` leaves the file, so it must leave the exclusion.
    """
    path = os.path.join(repo.common_dir, "info", "exclude")
    before = read_if_present(path)
    saved, pattern = SavedText.of(before), f"/{LOCAL}"
    if pattern in saved.text.splitlines():
        return []
    joint = saved.newline if saved.text and not saved.text.endswith("\n") else ""
    after = saved.encode(saved.text + joint + pattern + saved.newline)
    return [FileEdit(path, before, after, f"keep {LOCAL} out of commits")]


def _choose_values(
    policy: Policy, unattended: bool | None, mode: Mode | None, local: bool
) -> Iterator[tuple[str, dict[str, Value]]]:
    """Yield each policy file that must change, with its new values."""
    values: dict[str, Value] = {"mode": mode} if mode else {}
    if unattended:
        yield (LOCAL if local else SHARED), {"mode": "auto", "unattended": True}
        return
    turns_off = unattended is False or mode != "auto"
    if local:
        yield LOCAL, values | ({"unattended": False} if turns_off else {})
        return
    # Off means off: it reaches whichever file says on, and makes no file just to say the default.
    says_on = [file.name for file in policy.files if turns_off and file.values.get("unattended")]
    if values or SHARED in says_on:
        yield SHARED, values | ({"unattended": False} if SHARED in says_on else {})
    if LOCAL in says_on:
        yield LOCAL, {"unattended": False}


def _merge_values(file: PolicyFile | None, name: str, values: dict[str, Value]) -> PolicyFile:
    if file and file.fault:
        return file
    merged = (file.values if file else {}) | values
    return PolicyFile(name, format_policy(merged), merged)


def _plan_file_edit(
    repo: Repository, before: PolicyFile | None, after: PolicyFile, values: dict[str, Value]
) -> Edit:
    path = os.path.join(repo.directory, after.name)
    # A cloned symlink can point anywhere.
    if os.path.islink(path):
        raise LorepipeError(f"{after.name} is a symbolic link; edit the file that it leads to")
    if before and not os.access(path, os.W_OK):
        raise LorepipeError(f"{after.name} is read-only; make it writable first")
    detail = ", ".join(f"{key} {str(value).lower()}" for key, value in values.items())
    return FileEdit(path, before.raw if before else None, after.raw, detail)
