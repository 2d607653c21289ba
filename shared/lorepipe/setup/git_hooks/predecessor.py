"""CommitLore's own hooks, which ours replace until they are uninstalled."""

import os

from lorepipe.setup.git_hooks.draft import Draft
from lorepipe.setup.git_hooks.places import Place

_NAMES = ("commit-msg", "prepare-commit-msg", "post-commit", "pre-push")
_CHAINED = ".commitlore-chained"


def installed(place: Place, draft: Draft) -> list[str]:
    return [
        name
        for name in _NAMES
        if f"\n# commitlore:{name}:v".encode() in draft.read(_path(place, name, draft))
    ]


def retire(place: Place, draft: Draft) -> None:
    for name in installed(place, draft):
        path = _path(place, name, draft)
        draft.move(path, _kept(place, name), f"set CommitLore's {name} hook aside")
        if draft.exists(chained := os.path.join(place.folder, name + _CHAINED)):
            draft.move(chained, path, "your hook, back from behind CommitLore's")


def restore(place: Place, draft: Draft) -> None:
    for name in _NAMES:
        if not draft.exists(kept := _kept(place, name)) or name in installed(place, draft):
            continue
        path, chained = _path(place, name, draft), os.path.join(place.folder, name + _CHAINED)
        if draft.exists(path) and not draft.exists(chained):
            draft.move(path, chained, "your hook, behind CommitLore's as before")
        if not draft.exists(path):
            draft.move(kept, path, "put CommitLore's hook back")


def _path(place: Place, name: str, draft: Draft) -> str:
    return place.entry(name, draft) if place.owner == "clone" else os.path.join(place.folder, name)


def _kept(place: Place, name: str) -> str:
    return os.path.join(place.private, f"{name}.commitlore")
