"""Changing the capture policy, and keeping its local file out of commits."""

import os
from collections.abc import Iterator

from lorepipe.capture.policy import Policy, first_fault, why_no_consent
from lorepipe.capture.policy_file import LOCAL, SHARED, Mode, PolicyFile, Value, file_text
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.hosts.settings.document import SavedText
from lorepipe.setup.plan import Edit, FileEdit
from lorepipe.storage import read_if_present


def set_policy(
    repo: Repository, policy: Policy, *, unattended: bool | None, mode: Mode | None, local: bool
) -> list[Edit]:
    """Write the keys that were asked for and those that must go with them; keep the others."""
    if repo.root is None:
        raise LorepipeError("the policy files belong to a work tree; run this in one")
    if unattended and mode not in (None, "auto"):
        raise LorepipeError(f"unattended capture needs the mode auto; drop `on` or --mode {mode}")
    if local and (objection := why_no_consent(repo)):
        raise LorepipeError(
            f"{objection.cause}, so it is not this clone's own; run {objection.fix}"
        )
    before = {file.name: file for file in policy.files}
    wanted = dict(_wanted(policy, unattended, mode, local))
    after = before | {name: _with(before.get(name), name, wanted[name]) for name in wanted}
    if fault := first_fault([after[name] for name in (SHARED, LOCAL) if name in after]):
        raise LorepipeError(f"{fault}; nothing was changed, so mend or delete it first")
    # The exclusion comes first, so that a kill never leaves the file in the way of `git add -A`.
    edits = exclude_local_file(repo) if local else []
    return edits + [
        _edit(repo, before.get(name), after[name], wanted[name])
        for name in wanted
        if name not in before or before[name].values != after[name].values
    ]


def exclude_local_file(repo: Repository) -> list[Edit]:
    """Not among init's own exclusions: `init --remove` leaves the file, so it must leave this."""
    path = os.path.join(repo.common_dir, "info", "exclude")
    before = read_if_present(path)
    saved, pattern = SavedText.of(before), f"/{LOCAL}"
    if pattern in saved.text.splitlines():
        return []
    joint = saved.newline if saved.text and not saved.text.endswith("\n") else ""
    after = saved.encode(saved.text + joint + pattern + saved.newline)
    return [FileEdit(path, before, after, f"keep {LOCAL} out of commits")]


def _wanted(
    policy: Policy, unattended: bool | None, mode: Mode | None, local: bool
) -> Iterator[tuple[str, dict[str, Value]]]:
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


def _with(file: PolicyFile | None, name: str, values: dict[str, Value]) -> PolicyFile:
    if file and file.fault:
        return file
    merged = (file.values if file else {}) | values
    return PolicyFile(name, file_text(merged), merged)


def _edit(
    repo: Repository, before: PolicyFile | None, after: PolicyFile, values: dict[str, Value]
) -> Edit:
    path = os.path.join(repo.directory, after.name)
    # A clone's links are anyone's choice.
    if os.path.islink(path):
        raise LorepipeError(f"{after.name} is a symbolic link; edit the file that it leads to")
    if before and not os.access(path, os.W_OK):
        raise LorepipeError(f"{after.name} is read-only; make it writable first")
    detail = ", ".join(f"{key} {str(value).lower()}" for key, value in values.items())
    return FileEdit(path, before.raw if before else None, after.raw, detail)
