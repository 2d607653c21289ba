"""Give the journal's handoff to a conversation that has just started or lost its context."""

import os
import time
from contextlib import suppress

from lorepipe.errors import LorepipeError
from lorepipe.files import digest
from lorepipe.git.repository import Repository
from lorepipe.hooks.agent import Budgets
from lorepipe.hooks.ledger import find_ledger_repositories, forget, open_handovers, open_ledger
from lorepipe.hosts.events import Event, Host, Reply
from lorepipe.journal.file import Journal

_ECHO_SECONDS = 10
_SECONDS_BETWEEN_REPEATS = 15 * 60


def start(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Answer a session's start: forget what was sent, and give the handoff."""
    journal = _find_journal(event)
    repo = _open_home(event) if journal else None
    if repo and _is_echo(repo, event):
        return Reply()
    _forget(event)
    return _hand_over(journal, repo, host, event, budgets) if journal else Reply()


def compact(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Forget what was sent. No host takes context here, so the handoff waits for a later event."""
    _forget(event)
    if _find_journal(event) and (repo := _open_home(event)):
        with open_handovers(repo, event) as handovers:
            may_be_idle = bool(host.compaction_mark) and event.cause == "auto"
            is_too_soon = may_be_idle and _is_within(
                _SECONDS_BETWEEN_REPEATS, handovers.repeated_at
            )
            handovers.is_owed |= not is_too_soon
            handovers.started_at = 0
    return Reply()


def catch_up(host: Host, event: Event, budgets: Budgets) -> Reply:
    """Give the handoff if a compaction made it due. Beside records, it takes half the budget."""
    if not ((journal := _find_journal(event)) and (repo := _open_home(event))):
        return Reply()
    with open_handovers(repo, event) as handovers:
        if not handovers.is_owed:
            return Reply()
        handovers.is_owed, handovers.repeated_at = False, time.time()
    return _hand_over(journal, repo, host, event, budgets)


def _hand_over(
    journal: Journal, repo: Repository | None, host: Host, event: Event, budgets: Budgets
) -> Reply:
    from lorepipe.cli.tool import describe
    from lorepipe.journal.handoff import handoff

    tokens, problem = budgets.tokens_for(host, repo.config if repo else None)
    try:
        made = handoff(
            journal,
            budget=tokens // 2 if event.files else tokens,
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
        if handovers.start_cause == event.cause and _is_within(_ECHO_SECONDS, handovers.started_at):
            return True
        handovers.start_cause, handovers.started_at = event.cause, time.time()
        handovers.is_owed = False
    return False


def _is_within(seconds: float, moment: float) -> bool:
    return 0 <= time.time() - moment < seconds


def _forget(event: Event) -> None:
    if event.conversation and not event.is_resumed:
        for repo in find_ledger_repositories(event.cwd):
            forget(repo, event)


def _find_journal(event: Event) -> Journal | None:
    """Find the journal, if it is a regular file: a clone may bring a link to a device."""
    journal = Journal.find(event.cwd)
    return journal if os.path.isfile(journal.path) else None


def _open_home(event: Event) -> Repository | None:
    with suppress(LorepipeError):
        return Repository(event.cwd, inherit_location=False)
    return None
