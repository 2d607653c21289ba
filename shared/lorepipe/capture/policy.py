"""The capture policy in force: the local file over the shared one over the defaults, by key."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict

from lorepipe.capture.policy_file import (
    KEYS,
    LOCAL,
    SHARED,
    PolicyFile,
    Rules,
    Value,
    file_text,
    read_policy_file,
)
from lorepipe.git.repository import Repository

DEFAULT = "default"

# CommitLore hashed its defaults before `unattended` was a key.
_DEFAULTS_TEXT = b'{"mode":"auto","max_records_per_commit":1,"require_verified_evidence":true}'


class NoConsent(NamedTuple):
    cause: str
    fix: str


class Policy(Rules, frozen=True, kw_only=True):
    """With an `error`, the rules are the defaults."""

    shared: PolicyFile | None = None
    local: PolicyFile | None = None
    error: str | None = None
    has_local_consent: bool = False
    """This clone's user said that records may be attached unasked. A commit cannot say so."""

    @property
    def files(self) -> list[PolicyFile]:
        """Those that exist, the one that wins last."""
        return [file for file in (self.shared, self.local) if file]

    @property
    def values(self) -> dict[str, Value]:
        return {key: getattr(self, key) for key in KEYS}

    @property
    def identity(self) -> str:
        """CommitLore's hash, which binds a capture to the policy that it was prepared under."""
        from hashlib import sha256

        if self.error or not self.files:
            text = _DEFAULTS_TEXT
        else:
            text = file_text(self.values) if self.local else self.files[0].raw
        return sha256(text).hexdigest()

    def source(self, key: str) -> str:
        """The name of the file that decides the value in force."""
        if self.error:
            return DEFAULT
        file = next((file for file in reversed(self.files) if key in file.values), None)
        if file is None:
            return DEFAULT
        # Only another mode overrules a value that wins its key.
        return file.name if file.values[key] == self.values[key] else self.source("mode")


def load_policy(repo: Repository) -> Policy:
    """The policy of this work tree. A file that is wrong gives an `error`, and raises nothing."""
    if repo.root is None:
        return Policy()
    shared, local = read_policy_file(repo.root, SHARED), read_policy_file(repo.root, LOCAL)
    files = [file for file in (shared, local) if file]
    if fault := first_fault(files):
        error = f"{fault}; the defaults apply until you mend or delete it"
        return Policy(shared=shared, local=local, error=error)
    consents = bool(local and local.values.get("unattended")) and not why_no_consent(repo)
    return Policy(**asdict(_merged(files)), shared=shared, local=local, has_local_consent=consents)


def first_fault(files: Sequence[PolicyFile]) -> str | None:
    """What is wrong with these files, each laid over the one before."""
    mode: Value = "auto"
    for file in files:
        mode = file.values.get("mode", mode)
        fault = file.fault
        if file.values.get("unattended") and mode != "auto":
            fault = f'unattended needs the mode "auto", and the mode is "{mode}"'
        if fault:
            return f"{file.name} is invalid: {fault}"
    return None


def why_no_consent(repo: Repository) -> NoConsent | None:
    """Why the local file's words may be someone else's than this clone's user's."""
    # In any letter case, since the file system may ignore it.
    pathspec = f":(icase,literal){LOCAL}"
    if repo.text("--no-literal-pathspecs", "ls-files", "--", pathspec):
        return NoConsent(f"{LOCAL} is tracked by git", f"git rm --cached {LOCAL}")
    if os.path.islink(os.path.join(repo.directory, LOCAL)):
        return NoConsent(f"{LOCAL} is a symbolic link", f"rm {LOCAL}")
    return None


def _merged(files: Sequence[PolicyFile]) -> Rules:
    values = {key: value for file in files for key, value in file.values.items()}
    # A clone that turns capture down must not land on the defaults, which turn it up.
    if values.get("mode", "auto") != "auto":
        values["unattended"] = False
    return msgspec.convert(values, Rules)
