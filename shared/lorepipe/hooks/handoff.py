"""Give the journal's handoff to a conversation that has just started or lost its context."""

import mmap
import os
import time

from lorepipe.errors import LorepipeError
from lorepipe.files import digest, find_work_tree
from lorepipe.git.repository import Repository
from lorepipe.hooks.agent import Budgets, open_repository
from lorepipe.hooks.ledger import find_ledger_trees, forget, open_handovers, open_ledger
from lorepipe.hosts.events import Event, Host, Reply
from lorepipe.journal.file import Journal

_ECHO_SECONDS = 10


def start(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Answer a session's start: forget what was sent, and give the handoff."""
    journal = _find_journal(event)
    repo = open_repository(event.cwd) if journal else None
    if repo and _is_echo(repo, event):
        return Reply()
    _forget(event)
    return _hand_over(journal, repo, host, event, budgets) if journal else Reply()


def compact(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Forget what was sent. No host takes context here, so the handoff waits for a later event."""
    _forget(event)
    if _find_journal(event) and (tree := find_work_tree(os.path.realpath(event.cwd))):
        with open_handovers(tree, event) as handovers:
            handovers.is_owed, handovers.started_at = True, 0
    return Reply()


def catch_up(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Give the handoff if a compaction made it due. Beside records, it takes half the budget."""
    if host.compaction_mark and _has_compacted(event, host.compaction_mark):
        compact(host, event, budgets)
    if not ((journal := _find_journal(event)) and (repo := open_repository(event.cwd))):
        return Reply()
    with open_handovers(repo, event) as handovers:
        if not handovers.is_owed:
            return Reply()
        handovers.is_owed = False
    return _hand_over(journal, repo, host, event, budgets)


def _has_compacted(event: Event, mark: bytes) -> bool:
    """Whether the part of the transcript that is new since the last call holds `mark`."""
    if event.subagent or not event.transcript or not os.path.isfile(event.transcript):
        return False
    if not (trees := find_ledger_trees(event.cwd)) or not os.path.getsize(event.transcript):
        return False
    with (
        open(event.transcript, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        open_handovers(trees[0], event) as handovers,
    ):
        start = handovers.searched if handovers.searched <= len(content) else 0
        handovers.searched = len(content)
        return content.find(mark, start) >= 0


def _hand_over(
    journal: Journal, repo: Repository | None, host: Host, event: Event, budgets: Budgets
) -> Reply:
    from lorepipe.cli.tool import describe
    from lorepipe.journal.handoff import handoff

    tokens, problem = budgets.tokens_for(host, repo.config if repo else None)
    try:
        made = handoff(
            journal,
            budget=tokens // 2 if event.files or event.commands else tokens,
            directory=event.cwd,
            index_seconds=budgets.index_seconds,
        )
    except (OSError, LorepipeError) as error:
        return Reply(problem=f"there is no handoff: {describe(error)}")
    if not (made.progress.rows or made.progress.has_unread_rows):
        return Reply()
    if repo:
        with open_ledger(repo, event) as ledger:
            # A resumed conversation still has its handoff, and needs only one that differs.
            if (receipt := f"handoff:{digest(made.text)}") in ledger.receipts:
                return Reply()
            ledger.receipts.update([receipt, *made.receipts])
    return Reply(context=made.text, problem=problem)


def _is_echo(repo: Repository, event: Event) -> bool:
    """Whether this start was already answered: a plugin and the settings may both run us."""
    with open_handovers(repo, event) as handovers:
        is_recent = 0 <= time.time() - handovers.started_at < _ECHO_SECONDS
        if is_recent and handovers.start_cause == event.cause:
            return True
        handovers.start_cause, handovers.started_at = event.cause, time.time()
        handovers.is_owed = False
    return False


def _forget(event: Event) -> None:
    if event.conversation and not event.is_resumed:
        for tree in find_ledger_trees(event.cwd):
            forget(tree, event)


def _find_journal(event: Event) -> Journal | None:
    """Find the journal, if it is a regular file: a clone may bring a link to a device."""
    journal = Journal.find(event.cwd)
    return journal if os.path.isfile(journal.path) else None
