"""Put a host's event into the spool of a clone that is observed."""

import os
import sqlite3
from collections import defaultdict
from typing import Literal

from lorepipe.capture.spool import Spool, SpoolEntry, observed_tree
from lorepipe.errors import LorepipeError
from lorepipe.files import WorkTree, digest
from lorepipe.hosts.events import Event, Reply
from lorepipe.protocol.secrets import strip_private
from lorepipe.text import decode_path
from lorepipe.transcripts.turns import typed_part


def observe(event: Event) -> Reply:
    """Spool what was said and which files change. The reply holds only a problem, if any."""
    try:
        home = observed_tree(os.path.realpath(event.cwd))
        name = digest(event.conversation or "")
        if home and (entry := _entry_of(event)):
            Spool(home.git_dir).append(name, entry)
        for tree, paths in _group_changes(event).items():
            if home and tree != home:
                _copy_prompt(name, Spool(home.git_dir), Spool(tree.git_dir))
            Spool(tree.git_dir).append(name, SpoolEntry("edit", "", paths, event.transcript))
    except (OSError, sqlite3.Error, LorepipeError) as error:
        from lorepipe.cli.tool import describe

        return Reply(problem=f"this event was not observed: {describe(error)}")
    return Reply()


def _entry_of(event: Event) -> SpoolEntry | None:
    # A subagent's prompt is its parent's, and no person's.
    if event.subagent:
        return None
    if event.kind == "compaction":
        return SpoolEntry("compaction", transcript=event.transcript)
    words = strip_private(event.words)
    words = typed_part(words) if event.kind == "prompt" else words
    kind: Literal["prompt", "reply"] = "prompt" if event.kind == "prompt" else "reply"
    return SpoolEntry(kind, words, [], event.transcript) if words else None


def _group_changes(event: Event) -> dict[WorkTree, list[str]]:
    by_tree = defaultdict(list)
    for path in map(os.path.realpath, event.changed_paths):
        if tree := observed_tree(os.path.dirname(path)):
            name = os.path.relpath(path, tree.root).replace(os.sep, "/")
            by_tree[tree].append(decode_path(os.fsencode(name)))
    return by_tree


def _copy_prompt(name: str, home: Spool, other: Spool) -> None:
    """Copy the last prompt over: an agent may be asked in one work tree, and edit in another."""
    asked = [entry for entry in home.read(name) if entry.kind == "prompt"]
    if asked and asked[-1] not in other.read(name):
        other.append(name, asked[-1])
