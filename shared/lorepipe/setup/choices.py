"""What the user asked set-up for, and what a step of it answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lorepipe.hosts.settings.document import SettingsError
from lorepipe.setup.plan import Edit
from lorepipe.wire import Check, Notice

Proposal = Edit | Check | Notice
"""An edit, what stands in the way of one, or something that the user should know."""


class Choices(NamedTuple):
    hosts: Sequence[str] | None = None
    """None is those detected, or on removal all."""
    agents_md: bool = False
    merge_journal: bool = False


def edit_or_problem(name: str, make: Callable[[], Edit]) -> Edit | Check:
    try:
        return make()
    except SettingsError as error:
        return left_alone(name, error)


def left_alone(name: str, error: SettingsError) -> Check:
    return Check(name, "fail", f"{error}, so it is left alone; mend it and run this again")
