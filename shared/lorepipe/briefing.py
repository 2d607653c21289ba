"""Render records as the text that an agent reads, most useful first and within a budget.

Our own words around the records are facts, never orders, and take at most 40 tokens.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple
from zlib import crc32

from lorepipe.protocol.injection import latinise, unveil
from lorepipe.protocol.values import with_folders
from lorepipe.text import escape_controls
from lorepipe.wire import Context, Record

_LONGEST_NAME = 28
_OPENING = "[\uff3b\u3010\u3014\u27e6"
_CLOSING = "]\uff3d\u3011\u3015\u27e7"
_BRACKETED = "([{0}])([^{0}{1}]*+)([{1}]?)".format(re.escape(_OPENING), re.escape(_CLOSING))
_GRADE = r"\W*+(?:directive|claim|blocked|trusted|verified)\b"

CORE_KEYS = ("Ruled-out", "Warn", "Limit", "X-Forbid")
_DETAIL_KEYS = ("Unverified", "Blast", "Undo", "Certainty", "Verified")
_LABELLED_FLAGS = ("reverted", "review")
_UNMERGED = " (branch only)"
_FILES_IN_A_FOLDER = 16  # A guess that ranks a folder's rule among the commits of that size.

DEFAULT_BUDGET = 800
CHARACTERS_PER_TOKEN = 4


class Card(NamedTuple):
    """A record as lines of text. Each entry is one line, whatever its value holds."""

    record: Record
    label: str
    core: list[str]
    details: list[str]

    @property
    def essentials(self) -> list[str]:
        return self.core or self.details

    def receipts(self) -> list[str]:
        """Return a name for each essential entry, which changes when anything on the card does."""
        label = self.label.removesuffix(_UNMERGED)  # A merge is no reason to send it again.
        version = crc32("\n".join([label, *self.core, *self.details]).encode())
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
    return f"Decisions{_place(paths)} (directive: trusted author; claim: unverified)"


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


def card_of(record: Record) -> Card:
    """Lay a record out as a label and lines."""
    flags = [flag for flag in _LABELLED_FLAGS if flag in record.flags]
    label = f"[{', '.join([record.trust, *flags])}] {quoted(record.ref)}"
    if record.tier == "branch":
        label += _UNMERGED
    custom = (t.key for t in record.trailers if t.key.startswith("X-") and t.key != "X-Scope")
    details = [*_DETAIL_KEYS, *(key for key in dict.fromkeys(custom) if key not in CORE_KEYS)]
    if "review" in flags:
        details.insert(0, "Expires")
    return Card(record, label, _entries(record, CORE_KEYS), _entries(record, details))


def by_priority(
    cards: Iterable[Card], paths: Sequence[str], first: Collection[str] = ()
) -> list[Card]:
    """Sort cards, the most useful first. `first` names the records about the very lines in use."""
    folders = set(with_folders(paths)) - set(paths)

    def rank(card: Card) -> tuple[bool, bool, bool, int, bool]:
        record = card.record
        breadth = len(record.paths) + _FILES_IN_A_FOLDER * len(folders.intersection(record.paths))
        return (
            "reverted" in record.flags,
            not card.core,
            record.ref not in first,
            # By powers of two, so that among commits of a like size the newer one wins.
            (breadth or _FILES_IN_A_FOLDER).bit_length(),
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
    partial: bool = False,
) -> Briefing:
    """Render the active records in at most `budget` tokens. With no records there is no text."""
    active = [r for r in records if r.lifecycle == "active" and "orphaned" not in r.flags]
    blocked = {f"{r.ref}:withheld" for r in active if r.trust == "blocked"}.difference(sent)
    cards = by_priority((card_of(r) for r in active if r.trust != "blocked"), paths, first)
    due = _unsent(cards, sent)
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


def symbols_own(records: Iterable[Record], asked: Sequence[str]) -> set[str]:
    """Return the refs of the records about symbols in the files `asked`, not whole files."""

    def is_asked(symbol: str) -> bool:
        files = (symbol[:at] for at, character in enumerate(symbol) if character == "#")
        return any(n == f or n.startswith((f"{f}#", f"{f}:")) for f in files for n in asked)

    return {record.ref for record in records if any(map(is_asked, record.symbols or ()))}


class _Page:
    """Fills a budget with whole records while they fit, and then with their details."""

    def __init__(self, room: int, due: Sequence[_Due]) -> None:
        self._whole_room = self._room = room
        self._shown: list[tuple[Card, list[str]]] = []
        self.receipts: list[str] = []
        self.omitted = sum(not self._place(*each) for each in due if each.card.core)
        # While a ruling, warning or limit waits, lesser entries would only be noise.
        has_spare = not self.omitted
        self.omitted += sum(
            not (has_spare and self._place(*each)) for each in due if not each.card.core
        )
        for card, lines in self._shown:
            if has_spare and card.core:
                lines += filter(self._take, card.details)
        self.refs = list(dict.fromkeys(card.record.ref for card, _ in self._shown))
        self.lines = [line for card, lines in self._shown for line in (card.label, *lines)]

    def _place(self, card: Card, entries: dict[str, str]) -> bool:
        """Add a record, and say whether all of it fitted. Only one too big for any page splits."""
        if self._room < _size([card.label, *entries.values()]) <= self._whole_room:
            return False
        self._room -= _size([card.label])
        taken = {receipt: line for receipt, line in entries.items() if self._take(line)}
        if taken:
            self._shown.append((card, list(taken.values())))
            self.receipts += taken
        else:
            self._room += _size([card.label])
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
    """Name the path only if it is short and plain: a file name is anyone's text."""
    if len(paths) == 1:
        for name in (paths[0], paths[0].rpartition("/")[2]):
            if len(name) <= _LONGEST_NAME and re.fullmatch(r"[\w./+@-]+", name):
                return f" on {name}"
    return ""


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
