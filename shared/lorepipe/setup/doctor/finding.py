"""What an examination reports."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lorepipe.setup.choices import Proposal
from lorepipe.setup.plan import Edit
from lorepipe.wire import Check, Notice

Remedy = Callable[[], Iterable[Edit]]
"""What `--fix` may do unasked: nothing that widens trust, uses the network or loses work."""


class Finding(NamedTuple):
    check: Check
    remedy: Remedy | None = None


def edits_among(proposals: Iterable[Proposal]) -> list[Edit]:
    """Mends are init's own steps, so that `init --remove` undoes them too."""
    return [each for each in proposals if not isinstance(each, Check | Notice)]


def passed(name: str, detail: str) -> Finding:
    return Finding(Check(name, "pass", detail))


def skipped(name: str, detail: str, fix: str = "") -> Finding:
    return Finding(Check(name, "skip", detail, fix))


def warned(name: str, detail: str, fix: str, remedy: Remedy | None = None) -> Finding:
    return Finding(Check(name, "warn", detail, fix), remedy)


def failed(name: str, detail: str, fix: str, remedy: Remedy | None = None) -> Finding:
    return Finding(Check(name, "fail", detail, fix), remedy)
