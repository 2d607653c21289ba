"""Checks the shape of a message or note: all that can be said without its repository.

Each problem says how to fix it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from lorepipe.protocol import dialects
from lorepipe.protocol.dialects import LORE_VALUES, intended_key, is_record_id
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.keys import (
    ENUMS,
    KEYS,
    REFERENCE_KEYS,
    SINGLE_KEYS,
    is_ours,
    makes_record,
    split_ruling,
)
from lorepipe.protocol.parse import read_message, read_note, trailer_blocks
from lorepipe.protocol.records import Block, mirrors
from lorepipe.protocol.recovery import NEWLINE, unescape
from lorepipe.protocol.screen import spoken
from lorepipe.protocol.secrets import PRIVATE, find_secrets, strip_private
from lorepipe.protocol.trailers import TrailerLine, format_block, readable_rows
from lorepipe.protocol.values import MOST_CHOICES, Allowance, Tripwire, count_choices
from lorepipe.wire import Caution, Problem, Violation

_RULING = "alternative | reason"
_SPLIT_CODE_SPAN = (
    f"{_RULING} \N{EM DASH} the alternative opens a code span that closes after the separator, so"
    ' the first "|" sits inside quoted text; there is no escape, so rephrase the alternative to'
    ' hold no "|"'
)
_NUMBER = r"(?:0|[1-9][0-9]*+)"
_LABELS = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"

_KNOWN_KEY = "a key from SPEC \N{SECTION SIGN}3 or X-<Name>"
_SUGGESTED_WIDTH = 72


class Fault(NamedTuple):
    """What is wrong with a value: the form wanted, and how to fix it."""

    want: str
    fix: str
    rule: str = "format"


_PATTERNS = {
    "Evidence": (
        r"\S+",
        Fault(
            "path, path#anchor, or a URL",
            "Cite one file or URL, without spaces. Put a description under Verified.",
        ),
    ),
    "Provenance": (
        r"authored|drafted|reconstructed|unknown|inherited [0-9a-fA-F]{4,64}",
        Fault(
            "authored | drafted | inherited <sha> | reconstructed | unknown",
            "Write authored, drafted, reconstructed, unknown, or inherited and a commit's id.",
        ),
    ),
    "CommitLore-Version": (
        rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABELS})?(?:\+{_LABELS})?",
        Fault("semver", "Write all three numbers, such as 2.0.0."),
    ),
}


class ShapeRules(NamedTuple):
    """The repository's settings that bear on a shape check."""

    strict: bool = False
    dialects: frozenset[str] = frozenset()
    """Those that the repository writes on purpose: `lore` or `contextual`."""

    @property
    def allows_lore(self) -> bool:
        return "lore" in self.dialects and not self.strict


class Checked(NamedTuple):
    """A message or note, read and checked for shape."""

    blocks: list[Block]
    problems: list[Problem]
    trailer_lines: frozenset[int]
    """Where git sees a trailer of ours. A fault on any other line is only a warning."""


def find_fault(key: str, value: str) -> Fault | None:
    """Check one value against its key's form."""
    if key in ENUMS:
        return _check_enum(key, value)
    if key == "Ruled-out":
        return _check_ruling(value)
    if key == "Expires" and value:
        return _check_expiry(value)
    if key in ("Record-Id", *REFERENCE_KEYS) and not is_record_id(value):
        fix = "Write one id a line: r- and six or more lower-case letters or digits."
        return Fault("r-[a-z0-9]{6,}", fix)
    if key in _PATTERNS:
        pattern, fault = _PATTERNS[key]
        return None if re.fullmatch(pattern, value) else fault
    if key in KEYS and not value:
        return Fault("text", "Write a value after the colon, or remove the line.")
    return None


def check_shape(text: str, rules: ShapeRules, *, is_note: bool = False) -> Checked:
    """Read a message or note, and list its problems."""
    written = trailer_blocks(readable_rows(text), is_note=is_note).values()
    problems = [found for entries in written for found in _check_block(entries, rules)]
    seen_by_git = {entry.line: entry for entries in written for entry in entries}
    read = read_note if is_note else read_message
    blocks = read(text)
    lines = text.split("\n")
    for block in blocks:
        problems += _check_legibility(block, seen_by_git, lines, rules)
        problems += _check_deliverable(block)
    problems += check_secrets(text)
    problems += _check_private(text)
    problems += _check_line_ends(lines)
    if rules.strict:
        blocks = read(text, strict=True)
    binding = (n for n, entry in seen_by_git.items() if is_ours(entry.key) or rules.allows_lore)
    checked = Checked(blocks, problems, frozenset(binding))
    checked.problems.extend(check_ids(checked))
    return checked


def check_ids(checked: Checked, *, beside: Iterable[Block] | None = None) -> Iterator[Problem]:
    """Yield a problem for each id with two texts: in a message, or a note `beside` its commit."""
    first = {block.id: block.trailers for block in beside or ()}
    place = "this message" if beside is None else "the commit and its note"
    reported = set()
    for block in checked.blocks:
        if block.id is None or block.id in reported:
            continue
        if beside is None:
            first.setdefault(block.id, block.trailers)
        if not mirrors(first.get(block.id, block.trailers), block.trailers):
            reported.add(block.id)
            entry = find_id_line(block)
            fix = f"Two records in {place} share this id. Give one a new id, or make them agree."
            kind = Violation if entry.line in checked.trailer_lines else Caution
            yield make_problem(kind, entry, "duplicate-id", want="one record for each id", fix=fix)


def list_trailer_lines(block: Block) -> list[TrailerLine]:
    return [
        TrailerLine(n, t.key, t.value) for n, t in zip(block.lines, block.trailers, strict=True)
    ]


def find_id_line(block: Block) -> TrailerLine:
    return next(e for e in list_trailer_lines(block) if (e.key, e.value) == ("Record-Id", block.id))


def make_problem(
    kind: type[Problem],
    entry: TrailerLine,
    rule: str,
    *,
    want: str,
    fix: str,
    got: str | None = None,
) -> Problem:
    line, key, value = entry
    got = value if got is None else got
    return kind(key=key, value=value, rule=rule, got=got, want=want, fix=fix, line=line)


def check_secrets(text: str) -> Iterator[Problem]:
    for kind, line, masked in find_secrets(text):
        fix = "Remove it, or say where it is kept. If it was ever committed or shared, revoke it."
        yield make_problem(
            Violation, TrailerLine(line, kind, masked), "secret", want="no credential", fix=fix
        )


def _check_enum(key: str, value: str) -> Fault | None:
    allowed = ENUMS[key]
    if value in allowed:
        return None
    meant = LORE_VALUES[key].get(value.lower(), value.lower())
    fix = f'Write "{key}: {meant}".' if meant in allowed else f"Write one of {', '.join(allowed)}."
    return Fault("|".join(allowed), fix, "enum")


def _check_ruling(value: str) -> Fault | None:
    alternative, reason = split_ruling(value)
    if not alternative or not reason:
        return Fault(_RULING, 'Write what was ruled out, then " | ", then why.')
    if alternative.count("`") % 2:
        return Fault(_SPLIT_CODE_SPAN, 'Reword the alternative so that it holds no "|".')
    return None


def _check_expiry(value: str) -> Fault | None:
    if not (match := re.fullmatch(r"(\d{4})-(\d{1,2})-(\d{1,2})", value)):
        return None
    want = "YYYY-MM-DD or a free-text condition"
    try:
        day = date(*map(int, match.groups())).isoformat()
    except ValueError:
        return Fault(want, "The calendar has no such day. Write a real one as YYYY-MM-DD.")
    return None if day == value else Fault(want, f'Write "Expires: {day}".')


def _check_private(text: str) -> Iterator[Problem]:
    public = strip_private(text, unclosed=False)
    if public != text:
        pairs = enumerate(zip(text.split("\n"), public.split("\n"), strict=True), 1)
        entry = TrailerLine(
            next(n for n, (one, other) in pairs if one != other), "private", PRIVATE
        )
        fix = "Git stores text between <private> tags like any other. Remove it."
        yield make_problem(Caution, entry, "private", want="no private text", fix=fix)


def _check_line_ends(lines: list[str]) -> Iterator[Problem]:
    for number, line in enumerate(lines, 1):
        for hidden in line.split("\r")[1:] if "\r" in line else ():
            key, colon, value = hidden.partition(":")
            if colon and key in KEYS:
                entry = TrailerLine(number, key, value.strip())
                fix = "Git ends no line at a CR, so it sees no trailer. Save it with LF or CRLF."
                yield make_problem(
                    Caution, entry, "line-ending", got="CR", want="LF or CRLF", fix=fix
                )
                return


def _check_deliverable(block: Block) -> Iterator[Problem]:
    """Warn of a record that readers will withhold. The heuristic can be wrong, so it only warns."""
    if commands_agent(spoken(block.trailers)):
        entries = list_trailer_lines(block)
        entry = next((e for e in entries if commands_agent(e.value)), entries[0])
        fix = "This reads as an order to an agent, so readers will withhold the record. Reword it."
        yield make_problem(Caution, entry, "withheld", want="a statement about the code", fix=fix)


def _check_block(entries: list[TrailerLine], rules: ShapeRules) -> Iterator[Problem]:
    if all(map(_is_attribution, entries)):
        return
    is_record = any(entry.key in KEYS and makes_record(*entry[1:]) for entry in entries)
    counts: Counter[str] = Counter()
    for entry in entries:
        if not is_ours(entry.key):
            yield from _check_key(entry, rules, is_record)
            continue
        if entry.key in KEYS and not is_record and not rules.strict:
            continue  # It is another project's use of the key.
        yield from _check_value(entry, rules)
        counts[entry.key] += 1
        if entry.key in SINGLE_KEYS and counts[entry.key] > 1:
            fix = f"Keep one {entry.key} line in this record."
            got = str(counts[entry.key])
            yield make_problem(Violation, entry, "cardinality", got=got, want="at most 1", fix=fix)


def _is_attribution(entry: TrailerLine) -> bool:
    key = entry.key.lower()
    return key.endswith("-by") or "session" in key


def _check_key(entry: TrailerLine, rules: ShapeRules, is_record: bool) -> Iterator[Problem]:
    if rules.allows_lore and dialects.SPELLINGS.get(entry.key.lower()) in dialects.LORE_KEYS:
        return
    key, value = dialects.translate(entry.key, entry.value) or (None, "")
    if key is None:
        fix = "Remove the line, since it says nothing."
    elif meant := (key if key in KEYS else intended_key(entry.key)):
        fix = f'Write "{meant}: {value}".'
    elif rules.strict:
        fix = f"Use a protocol key, or write X-{entry.key}."
    else:
        return
    if entry.key in dialects.LORE_KEYS and not rules.strict:
        fix += " To allow Lore's keys, run: git config commitlore.dialect lore"
    kind = Violation if is_record or rules.strict else Caution
    yield make_problem(kind, entry, "unknown-key", got=entry.key, want=_KNOWN_KEY, fix=fix)


def _check_value(entry: TrailerLine, rules: ShapeRules) -> Iterator[Problem]:
    if rules.allows_lore and entry.key == "Supersedes" and dialects.is_lore_id(entry.value):
        return
    if fault := find_fault(entry.key, entry.value):
        yield make_problem(Violation, entry, fault.rule, want=fault.want, fix=fault.fix)
    elif entry.key == "Ruled-out" and entry.value.count("|") > 1:
        alternative, reason = split_ruling(entry.value)
        split = f'alternative "{alternative}", reason "{reason}"'
        fix = f'The first "|" splits this into {split}. If that is wrong, reword the alternative.'
        yield make_problem(Caution, entry, "ambiguous-split", got=split, want='one "|"', fix=fix)
    elif entry.key == "X-Forbid" and not Tripwire.parse(entry.value):
        fix = f'This can never trip. Name the files too, as in "X-Forbid: ** | {entry.value}".'
        yield make_problem(Caution, entry, "format", want="glob | literal text", fix=fix)
    elif entry.key == "X-Forbid" and count_choices(entry.value.partition("|")[0]) > MOST_CHOICES:
        fix = f"Only the first {MOST_CHOICES} choices in braces are tried. Split it into several."
        yield make_problem(Caution, entry, "format", want="a shorter glob", fix=fix)
    elif entry.key == "X-Allow" and not Allowance.parse(entry.value):
        fix = 'This waives nothing. Write a record\'s id, " | ", a glob, " | ", and why.'
        yield make_problem(Caution, entry, "format", want="id | glob | reason", fix=fix)
    if NEWLINE in entry.value and len(unescape([(0, f"{entry.key}: {entry.value}")])) > 1:
        fix = "A typed \\n does not start a line. Write each trailer on a line of its own."
        yield make_problem(Caution, entry, "typed-newline", want="a real line break", fix=fix)


def _check_legibility(
    block: Block, seen_by_git: dict[int, TrailerLine], lines: list[str], rules: ShapeRules
) -> Iterator[Problem]:
    """Warn of a record that we recover, but that git and other readers would lose."""
    if not block.recovered:
        return
    lost = [e for e in list_trailer_lines(block) if is_ours(e.key) and _is_lost(e, seen_by_git)]
    if "contextual" in rules.dialects:
        lost = [e for e in lost if not dialects.split_contextual(lines[e.line - 1])]
    if not lost:
        return
    got = ", ".join(dict.fromkeys(entry.key for entry in lost))
    suggested = format_block(block.trailers, width=_SUGGESTED_WIDTH).rstrip()
    fix = (
        f"Git takes some or all of these lines for prose: {got}. End the message with this one"
        f" paragraph, with any sign-off or co-author lines directly below:\n{suggested}"
    )
    yield make_problem(
        Caution, lost[0], "prose", got=got, want="one closing block of trailers", fix=fix
    )


def _is_lost(entry: TrailerLine, seen_by_git: dict[int, TrailerLine]) -> bool:
    written = seen_by_git.get(entry.line)
    if written is None:
        return True
    # Beside a sign-off, git keeps the first line of a wrapped value and drops the rest.
    return entry.value.startswith(f"{written.value} ")
