"""Being called from hooks that are not ours to move: husky's, lefthook's, a project's, a user's."""

import os
import re
from shlex import quote

from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.setup.git_hooks import scripts
from lorepipe.setup.git_hooks.draft import EXECUTABLE, Draft
from lorepipe.setup.git_hooks.places import Place
from lorepipe.setup.git_hooks.sections import Sections
from lorepipe.setup.git_hooks.table import Hook

_SHELL = rb"#![^\n]*[/ ](?:ba|da|k|z|a)?sh\b"
_LEFTHOOK_LOCAL = "lefthook-local"


class UnreachableError(LorepipeError):
    """Git would not run our hook until the user acts. `command` is one way for them to."""

    def __init__(self, message: str, command: str) -> None:
        super().__init__(f"{message}, then try again")
        self.command = command


def join_hook(repo: Repository, place: Place, hook: Hook, draft: Draft) -> None:
    """Have the hook that git runs call our script."""
    path = place.entry(hook.name, draft)
    content = draft.read(path)
    if place.owner == "husky" and not os.path.isdir(place.folder):
        raise UnreachableError(
            f"git runs no hooks in this work tree, since husky's {place.folder} is missing;"
            " run `npx husky`",
            "npx husky",
        )
    if scripts.is_called_by(content, hook):
        return
    by_hand = f"add the line `{scripts.call(hook)}` to a shell script at {path}"
    if place.owner == "others":
        own = os.path.join(repo.common_dir, "hooks")
        leave = (
            f"rm {quote(own)}" if os.path.islink(own) else f"git config core.hooksPath {quote(own)}"
        )
        raise UnreachableError(
            f"git takes its hooks from {place.folder}, which other repositories may share; either"
            f" stop using that folder here with `{leave}`, or {by_hand}, which does nothing for"
            " the others",
            leave,
        )
    if draft.exists(path) and (obstacle := _obstacle(path, content, place)):
        edit = f"${{EDITOR:-vi}} {quote(path)}"
        raise UnreachableError(f"the project's {hook.name} hook {obstacle}; {by_hand}", edit)
    Sections(draft, place.private).add(
        path,
        scripts.call_sharing_stdin(hook),
        "call our hook, in clones that have it",
        at=_after_preamble(content),
        mode=EXECUTABLE,
    )


def is_lefthooks(content: bytes) -> bool:
    return b"call_lefthook" in content


def lefthook_settings(repo: Repository) -> str:
    """The file that lefthook merges over the project's, whose name it mirrors."""
    names = os.listdir(repo.directory)
    dot = "." if any(name.startswith(".lefthook.") for name in names) else ""
    present = sorted(name for name in names if name.lstrip(".").startswith(f"{_LEFTHOOK_LOCAL}."))
    return os.path.join(repo.directory, present[0] if present else f"{dot}{_LEFTHOOK_LOCAL}.yml")


def join_lefthook(repo: Repository, place: Place, hook: Hook, draft: Draft) -> None:
    """lefthook puts its own hook back at each install. Its local settings outlast that."""
    path = lefthook_settings(repo)
    content = draft.read(path)
    # Without parsing YAML, only a new key at the top of a plain mapping is safe to add.
    is_plain = not re.search(rb"(?m)^(?:---|[{%\xef\xfe\xff])", content)
    is_named = re.search(rb"(?<![\w-])" + re.escape(hook.name.encode()), content)
    if not path.endswith((".yml", ".yaml")) or not is_plain or is_named:
        return
    sections = Sections(draft, place.private)
    if not draft.exists(path):
        exclude = os.path.join(repo.common_dir, "info", "exclude")
        sections.add(exclude, f"/{os.path.basename(path)}", "keep lefthook's local file untracked")
    job = [f"run: '{scripts.call(hook, '{0}')}'", *(["use_stdin: true"] * hook.reads_stdin)]
    lines = [f"{hook.name}:", "  commands:", "    lorepipe:", *(f"      {line}" for line in job)]
    sections.add(path, "\n".join(lines), "have lefthook call our hook")


def _obstacle(path: str, content: bytes, place: Place) -> str | None:
    if os.path.islink(path):
        return "is a link, perhaps to a file that other hooks share"
    if place.owner == "husky":
        return None  # It hands the file to `sh`, whatever its mode and first line.
    if b"\0" in content or (content.startswith(b"#!") and not re.match(_SHELL, content)):
        return "is not a shell script"
    if os.path.exists(path) and not os.access(path, os.X_OK):
        return "is not executable"
    return None


def _after_preamble(content: bytes) -> int:
    """We go first, since a script may exit anywhere; but old husky's first line reruns the file."""
    preamble = re.search(rb"(?m)^\. [^\n]*husky\.sh\"?\r?\n", content)
    preamble = preamble or re.match(rb"#![^\n]*\n", content)
    return preamble.end() if preamble else 0
