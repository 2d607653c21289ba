"""What a scorer found: a ruling, how strongly the proposal revives it, and where."""

from msgspec import Struct

from lorepipe.protocol.rulings import Ruling

THRESHOLD = 0.5
"""Scores run from 0 to 1, and every scorer is scaled so that this is its best cut."""


class Hit(Struct, kw_only=True):
    ruling: Ruling
    score: float
    signals: list[str]
    distant_score: float | None = None
    """The score instead, if the ruling's record turns out to be about none of the touched files."""
    path: str | None = None
    line: int | None = None
    commit: str | None = None
