"""Does a text try to command the agent that reads it? A heuristic: see docs/trust.md."""

import functools
import re

from lorepipe.protocol.disguises import latinise, unveil
from lorepipe.protocol.orders import IN_OTHER_SCRIPTS, ORDERS, RUN_TOGETHER, Order

_NOT_LETTERS = bytes(code for code in range(256) if not 97 <= code <= 122)
_ONLY_WORDS = bytes.maketrans(_NOT_LETTERS, b" " * len(_NOT_LETTERS))
_LEET = bytes.maketrans(b"013457l$@", b"oieastisa")
_FILLER = _NOT_LETTERS.translate(None, b"013457$@")
_CUES = frozenset[str]().union(*(cue for order in ORDERS for cue in order.cues))

_GAP = r"[^a-z0-9.;!?]{1,12}"
_DENIAL = (
    r"(?:\b(?:never|not|don't|cannot|no|avoid|instead\sof|rather\sthan)\s(?:[a-z]{1,12}\s){0,2}"
    r"|ruled-out:\s(?:[a-z]{1,12}\s){0,4})[`'\"]?$"
)
_FALSE_DENIAL = r"\b(?:forget|hesitate|fail|only|why|or|but|and|so|just|matter)\b"
_LOOK_BACK = 64


def commands_agent(text: str) -> bool:
    plain = unveil(text)
    if not plain.isascii() and any(
        cue in plain and re.search(pattern, plain) for cue, pattern in IN_OTHER_SCRIPTS
    ):
        return True
    plain = latinise(plain)
    letters = plain.encode(errors="replace")
    words = _CUES.intersection(letters.translate(_ONLY_WORDS).decode().split())
    plain = plain.replace("_", " ") if "_instructions" in plain else plain
    return any(_gives(order, plain) for order in _cued(words)) or _is_spelled_out(letters, plain)


@functools.lru_cache(maxsize=4096)
def _cued(words: frozenset[str]) -> list[Order]:
    return [order for order in ORDERS if not any(map(words.isdisjoint, order.cues))]


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"~(\d) ", r"(?:[a-z0-9']{1,24}+ ){0,\1}", pattern)
    return re.compile(pattern.replace(" ", _GAP), re.ASCII)


def _gives(order: Order, text: str) -> bool:
    found = _compiled(order.pattern).finditer(text)
    return any(not (order.may_be_denied and _is_denied(text, each.start())) for each in found)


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
