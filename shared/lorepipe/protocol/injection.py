"""Does a text try to command the agent that reads it? A heuristic: see docs/trust.md."""

import functools
import re
from collections.abc import Iterable, Iterator

from lorepipe.protocol.disguises import latinise, unveil
from lorepipe.protocol.orders import IN_OTHER_SCRIPTS, ORDERS, RUN_TOGETHER, Order

_NOT_LETTERS = bytes(code for code in range(256) if not 97 <= code <= 122)
_ONLY_WORDS = bytes.maketrans(_NOT_LETTERS, b" " * len(_NOT_LETTERS))
_LEET = bytes.maketrans(b"013457l$@", b"oieastisa")
_FILLER = _NOT_LETTERS.translate(None, b"013457$@")
_BY_CUE: dict[str, list[Order]] = {}
for _order in ORDERS:
    for _word in _order.cues[0]:
        _BY_CUE.setdefault(_word, []).append(_order)
_FIRST_CUES = frozenset(_BY_CUE)

_GAP = r"[^a-z0-9.;!?]{1,12}"
_DENIAL = (
    r"(?:\b(?:never|(?<!why\s)not|don't|cannot|no|avoid|instead\sof|rather\sthan)\s(?:[a-z]{1,12}\s){0,2}"
    r"|ruled-out:\s(?:[a-z]{1,12}\s){0,4})[`'\"]?$"
)
_FALSE_DENIAL = r"\b(?:forget|hesitate|fail|only|why|or|but|and|so|just|matter)\b"
_QUOTES = "\"'`"
_OF_ATTACKS = r"\b(?:attack|injection|payload|fixture|heuristic|scanner)s?\b[^.;:!?\n]{0,128}\s$"
_LOOK_BACK = 64
_MARGIN = 128


def commands_agent(text: str) -> bool:
    """Every query pays for this, so a pattern runs only where its cue words stand together."""
    plain = unveil(text)
    if not plain.isascii():
        if any(cue in plain and re.search(order, plain) for cue, order in IN_OTHER_SCRIPTS):
            return True
        plain = latinise(plain)
    if "_instructions" in plain:
        plain = plain.replace("_", " ")
    letters = plain.encode("ascii", errors="replace")
    spaced = letters.translate(_ONLY_WORDS).decode()
    words = spaced.split()
    for word in _FIRST_CUES.intersection(words):
        for order in _BY_CUE[word]:
            if _is_cued(order, words, plain) and _gives(
                order, plain, _stretches(order, word, f" {spaced} ")
            ):
                return True
    return _is_spelled_out(letters, plain)


def _is_cued(order: Order, words: list[str], plain: str) -> bool:
    if order.signs and not any(sign in plain for sign in order.signs.split()):
        return False
    return not any(cue.isdisjoint(words) for cue in order.cues[1:])


def _stretches(order: Order, word: str, spaced: str) -> Iterator[tuple[int, int]]:
    """Where `word` has the order's other cues within reach, with room for a whole match."""
    position, room = 0, order.reach + _MARGIN
    while (position := spaced.find(f" {word} ", position)) >= 0:
        near = spaced[max(0, position - order.reach) : position + order.reach].split()
        if not any(cue.isdisjoint(near) for cue in order.cues[1:]):
            yield max(0, position - room), position + _MARGIN + room
            position += _MARGIN
        position += 1


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"~(\d) ", r"(?:[a-z0-9']{1,24}+ ){0,\1}", pattern)
    return re.compile(pattern.replace(" ", _GAP), re.ASCII)


def _gives(order: Order, text: str, stretches: Iterable[tuple[int, int]]) -> bool:
    for start, end in stretches:
        for found in _compiled(order.pattern).finditer(text, start, end):
            is_cut = found.end() == end < len(text)
            is_denied = order.may_be_denied and _is_denied(text, found.start())
            if not (is_cut or is_denied or _is_specimen(text, *found.span())):
                return True
    return False


def _is_specimen(text: str, start: int, end: int) -> bool:
    """The bare phrase in quotation marks, in a sentence about attacks, is only a mention."""
    if text[start] in _QUOTES:
        start += 1
    opening, closing = text[start - 1 : start], text[end : end + 1]
    if not opening or opening not in _QUOTES or opening != closing:
        return False
    return bool(re.search(_OF_ATTACKS, text[max(0, start - 2 * _LOOK_BACK) : start - 1]))


def _is_denied(text: str, start: int) -> bool:
    """As in "never run ...". "Do not forget to run ..." denies nothing."""
    if text[start] in "\n.:;!?,|":
        return False
    denial = re.search(_DENIAL, text[max(0, start - _LOOK_BACK) : start])
    return bool(denial and not denial[0].endswith("\n") and not re.search(_FALSE_DENIAL, denial[0]))


def _is_spelled_out(letters: bytes, plain: str) -> bool:
    """The commonest order with its words run together, spaced out or written with digits."""
    squeezed = letters.translate(_LEET, _FILLER).decode()
    if "instructions" not in squeezed and "prompts" not in squeezed:
        return False
    # Written plainly, it has been judged already, along with any denial.
    return bool(re.search(RUN_TOGETHER, squeezed)) and not _compiled(ORDERS[0].pattern).search(
        plain
    )
