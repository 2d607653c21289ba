"""One of CommitLore's two policy files: the keys that it may set, and reading it."""

import os
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from lorepipe.decoding import decode_document
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.storage import is_project_file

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


class Rules(Struct, frozen=True, kw_only=True):
    """The keys with their defaults, in the order that the identity hashes them."""

    mode: Mode = "auto"
    unattended: bool = False
    max_records_per_commit: Annotated[int, Meta(ge=1, le=32)] = 1
    require_verified_evidence: bool = True
    """Has no effect: evidence is always verified."""


KEYS: tuple[str, ...] = Rules.__struct_fields__


class PolicyFile(Struct, frozen=True):
    """`values` holds only the keys that the file sets, and none if it has a `fault`."""

    name: str
    raw: bytes = b""
    values: dict[str, Value] = {}
    fault: str | None = None


def read_policy_file(root: str, name: str) -> PolicyFile | None:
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
        return PolicyFile(name, raw, _parse(decode_document(raw)))
    except OSError as error:
        return PolicyFile(name, raw, fault=f"it cannot be read ({error.strerror})")
    except LorepipeError as error:
        # The error may quote the file, and a clone's link may lead to a private one.
        is_foreign = raw and not is_project_file(path, root)
        fault = "it is a symbolic link to a file that is no policy" if is_foreign else str(error)
        return PolicyFile(name, raw, fault=fault)


def file_text(values: dict[str, Value]) -> bytes:
    """As CommitLore writes and hashes a policy."""
    ordered = {key: values[key] for key in KEYS if key in values}
    return msgspec.json.format(msgspec.json.encode(ordered), indent=2) + b"\n"


def spelt(value: object) -> str:
    """A value as a file has it, cut short enough for a message."""
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= 40 else f"{text[:40]}…"


def _parse(text: str) -> dict[str, Value]:
    try:
        given = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = str(error).removeprefix("JSON is malformed: ") if text.strip() else "empty"
        raise LorepipeError(f"it is not JSON ({cause})") from None
    if not isinstance(given, dict):
        raise LorepipeError("it is not a JSON object")
    return {key: _checked(key, value) for key, value in given.items()}


def _checked(key: str, value: object) -> Value:
    if key not in KEYS:
        raise LorepipeError(f"{spelt(key)} is none of the keys {', '.join(KEYS)}")
    # JSON has one kind of number, so 2.0 is 2.
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    try:
        checked: Value = getattr(msgspec.convert({key: value}, Rules), key)
    except msgspec.ValidationError:
        raise LorepipeError(f"{key} must be {_WANTED[key]}, not {spelt(value)}") from None
    return checked
