"""Whether a clue held when a past commit was made, and whether that commit knew of it."""

import re
from contextlib import closing

from lorepipe.git.objects import list_files
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import is_ancestor
from lorepipe.mining.code import Clue, checksum_file
from lorepipe.mining.dependencies import ManifestReader
from lorepipe.mining.reverts import ID, is_in_place, peel_subject
from lorepipe.mining.span import Files


def says_it_relands(message: str, clue: Clue) -> bool:
    """Whether a message says that it lands a change again, or names the commit that undid it."""
    is_reland = not peel_subject(message.strip().partition("\n")[0])[0]
    names_it = any(clue.sha.startswith(name) for name in re.findall(ID, message))
    return is_reland or names_it or clue.ref in message


def held_before(repo: Repository, clue: Clue, commit: str) -> bool:
    """Whether a clue's commit is in the past of `commit`, and its subject was then still out."""
    parent = repo.find_commit(f"{commit}^")
    if not parent or not is_ancestor(repo, clue.sha, parent):
        return False
    if clue.relanded_by and is_ancestor(repo, clue.relanded_by, parent):
        return False
    with closing(Files(repo, parent)) as files:
        if prints := clue.fingerprint:
            paths = {*prints.added, *prints.removed}
            held = {path: checksum_file(files.read_at(parent, path) or b"") for path in paths}
            return not is_in_place(prints, held)
        reader, key = ManifestReader(files), clue.package or ""
        return not any(reader.declares(key, *file) for file in list_files(repo, parent).items())
