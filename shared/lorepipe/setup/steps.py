"""The steps of set-up and of its removal. None changes anything: each proposes edits."""

from collections.abc import Callable, Iterable, Iterator

from lorepipe.cli.tool import describe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.setup import agents_md, git_hooks, git_settings, host_files, journal_merge, state
from lorepipe.setup.choices import Choices, Proposal
from lorepipe.setup.plan import Edit, carry_out
from lorepipe.wire import Change, Check, Notice

__all__ = ["SETUP", "Choices", "Steps", "perform", "plan", "removal_steps"]

Steps = dict[str, Callable[[Repository, Choices], Iterable[Proposal]]]

SETUP: Steps = {
    "git hooks": lambda repo, choices: git_hooks.install(repo),
    "trust": git_settings.trust_author,
    "notes": git_settings.fetch_notes,
    "hosts": host_files.install,
    "AGENTS.md": agents_md.install,
    "journal": journal_merge.install,
}
_REMOVAL: Steps = {
    "journal": journal_merge.remove,
    "AGENTS.md": agents_md.remove,
    "hosts": host_files.remove,
    "git config": git_settings.restore,
    "git hooks": lambda repo, choices: git_hooks.uninstall(repo),
    "state": state.remove,
}


def removal_steps(choices: Choices) -> Steps:
    """All of them, unless the user named what is to go."""
    named = {
        "hosts": bool(choices.hosts),
        "AGENTS.md": choices.agents_md,
        "journal": choices.merge_journal,
    }
    return {name: step for name, step in _REMOVAL.items() if named.get(name)} or _REMOVAL


def plan(repo: Repository, choices: Choices) -> list[Edit]:
    """The edits that set-up would make, less those of a step that cannot be taken."""
    proposals = (p for name in SETUP for p in _propose(SETUP, name, repo, choices))
    return [proposal for proposal in proposals if not isinstance(proposal, Check | Notice)]


def perform(
    steps: Steps, repo: Repository, choices: Choices, *, dry_run: bool
) -> Iterator[Change | Check | Notice]:
    """A step that cannot be planned is reported and the others go on. A failed write stops all."""
    for name in steps:
        for proposal in _propose(steps, name, repo, choices):
            if isinstance(proposal, Check | Notice):
                yield proposal
            else:
                yield from carry_out([proposal], dry_run=dry_run)


def _propose(steps: Steps, name: str, repo: Repository, choices: Choices) -> list[Proposal]:
    try:
        return list(steps[name](repo, choices))
    except (LorepipeError, OSError) as error:
        return [Check(name, "fail", describe(error))]
