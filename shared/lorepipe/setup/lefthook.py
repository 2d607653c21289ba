"""Having lefthook call our git hooks, since `lefthook install` replaces our scripts with its own.

The jobs go in lefthook's local settings, which are untracked, so each work tree needs them.
Lefthook reads only the first local file that it finds, so ours must never hide the user's.
"""

import os
import re
from collections.abc import Sequence

from lorepipe.git.repository import Repository
from lorepipe.git.worktree import list_work_trees
from lorepipe.setup.hook_files import HooksFolder, MarkedSections, PlannedFiles
from lorepipe.setup.hook_scripts import Hook, format_call

# In the order in which lefthook looks for them.
_EXTENSIONS = (".yml", ".yaml", ".json", ".jsonc", ".toml")
_STEMS = ("lefthook", ".lefthook", ".config/lefthook")


def is_lefthooks(script: bytes) -> bool:
    """Whether lefthook wrote this hook script."""
    return b"call_lefthook" in script


def list_local_settings(root: str, files: PlannedFiles) -> list[str]:
    """List a work tree's local settings files. Lefthook reads only the first."""
    names = (f"{stem}-local{extension}" for extension in _EXTENSIONS for stem in _STEMS)
    return [path for name in names if files.exists(path := _join(root, name))]


def find_hidden_settings(root: str, place: HooksFolder) -> str | None:
    """Return the user's local settings, if lefthook reads a file of ours in their place."""
    files = PlannedFiles()
    match list_local_settings(root, files):
        case [first, second, *_] if MarkedSections(files, place.private).read_rest(first) is None:
            return second
    return None


def add_jobs(
    repo: Repository, place: HooksFolder, hooks: Sequence[Hook], files: PlannedFiles
) -> None:
    """Plan to give each work tree's local settings a job for each of these hooks."""
    for root in dict.fromkeys([repo.directory, *list_work_trees(repo)]):
        if os.path.exists(os.path.join(root, ".git")):
            _add_to_work_tree(repo, root, hooks, MarkedSections(files, place.private), files)


def _add_to_work_tree(
    repo: Repository,
    root: str,
    hooks: Sequence[Hook],
    sections: MarkedSections,
    files: PlannedFiles,
) -> None:
    present = list_local_settings(root, files)
    theirs = [path for path in present if sections.read_rest(path) is not None]
    path = theirs[0] if theirs else _join(root, _name_new_settings(root))
    for other in present:
        if other != path:
            sections.remove(other)

    name = os.path.relpath(path, root).replace(os.sep, "/")
    rest = sections.read_rest(path) or b""
    jobs = [_format_job(hook, name) for hook in hooks if _has_room(name, rest, hook)]
    if not jobs or os.path.islink(path):
        return
    exclude = os.path.join(repo.common_dir, "info", "exclude")
    if not theirs and f"/{name}".encode() not in files.read(exclude).splitlines():
        sections.add(exclude, f"/{name}", "keep lefthook's local file untracked")
    sections.replace(path, "\n".join(jobs), "have lefthook call our hooks")


def _name_new_settings(root: str) -> str:
    """Name a file after the project's, with `.yaml`, so that a `.yml` of the user's comes first."""
    mains = ((stem, stem + extension) for extension in _EXTENSIONS for stem in _STEMS)
    stem = next((stem for stem, name in mains if os.path.exists(_join(root, name))), _STEMS[0])
    return f"{stem}-local.yaml"


def _has_room(name: str, content: bytes, hook: Hook) -> bool:
    """Whether a job can be added without parsing: as a new key at the top of plain YAML."""
    is_plain = not re.search(rb"(?m)^(?:---|[{%\xef\xfe\xff])", content)
    is_named = re.search(rb"(?<![\w-])" + re.escape(hook.name.encode()), content)
    return name.endswith((".yml", ".yaml")) and is_plain and not is_named


def _format_job(hook: Hook, settings_file: str) -> str:
    call = format_call(hook, "{0}")
    if hook.name == "pre-push":
        # Lefthook skips a pre-push job when no file changed, unless the job has files of its own.
        job = [f"files: echo {settings_file}", f"run: ': {{files}}; {call}'"]
    else:
        job = [f"run: '{call}'"]
    job += ["use_stdin: true"] * hook.reads_stdin
    lines = [f"{hook.name}:", "  commands:", "    lorepipe:", *(f"      {line}" for line in job)]
    return "\n".join(lines)


def _join(root: str, name: str) -> str:
    return os.path.join(root, *name.split("/"))
