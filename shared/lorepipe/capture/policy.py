"""The capture policy in force: the local file over the shared one over the defaults, by key."""

import os
from collections.abc import Sequence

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
_NO_FILE_TEXT = b'{"mode":"auto","max_records_per_commit":1,"require_verified_evidence":true}'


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

        if self.local and not self.error:
            return sha256(file_text(self.values)).hexdigest()
        text = b"".join(file.raw for file in self.files) if self.files else _NO_FILE_TEXT
        return sha256(text).hexdigest()

    def source(self, key: str) -> str:
        """The name of the file whose value is in force."""
        names = (file.name for file in reversed(self.files) if key in file.values)
        return DEFAULT if self.error else next(names, DEFAULT)


def load_policy(repo: Repository) -> Policy:
    """The policy of this work tree. A file that is wrong gives an `error`, and raises nothing."""
    if repo.root is None:
        return Policy()
    shared, local = read_policy_file(repo.root, SHARED), read_policy_file(repo.root, LOCAL)
    files = [file for file in (shared, local) if file]
    if error := _error(files):
        return Policy(shared=shared, local=local, error=error)
    rules = _merged(files)
    consents = bool(local and local.values.get("unattended")) and is_local_file_private(repo)
    return Policy(**asdict(rules), shared=shared, local=local, has_local_consent=consents)


def is_local_file_private(repo: Repository) -> bool:
    """Whether nothing but this clone's user can have put the local file's words there."""
    return not os.path.islink(os.path.join(repo.directory, LOCAL)) and not is_tracked(repo, LOCAL)


def is_tracked(repo: Repository, name: str) -> bool:
    """In any letter case, since the file system may ignore it."""
    return bool(repo.text("--no-literal-pathspecs", "ls-files", "--", f":(icase,literal){name}"))


def _merged(files: Sequence[PolicyFile]) -> Rules:
    values = {key: value for file in files for key, value in file.values.items()}
    # A clone that turns capture down must not land on the defaults, which turn it up.
    if values.get("mode", "auto") != "auto":
        values["unattended"] = False
    return msgspec.convert(values, Rules)


def _error(files: Sequence[PolicyFile]) -> str | None:
    mode: Value = "auto"
    for file in files:
        mode = file.values.get("mode", mode)
        fault = file.fault
        if file.values.get("unattended") and mode != "auto":
            fault = f'unattended needs the mode "auto", and the mode is "{mode}"'
        if fault:
            return f"{file.name} is invalid: {fault}; the defaults apply until you mend it"
    return None
