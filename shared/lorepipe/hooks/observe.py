"""Put a host's event into the spool of a clone that is observed."""

import os
import sqlite3
from collections import defaultdict

from lorepipe.capture.spool import Spool, SpoolEntry, claim_invitation, observed_tree
from lorepipe.cli.tool import describe
from lorepipe.errors import LorepipeError
from lorepipe.files import WorkTree, digest
from lorepipe.hosts.events import Event, Host, Reply
from lorepipe.text import decode_path

# Hosts submit these as prompts, though no person typed them.
_HOST_PROMPTS = ("<task-notification>", "<subagent_notification>", "<bash-", "<local-command-")


def observe(host: Host, event: Event, reply: Reply) -> None:
    """Spool the event, and add to `reply`. A fault here must not cost the agent its context."""
    if reply.denial:
        return
    try:
        home = observed_tree(os.path.realpath(event.cwd))
        name = digest(event.conversation or "")
        if home and (entry := _entry_of(event)):
            Spool(home.git_dir).append(name, entry)
        for tree, paths in _changed_paths(event).items():
            if home and tree != home:
                _copy_prompt(name, Spool(home.git_dir), Spool(tree.git_dir))
            Spool(tree.git_dir).append(name, SpoolEntry("edit", "", paths, event.transcript))
        if home and _may_invite(host, event, reply):
            reply.context = "\n".join(filter(None, [reply.context, claim_invitation(home, name)]))
    except (OSError, sqlite3.Error, LorepipeError) as error:
        reply.problem = reply.problem or f"this event was not observed: {describe(error)}"


def _entry_of(event: Event) -> SpoolEntry | None:
    # A subagent's prompt is its parent's, and no person's.
    if event.subagent:
        return None
    if event.kind == "compaction":
        return SpoolEntry("compaction", transcript=event.transcript)
    if not event.words or event.words.startswith(_HOST_PROMPTS):
        return None
    return SpoolEntry(
        "prompt" if event.kind == "prompt" else "reply", event.words, [], event.transcript
    )


def _changed_paths(event: Event) -> dict[WorkTree, list[str]]:
    by_tree = defaultdict(list)
    changes = (touch for touch in event.files if touch.writes or touch.alters)
    for given in filter(None, (path for t in changes for path in (t.path, t.moved_from))):
        path = os.path.realpath(given)
        if tree := observed_tree(os.path.dirname(path)):
            name = os.path.relpath(path, tree.root).replace(os.sep, "/")
            by_tree[tree].append(decode_path(os.fsencode(name)))
    return by_tree


def _copy_prompt(name: str, home: Spool, other: Spool) -> None:
    """Copy the last prompt over: an agent may be asked in one work tree, and edit in another."""
    asked = [entry for entry in home.read(name) if entry.kind == "prompt"]
    if asked and asked[-1] not in other.read(name):
        other.append(name, asked[-1])


def _may_invite(host: Host, event: Event, reply: Reply) -> bool:
    """Whether the model would hear it. Context at a stop would make the agent go on."""
    is_heard = event.kind == "after-tool" or (event.kind == "prompt" and host.listens_at_prompt)
    return is_heard and len(reply.context) < host.most_tokens * 3
