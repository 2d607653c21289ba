"""Where Lore keeps its decision files."""

import os
from collections.abc import Iterator

from lorepipe.decoding import decode_path
from lorepipe.errors import LorepipeError
from lorepipe.wire import Gap

_NAME = ".lore"
_TIERS = ("decisions", "staging")  # The settled word on a commit comes first.


def find_folder(given: str | None, root: str | None) -> str:
    """The folder named, or the `.lore` in it. By default, the nearest one up to `root`."""
    if given is not None:
        if not os.path.isdir(given):
            raise LorepipeError(f"{given or 'an empty name'} is not a folder; name Lore's {_NAME}")
        inner = os.path.join(given, _NAME)
        return inner if os.path.isdir(inner) else given
    place = os.getcwd()
    while not os.path.isdir(found := os.path.join(place, _NAME)):
        if place in (root, os.path.dirname(place)):
            raise LorepipeError(f"no {_NAME} folder is here or above; name it: --from-lore DIR")
        place = os.path.dirname(place)
    return os.path.relpath(found)


def files_in(folder: str) -> Iterator[str | Gap]:
    """`folder` is a `.lore`, or one of the folders inside it that hold decisions."""
    tiers = [path for tier in _TIERS if os.path.isdir(path := os.path.join(folder, tier))]
    parts = os.path.abspath(folder).split(os.sep)
    if not tiers and parts[-1] != _NAME:
        if set(_TIERS).isdisjoint(parts) and not any(map(is_yaml, os.listdir(folder))):
            raise LorepipeError(f"{folder} holds no decisions or staging; name Lore's {_NAME}")
        tiers = [folder]
    for tier in tiers:
        failures: list[OSError] = []
        # A branch's name may hold slashes, so staging has any depth.
        for place, _, names in sorted(os.walk(tier, onerror=failures.append)):
            yield from (os.path.join(place, name) for name in sorted(names) if name[0] != ".")
        for error in failures:
            yield Gap("unreadable-folder", f"{shown_name(error.filename)}: {error.strerror}")


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def shown_name(path: str) -> str:
    return decode_path(os.fsencode(os.path.normpath(path)))
