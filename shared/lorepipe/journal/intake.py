"""People's words as the journal stores them: trimmed, without repeats, and without secrets."""

import os
import time
from collections.abc import Callable, Iterable

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.journal.rows import FORMAT, Row
from lorepipe.protocol.secrets import mask

Tell = Callable[[wire.Notice], None]


class Intake:
    """`tell` hears of whatever is stored otherwise than it was given."""

    def __init__(self, tell: Tell | None) -> None:
        self._tell = tell

    def notice(self, reason: str, detail: str) -> None:
        if self._tell:
            self._tell(wire.Notice(reason, detail))

    def row(self, kind: str, note: str, tags: Iterable[str]) -> Row:
        lowered = dict.fromkeys(tag.lower() for tag in self.items(tags))
        uid = os.urandom(8).hex()
        return Row(now(), kind, self.text(note), list(lowered), uid=uid, format=FORMAT)

    def masked(self, given: str) -> str:
        given = given.encode(errors="replace").decode()
        if (masked := mask(given)) != given:
            self.notice("masked", "the entry held a secret, which is stored masked")
        return masked

    def text(self, given: str) -> str:
        return self.masked(given).strip()

    def required(self, given: str, name: str) -> str:
        if not given.strip():
            raise LorepipeError(f"the {name} is empty; say what it is")
        return self.text(given)

    def items(self, given: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.text, given))))


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())
