"""The examinations in order, and mending what is safe to mend."""

from collections.abc import Callable, Iterable, Iterator

from lorepipe.cli.tool import describe
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.index import FAULTS
from lorepipe.protocol.secrets import mask
from lorepipe.setup.doctor import agents, capture_policy, clone, commit_hooks, index, sharing, trust
from lorepipe.setup.doctor.finding import Finding, failed
from lorepipe.setup.plan import carry_out
from lorepipe.setup.state import exclusive
from lorepipe.wire import Change, Check, Notice

Examination = Callable[[Repository], Iterable[Finding]]

EXAMINATIONS: dict[str, Examination] = {
    "git": clone.git_version,
    "index": index.index,  # Early: on a cold index, the hooks would run out of time.
    "history": clone.history,
    "notes": clone.notes,
    "notes-sync": sharing.notes_sync,
    "git-hooks": commit_hooks.git_hooks,
    "agents": agents.agents,
    "policy": capture_policy.capture_policy,
    "trusted-author": trust.trusted_author,
    "signatures": trust.signatures,
}


def checkup(repo: Repository, *, fix: bool) -> Iterator[Check | Change | Notice]:
    """Each check once: with `fix`, as it stands after the changes."""
    mendable = 0
    for name in EXAMINATIONS:
        findings = _examine(name, repo)
        if fix and any(finding.remedy for finding in findings):
            yield from _mend(repo, findings)
            repo = Repository(repo.directory)  # It holds the config as it was.
            findings = _examine(name, repo)
        mendable += sum(finding.remedy is not None for finding in findings)
        for check, _ in findings:
            # Details quote what other programs print.
            yield Check(check.name, check.status, mask(check.detail), check.fix)
    if mendable and not fix:
        yield Notice("mendable", f"commitlore doctor --fix mends {mendable} of these")


def _examine(name: str, repo: Repository) -> list[Finding]:
    """A link that cannot be tried has failed, and does not keep the rest from being tried."""
    findings: list[Finding] = []
    try:
        findings.extend(EXAMINATIONS[name](repo))
    except (LorepipeError, *FAULTS) as error:
        cause, _, mend = describe(error).partition("; ")
        findings.append(failed(name, f"could not be tried: {cause}", mend.removeprefix("run ")))
    return findings


def _mend(repo: Repository, findings: Iterable[Finding]) -> Iterator[Change | Notice]:
    for check, remedy in findings:
        if remedy is None:
            continue
        try:
            with exclusive(repo):
                yield from carry_out(remedy(), dry_run=False)
        except (LorepipeError, *FAULTS) as error:
            yield Notice("not-mended", f"could not mend {check.name}: {describe(error)}")
