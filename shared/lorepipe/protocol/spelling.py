"""Telling a mistyped protocol key from a key that belongs to someone else."""

from lorepipe.protocol.vocabulary import KEYS

_BY_LETTERS = {key.lower().replace("-", ""): key for key in KEYS}
_BY_LETTERS |= {"warning": "Warn", "limitation": "Limit", "expiry": "Expires"}
_LONG_KEY = 9


def intended_key(key: str) -> str | None:
    """The protocol key that `key` nearly is."""
    letters = key.lower().replace("-", "")
    if letters in _BY_LETTERS:
        return _BY_LETTERS[letters]
    for known, spelling in _BY_LETTERS.items():
        slips = 2 if len(known) >= _LONG_KEY else 1
        # With another first letter it is another word: `Last` is not `Blast`.
        if letters[:1] == known[0] and _within(letters, known, slips):
            return spelling
    return None


def _within(a: str, b: str, slips: int) -> bool:
    """Whether that many added, lost, changed or swapped letters turn one into the other."""
    if a == b:
        return True
    if not slips or abs(len(a) - len(b)) > slips:
        return False
    while a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    repairs = (a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1:2] + a[:1] + a[2:], b)
    return any(_within(x, y, slips - 1) for x, y in repairs)
