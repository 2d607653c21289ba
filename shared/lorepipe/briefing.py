"""Render records as the text that an agent reads, most useful first and within a budget.

Our own words around the records are facts, never orders, and take at most 40 tokens.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple
from zlib import crc32

from lorepipe.protocol.injection import latinise, unveil
from lorepipe.protocol.keys import split_ruling
from lorepipe.protocol.values import with_folders
from lorepipe.text import clip, escape_controls
from lorepipe.wire import Context, Record, Ruling

_LONGEST_NAME = 28
_OPENING = "[\uff3b\u3010\u3014\u27e6"
_CLOSING = "]\uff3d\u3011\u3015\u27e7"
_BRACKETED = "([{0}])([^{0}{1}]*+)([{1}]?)".format(re.escape(_OPENING), re.escape(_CLOSING))
_GRADE = r"\W*+(?:directive|claim|blocked|trusted|verified)\b"

CORE_KEYS = ("Ruled-out", "Warn", "Limit", "X-Forbid")
_LABELLED_FLAGS = ("reverted", "review")
_RULING = " Ruled-out: "
_LEGEND = "(directive: trusted author; claim: unverified)"
_SHORTEST_RULING = 40
_LONGEST_VALUE = 400
_LONGEST_PATH = 120
_ORIGINS = {"revert": "revert", "dependency": "manifest", "adr": "decision document"}
_FILES_IN_A_FOLDER = 16  # A guess that ranks a folder's rule among the commits of that size.

DEFAULT_BUDGET = 800
CHARACTERS_PER_TOKEN = 4


class Card(NamedTuple):
    """A record as lines of text. Each entry is one line, whatever its value holds."""

    record: Record
    label: str
    core: list[str]
    details: list[str]
    is_replaced: bool = False
    """Whether none of the code that its commit added is still in the file."""

    @property
    def heading(self) -> str:
        """The label, with the record's month and what else says how current it is."""
        record = self.record
        remarks = (
            f"mined from a {_ORIGINS[record.origin]}" if record.origin else "",
            "branch only" if record.tier == "branch" else "",
            "its code was all replaced" if self.is_replaced else "",
        )
        month = quoted((record.committed_at or "")[: len("2026-01")])
        remarked = f"({'; '.join(filter(None, remarks))})" if any(remarks) else ""
        return " ".join(filter(None, [self.label, remarked, month]))

    @property
    def essentials(self) -> list[str]:
        return self.core or self.details

    def receipts(self) -> list[str]:
        """Return a name for each essential entry, which changes with the label or any entry."""
        version = crc32("\n".join([self.label, *self.core, *self.details]).encode())
        return [f"{self.record.ref}:{version:x}:{n}" for n in range(len(self.essentials))]


class Briefing(NamedTuple):
    """The text for an agent, and what to remember of it."""

    context: Context
    receipts: list[str]
    """What the text holds. Pass these as `sent`, and the next briefing brings the rest."""


class _Due(NamedTuple):
    card: Card
    entries: dict[str, str]
    """The essential entries not yet sent, by receipt."""


def header(paths: Sequence[str]) -> str:
    """Return the line above the records, which explains their trust labels."""
    return f"Decisions{_place(paths)} {_LEGEND}"


def footer(omitted: int, withheld: int, partial: bool) -> str:
    """Return the line that says what was left out, or nothing."""
    facts = (
        f"{omitted} omitted" if omitted else "",
        f"{withheld} withheld" if withheld else "",
        "partial answer" if partial else "",
    )
    return f"({', '.join(filter(None, facts))}: commitlore context)" if any(facts) else ""


def quoted(text: str) -> str:
    """Return someone's words as one line, in which nothing passes for a trust label."""
    if any(bracket in text for bracket in _OPENING):
        text = re.sub(_BRACKETED, _escape_label, text)
    return escape_controls(text)


def card_of(record: Record, *, is_replaced: bool = False) -> Card:
    """Lay a record out as a label and lines."""
    flags = [flag for flag in _LABELLED_FLAGS if flag in record.flags]
    label = f"[{', '.join([record.trust, *flags])}] {quoted(record.ref)}"
    custom = (t.key for t in record.trailers if t.key.startswith("X-") and t.key != "X-Scope")
    details = ["Unverified", *(key for key in dict.fromkeys(custom) if key not in CORE_KEYS)]
    if "review" in flags:
        details.insert(0, "Expires")
    return Card(record, label, _entries(record, CORE_KEYS), _entries(record, details), is_replaced)


def by_priority(
    cards: Iterable[Card], paths: Sequence[str], first: Collection[str] = ()
) -> list[Card]:
    """Sort cards, the most useful first. `first` names the records about the very lines in use."""
    folders = set(with_folders(paths)) - set(paths)

    def rank(card: Card) -> tuple[int, ...]:
        record = card.record
        breadth = len(record.paths) + _FILES_IN_A_FOLDER * len(folders.intersection(record.paths))
        return (
            record.origin is not None,
            "reverted" in record.flags,
            not card.core,
            record.ref not in first,
            # By powers of two, so that among commits of a like size the newer one wins.
            (breadth or _FILES_IN_A_FOLDER).bit_length(),
            card.is_replaced,
            record.trust != "directive",
        )

    by_ref = sorted(cards, key=lambda card: (card.record.ref, card.record.sha or ""))
    newest_first = sorted(by_ref, key=lambda card: card.record.committed_at or "", reverse=True)
    return sorted(newest_first, key=rank)


def brief(
    records: Iterable[Record],
    paths: Sequence[str] = (),
    *,
    budget: int = DEFAULT_BUDGET,
    sent: Collection[str] = frozenset(),
    first: Collection[str] = (),
    replaced: Collection[str] = (),
    partial: bool = False,
) -> Briefing:
    """Render the active records in at most `budget` tokens. With no records there is no text."""
    active = [r for r in records if r.lifecycle == "active" and "orphaned" not in r.flags]
    blocked = {f"{r.ref}:withheld" for r in active if r.trust == "blocked"}.difference(sent)
    cards = (card_of(r, is_replaced=r.ref in replaced) for r in active if r.trust != "blocked")
    due = _unsent(by_priority(cards, paths, first), sent)
    limit = budget * CHARACTERS_PER_TOKEN

    def fill(omitted: int) -> _Page:
        frame = [header(paths), footer(omitted, len(blocked), partial)]
        return _Page(limit - _size(filter(None, frame)) + 1, due)

    # The footer needs room only if something is left out.
    if (page := fill(0)).omitted:
        page = fill(len(due))
    last = footer(page.omitted, len(blocked), partial) if due or blocked else ""
    text = "\n".join(filter(None, [header(paths) if page.lines else "", *page.lines, last]))
    context = Context(text if len(text) <= limit else "", page.refs, page.omitted, len(blocked))
    return Briefing(context, [*page.receipts, *sorted(blocked)] if context.text else [])


def word_rulings(lead: str, rulings: Sequence[Ruling], room: int) -> tuple[str, list[str]]:
    """Word the guard's matches or candidates in `room` characters, and return their receipts."""
    for shown in range(min(len(rulings), room // _SHORTEST_RULING), 0, -1):
        rest = [f"({len(rulings) - shown} more: commitlore guard)"] if rulings[shown:] else []
        text = "\n".join([f"{lead} {_LEGEND}", *list_rulings(rulings[:shown]), *rest])
        if len(text) <= room:
            return text, list(map(receipt_of, rulings[:shown]))
    text = f"See the rulings of {quoted(rulings[0].record_id)}" if rulings else ""
    return text if len(text) <= room else "", []


def list_rulings(rulings: Iterable[Ruling]) -> list[str]:
    """Lay matches or candidates out as entries, under one label for each record and file."""
    entries: dict[str, list[str]] = {}
    for ruling in rulings:
        key = "Forbidden" if ruling.basis == "tripwire" else "Ruled-out"
        parts = filter(None, [ruling.alternative, ruling.reason])
        value = " | ".join(clip(quoted(part), _LONGEST_VALUE) for part in parts)
        place = f" in {ruling.path}" if _is_plain(ruling.path or "", _LONGEST_PATH) else ""
        label = f"[{ruling.trust}] {quoted(ruling.record_id)}{place}"
        entries.setdefault(label, []).append(f" {key}: {value}")
    return [line for label, own in entries.items() for line in (label, *own)]


def receipt_of(ruling: Ruling) -> str:
    """Return the receipt that a ruling leaves, whether it is sent alone or in its record."""
    return _ruling_receipt(ruling.record_id, quoted(ruling.alternative))


def symbols_own(records: Iterable[Record], asked: Sequence[str]) -> set[str]:
    """Return the refs of the records about symbols in the files `asked`, not whole files."""

    def is_asked(symbol: str) -> bool:
        files = (symbol[:at] for at, character in enumerate(symbol) if character == "#")
        return any(n == f or n.startswith((f"{f}#", f"{f}:")) for f in files for n in asked)

    return {record.ref for record in records if any(map(is_asked, record.symbols or ()))}


class _Page:
    """Fills a budget with whole written records, then their details, then mined records."""

    def __init__(self, room: int, due: Sequence[_Due]) -> None:
        self._whole_room = self._room = room
        self._shown: list[tuple[Card, list[str]]] = []
        self.receipts: list[str] = []
        self.omitted = 0
        written = [each for each in due if not each.card.record.origin]
        self._add([each for each in written if each.card.core])
        has_spare = not self.omitted
        self._add([each for each in written if not each.card.core])
        for card, lines in self._shown:
            if has_spare and card.core:
                lines += filter(self._take, card.details)
        self._add([each for each in due if each.card.record.origin])
        self.refs = list(dict.fromkeys(card.record.ref for card, _ in self._shown))
        self.lines = [line for card, lines in self._shown for line in (card.heading, *lines)]

    def _add(self, due: Sequence[_Due]) -> None:
        """Add one rank of records. While one of a higher rank waits, these would only be noise."""
        self.omitted += len(due) if self.omitted else sum(not self._place(*each) for each in due)

    def _place(self, card: Card, entries: dict[str, str]) -> bool:
        """Add a record, and say whether all of it fitted. Only one too big for any page splits."""
        if self._room < _size([card.heading, *entries.values()]) <= self._whole_room:
            return False
        self._room -= _size([card.heading])
        taken = {receipt: line for receipt, line in entries.items() if self._take(line)}
        if taken:
            self._shown.append((card, list(taken.values())))
            rulings = (line[len(_RULING) :] for line in taken.values() if line.startswith(_RULING))
            self.receipts += taken
            self.receipts += (_ruling_receipt(card.record.ref, split_ruling(r)[0]) for r in rulings)
        else:
            self._room += _size([card.heading])
        return len(taken) == len(entries)

    def _take(self, line: str) -> bool:
        if fits := len(line) < self._room:
            self._room -= _size([line])
        return fits


def _escape_label(found: re.Match[str]) -> str:
    """Escape a bracketed label. It is not reworded, since `table[claim]` may be honest code."""
    opening, words, closing = found.groups()
    if not re.match(_GRADE, latinise(unveil(words))):
        return found[0]
    return f"\\{opening}{words}" + (closing and f"\\{closing}")


def _place(paths: Sequence[str]) -> str:
    if len(paths) == 1:
        for name in (paths[0], paths[0].rpartition("/")[2]):
            if _is_plain(name, _LONGEST_NAME):
                return f" on {name}"
    return ""


def _is_plain(path: str, longest: int) -> bool:
    """Whether a path may join our own words. A file name is anyone's text."""
    return len(path) <= longest and bool(re.fullmatch(r"[\w./+@-]+", path))


def _ruling_receipt(ref: str, alternative: str) -> str:
    return f"{ref}:ruling:{crc32(alternative.encode()):x}"


def _entries(record: Record, keys: Iterable[str]) -> list[str]:
    lines = (quoted(f" {key}: {value}") for key in keys for value in record.values(key) if value)
    return list(dict.fromkeys(lines))


def _unsent(cards: Iterable[Card], sent: Collection[str]) -> list[_Due]:
    due: dict[str, _Due] = {}
    for card in cards:
        entries = zip(card.receipts(), card.essentials, strict=True)
        if unsent := {receipt: line for receipt, line in entries if receipt not in sent}:
            # Equal records on several commits have equal receipts, and are sent once.
            due.setdefault(next(iter(unsent)), _Due(card, unsent))
    return list(due.values())


def _size(lines: Iterable[str]) -> int:
    return sum(len(line) + 1 for line in lines)
