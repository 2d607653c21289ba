"""The journal's handoff, for a conversation that has just started or lost its context."""

import os
import time
from contextlib import suppress

from lorepipe.errors import LorepipeError
from lorepipe.files import digest
from lorepipe.git.repository import Repository
from lorepipe.hooks.agent import Budgets
from lorepipe.hooks.ledger import forget, ledger_keepers, open_handovers, open_ledger
from lorepipe.hosts.events import Event, Host, Reply
from lorepipe.journal.file import Journal

_ECHO_SECONDS = 10
_SECONDS_BETWEEN_REPEATS = 15 * 60


def start(host: Host, event: Event, budgets: Budgets) -> Reply:
    journal = _journal(event)
    repo = _home(event) if journal else None
    if repo and _is_echo(repo, event):
        return Reply()
    _forget(event)
    return _hand_over(journal, repo, host, event, budgets) if journal else Reply()


def compact(host: Host, event: Event, budgets: Budgets) -> Reply:
    """No host takes context here, so the handoff waits for the next event at which it does."""
    _forget(event)
    if _journal(event) and (repo := _home(event)):
        with open_handovers(repo, event) as handovers:
            may_be_idle = host.feigns_compaction and event.cause == "auto"
            is_too_soon = may_be_idle and _is_within(
                _SECONDS_BETWEEN_REPEATS, handovers.repeated_at
            )
            handovers.is_owed |= not is_too_soon
            handovers.started_at = 0
    return Reply()


def catch_up(host: Host, event: Event, budgets: Budgets) -> Reply:
    """What a compaction left owing. Beside a tool's records, it takes half of the budget."""
    if not ((journal := _journal(event)) and (repo := _home(event))):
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
    if not (made.standing.rows or made.standing.has_unread_rows):
        return Reply()
    if repo:
        with open_ledger(repo, event) as ledger:
            # A resumed conversation still has its handoff, and needs only one that differs.
            if (receipt := f"handoff:{digest(made.text)}") in ledger.receipts:
                return Reply()
            ledger.receipts.update([receipt, *made.receipts])
    return Reply(context=made.text, problem=problem)


def _is_echo(repo: Repository, event: Event) -> bool:
    """A plugin and the settings may both run us for one start, and a start has no id."""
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
        for repo in ledger_keepers(event.cwd):
            forget(repo, event)


def _journal(event: Event) -> Journal | None:
    """Only a regular file: a clone may bring a link to a device that never ends."""
    journal = Journal.find(event.cwd)
    return journal if os.path.isfile(journal.path) else None


def _home(event: Event) -> Repository | None:
    with suppress(LorepipeError):
        return Repository(event.cwd, inherit_location=False)
    return None
