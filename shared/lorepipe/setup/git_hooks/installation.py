"""The edits that install our hooks, and those that undo them."""

import os
from collections.abc import Iterable
from itertools import count

from lorepipe.git.repository import Repository
from lorepipe.setup.git_hooks import managers, predecessor, scripts
from lorepipe.setup.git_hooks.draft import Draft
from lorepipe.setup.git_hooks.places import Place
from lorepipe.setup.git_hooks.scripts import CHAINED
from lorepipe.setup.git_hooks.sections import Sections
from lorepipe.setup.git_hooks.table import HOOKS, Hook
from lorepipe.setup.launcher import installed_command
from lorepipe.setup.plan import Edit

_RENAMED_BY_MANAGERS = (".legacy", ".old")  # By pre-commit, and by lefthook.


def install(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Edit]:
    """To be applied in order. Raises, with the mend, where git would not run our hooks."""
    place, draft = Place.of(repo), Draft()
    tool = installed_command("cl-hook")
    if place.owner != "others":
        predecessor.retire(place, draft)
    for hook in hooks:
        script = scripts.script(hook, tool)
        entry = place.entry(hook.name, draft)
        if place.owner != "clone":
            _join(repo, place, hook, draft)
        elif managers.is_lefthooks(draft.read(entry)):
            managers.join_lefthook(repo, place, hook, draft)
        private = os.path.join(place.private, hook.name)
        via_lefthook = scripts.is_called_by(draft.read(managers.lefthook_settings(repo)), hook)
        if place.owner != "clone" or via_lefthook:
            draft.write_script(private, script, hook.purpose)
        if place.owner == "clone":
            _make_room(entry, os.path.join(place.folder, hook.name), draft)
            draft.write_script(entry, script, hook.purpose)
    return draft.edits


def uninstall(repo: Repository, hooks: Iterable[Hook] = HOOKS) -> list[Edit]:
    """To be applied in order."""
    place, draft = Place.of(repo), Draft()
    # core.hooksPath may have been set since we were installed.
    default = os.path.join(os.path.dirname(place.private), "hooks")
    folders = dict.fromkeys([default, place.folder] if place.owner == "clone" else [default])
    for hook in hooks:
        for folder in folders:
            _give_back(os.path.join(folder, hook.name), draft)
    Sections(draft, place.private).remove_all()
    home = place._replace(folder=default, owner="clone") if place.owner == "others" else place
    predecessor.restore(home, draft)
    for folder in folders:
        draft.delete(folder + CHAINED, "the links through which your hooks ran")
    draft.delete(place.private, "our hooks' own files")
    return draft.edits


def _join(repo: Repository, place: Place, hook: Hook, draft: Draft) -> None:
    try:
        managers.join_hook(repo, place, hook, draft)
    except managers.UnreachableError:
        if not hook.is_optional:
            raise


def _make_room(entry: str, path: str, draft: Draft) -> None:
    if scripts.is_ours(draft.read(f"{path}.old")):
        draft.delete(f"{path}.old", "our hook, which lefthook displaced")
    if not draft.exists(entry) or scripts.is_ours(draft.read(entry)):
        return
    chained = path + CHAINED
    if draft.exists(chained) and draft.read(chained) != draft.read(entry):
        # Something overwrote our script, as it would have overwritten this hook.
        spare = next(name for n in count(1) if not draft.exists(name := f"{chained}.{n}"))
        draft.move(chained, spare, "an earlier hook of yours, since replaced; it no longer runs")
    detail = f"your {os.path.basename(path)} hook, which still runs first"
    draft.move(entry, chained, detail, lingers=True)


def _give_back(path: str, draft: Draft) -> None:
    chained = path + CHAINED
    places = (path + suffix for suffix in ("", *_RENAMED_BY_MANAGERS))
    ours = [each for each in places if scripts.is_ours(draft.read(each))]
    has_theirs = draft.exists(chained)
    for each in ours:
        # Theirs takes our place in one step, so that git is never without it.
        if each != path or not has_theirs:
            draft.delete(each, "our hook")
    if not has_theirs:
        return
    if path in ours or not draft.exists(path):
        draft.move(chained, path, "your hook, as it was")
    elif draft.read(chained) == draft.read(path):
        draft.delete(chained, "a copy of the hook that is now in place")
    elif ours:
        draft.move(chained, ours[0], "your hook, where its manager keeps it")
