"""One line of the journal: CortexLog's fields in its order, then ours."""

from typing import Any

import msgspec
from msgspec import Struct

KINDS = ("note", "checkpoint", "trace", "resolve")
OUTCOMES = ("pending", "confirmed", "failed", "retracted")
FORMAT = 1


class Row(Struct, gc=False, forbid_unknown_fields=True):
    """Only `ts` is needed. Fields may be added, and none is ever given another meaning.

    `decode_row` passes over unknown ones, once it has seen that they are not ours in capitals.
    """

    ts: str
    kind: str = "note"
    note: str = ""
    tags: list[str] = []
    goal: str = ""
    decision: str = ""
    next_actions: list[str] = []
    task: str = ""
    files: list[str] = []
    trace_id: str = ""
    claim: str = ""
    outcome: str = ""
    evidence: list[str] = []
    depends_on: list[str] = []

    uid: str = ""
    """Unique across branches. CortexLog's rows have none."""
    depends_on_uids: list[str] = []
    """What each of `depends_on` meant when written, or "" where that could not be settled."""
    opened_at: str = ""
    """In a resolve, the time of the checkpoint whose task it closes."""
    commit: str = ""
    state: str = ""
    """Names the content of the work tree that a trace saw, or is "" if that is unknown."""
    command: list[str] = []
    exit_code: int | None = None
    """Of `command`. A signal counts as 128 and its number, as in a shell."""
    offset: int | None = None
    """Where a trace that we numbered was written, in bytes. It spares the next one a search."""
    format: int = 0
    """`FORMAT` in our rows, and 0 in CortexLog's."""

    def __post_init__(self) -> None:
        # A `Failed` typed by hand must not slip past verification.
        if self.kind not in KINDS or (self.outcome and self.outcome not in OUTCOMES):
            self.kind = self.kind.strip().lower() or "note"
            self.outcome = self.outcome.strip().lower()


CORTEXLOG_FIELDS = Row.__struct_fields__[: Row.__struct_fields__.index("uid")]

decode_strictly = msgspec.json.Decoder(Row).decode


def decode_row(line: bytes) -> Row | None:
    """None for a line that is no row. A null is an unused field, and one text a list of one."""
    try:
        return decode_strictly(line)
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    from lorepipe.decoding import decode

    try:
        given = msgspec.json.decode(decode(line).lstrip("\ufeff"), type=dict[str, Any])
        spelt = {name.lower(): value for name, value in given.items()} | given
        fields = {name: spelt[name] for name in Row.__struct_fields__ if name in spelt}
        blank = Row("")
        for name, value in fields.items():
            if isinstance(value, str) and getattr(blank, name, None) == []:
                fields[name] = [value] if value else []
        used = {name: value for name, value in fields.items() if value is not None}
        return msgspec.convert(used, Row, strict=False)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def encode_row(row: Row) -> str:
    """A line, without its end. CortexLog would break it at a raw Unicode line separator."""
    ours = Row.__struct_fields__[len(CORTEXLOG_FIELDS) :]
    fields = msgspec.structs.asdict(row)
    used = {k: v for k, v in fields.items() if k not in ours or v not in ("", [], None)}
    line = msgspec.json.encode(used).decode()
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line
