"""Load the capture policy. For each key, the local file overrides the shared one and the defaults.

The files and their identity hash are CommitLore's.
"""

import os
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.files import is_project_file
from lorepipe.git.repository import Repository
from lorepipe.git.worktree import is_tracked_in_any_case
from lorepipe.text import decode_file

SHARED = ".commitlore-policy.json"
LOCAL = ".commitlore-policy.local.json"

Mode = Literal["auto", "suggest", "off"]
Value = str | int | bool

_SIZE_LIMIT = MESSAGE_LIMIT._replace(kind="a policy file")
_WANTED = {
    "mode": '"auto", "suggest" or "off"',
    "unattended": "true or false",
    "max_records_per_commit": "a whole number from 1 to 32",
    "require_verified_evidence": "true or false",
}

DEFAULT = "default"

# CommitLore hashed its defaults before `unattended` was a key.
_DEFAULTS_TEXT = b'{"mode":"auto","max_records_per_commit":1,"require_verified_evidence":true}'


class PolicyKeys(Struct, frozen=True, kw_only=True):
    """The policy's keys with their defaults, in the order that the identity hashes them."""

    mode: Mode = "auto"
    unattended: bool = False
    max_records_per_commit: Annotated[int, Meta(ge=1, le=32)] = 1
    require_verified_evidence: bool = True
    """Kept for CommitLore's files. Evidence is always verified."""


KEYS: tuple[str, ...] = PolicyKeys.__struct_fields__


class PolicyFile(Struct, frozen=True):
    """One policy file. `values` holds the keys that it sets, and none if it has a `fault`."""

    name: str
    raw: bytes = b""
    values: dict[str, Value] = {}
    fault: str | None = None


class NoConsent(NamedTuple):
    """Why the local policy file is not the user's consent, and the command that fixes that."""

    cause: str
    fix: str


class Policy(PolicyKeys, frozen=True, kw_only=True):
    """The policy in force. If a file has an `error`, the defaults apply."""

    shared: PolicyFile | None = None
    local: PolicyFile | None = None
    error: str | None = None
    has_local_consent: bool = False
    """Whether this clone's user lets records be attached unasked. No committed file can."""

    @property
    def files(self) -> list[PolicyFile]:
        """The policy files that exist, the overriding one last."""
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
            text = format_policy(self.values) if self.local else self.files[0].raw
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
    """Load this work tree's policy. An invalid file sets `error`, and raises nothing."""
    if repo.root is None:
        return Policy()
    shared, local = read_policy_file(repo.root, SHARED), read_policy_file(repo.root, LOCAL)
    files = [file for file in (shared, local) if file]
    if fault := first_fault(files):
        error = f"{fault}; the defaults apply until you fix or delete it"
        return Policy(shared=shared, local=local, error=error)
    consents = bool(local and local.values.get("unattended")) and not why_no_consent(repo)
    return Policy(**asdict(_merge(files)), shared=shared, local=local, has_local_consent=consents)


def read_policy_file(root: str, name: str) -> PolicyFile | None:
    """Read a policy file, or return None if there is none. Errors become its `fault`."""
    path = os.path.join(root, name)
    if not os.path.lexists(path):
        return None
    raw = b""
    try:
        # A link that came with a clone may lead to a device, which would never end.
        if not os.path.isfile(path):
            raise LorepipeError("it is not a regular file")
        _SIZE_LIMIT.check(os.path.getsize(path), "it")
        with open(path, "rb") as file:
            raw = file.read()
        return PolicyFile(name, raw, _parse(decode_file(raw)))
    except OSError as error:
        return PolicyFile(name, raw, fault=f"it cannot be read ({error.strerror})")
    except LorepipeError as error:
        # The error may quote the file, and a clone's link may lead to a private one.
        is_foreign = raw and not is_project_file(path, root)
        fault = "it is a symbolic link to a file that is no policy" if is_foreign else str(error)
        return PolicyFile(name, raw, fault=fault)


def format_policy(values: dict[str, Value]) -> bytes:
    """Format values as CommitLore writes and hashes a policy file."""
    ordered = {key: values[key] for key in KEYS if key in values}
    return msgspec.json.format(msgspec.json.encode(ordered), indent=2) + b"\n"


def format_value(value: object) -> str:
    """Format a value as JSON, cut short enough for a message."""
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= 40 else f"{text[:40]}…"


def first_fault(files: Sequence[PolicyFile]) -> str | None:
    """Find the first error in these files, each of which overrides the one before."""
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
    """Check that the local policy file is this user's own, and not one from a commit."""
    if is_tracked_in_any_case(repo, LOCAL):
        return NoConsent(f"{LOCAL} is tracked by git", f"git rm --cached {LOCAL}")
    if os.path.islink(os.path.join(repo.directory, LOCAL)):
        return NoConsent(f"{LOCAL} is a symbolic link", f"rm {LOCAL}")
    return None


def _parse(text: str) -> dict[str, Value]:
    try:
        given = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = str(error).removeprefix("JSON is malformed: ") if text.strip() else "empty"
        raise LorepipeError(f"it is not JSON ({cause})") from None
    if not isinstance(given, dict):
        raise LorepipeError("it is not a JSON object")
    return {key: _check_value(key, value) for key, value in given.items()}


def _check_value(key: str, value: object) -> Value:
    if key not in KEYS:
        raise LorepipeError(f"{format_value(key)} is none of the keys {', '.join(KEYS)}")
    # JSON has one kind of number, so 2.0 is 2.
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    try:
        checked: Value = getattr(msgspec.convert({key: value}, PolicyKeys), key)
    except msgspec.ValidationError:
        raise LorepipeError(f"{key} must be {_WANTED[key]}, not {format_value(value)}") from None
    return checked


def _merge(files: Sequence[PolicyFile]) -> PolicyKeys:
    values = {key: value for file in files for key, value in file.values.items()}
    # A clone that turns capture down must not land on the defaults, which turn it up.
    if values.get("mode", "auto") != "auto":
        values["unattended"] = False
    return msgspec.convert(values, PolicyKeys)
