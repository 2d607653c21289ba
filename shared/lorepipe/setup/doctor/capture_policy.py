"""The capture policy: whether its files can be used, and where one overrides the other."""

from collections.abc import Iterator

from lorepipe.capture.policy import Policy, load_policy, why_no_consent
from lorepipe.capture.policy_file import KEYS, LOCAL, SHARED, Rules, spelt
from lorepipe.git.repository import Repository
from lorepipe.setup.doctor.finding import Finding, failed, passed, warned
from lorepipe.setup.policy_edits import exclude_local_file


def capture_policy(repo: Repository) -> Iterator[Finding]:
    policy = load_policy(repo)
    if policy.error:
        cause, _, _ = policy.error.rpartition("; ")
        yield failed("policy", f"{cause}; the defaults apply", "mend the file, or delete it")
    else:
        names = " over ".join(file.name for file in reversed(policy.files)) or "the defaults"
        state = "on" if policy.unattended else "off"
        yield passed("policy", f"mode {policy.mode}, unattended capture {state}, from {names}")
    if policy.local:
        if not policy.error:
            yield _overlay(policy)
        yield _local_file(repo)


def _overlay(policy: Policy) -> Finding:
    """To differ is what the local file is for, so it is told and is no fault."""
    shared = policy.shared.values if policy.shared else {}
    differences = []
    for key in KEYS:
        here, beneath = policy.values[key], shared.get(key, getattr(Rules(), key))
        if here != beneath:
            there = f"in {SHARED}" if key in shared else f"by default ({SHARED} does not set it)"
            differences.append(f"{key} is {spelt(here)} by {LOCAL}, but {spelt(beneath)} {there}")
    return passed("policy-overlay", "; ".join(differences) or f"{LOCAL} changes nothing")


def _local_file(repo: Repository) -> Finding:
    name = "policy-local"
    if objection := why_no_consent(repo):
        return warned(name, f"{objection.cause}, so it is not this clone's consent", objection.fix)
    if repo.text("--no-literal-pathspecs", "check-ignore", "--", LOCAL, ok=(0, 1)):
        return passed(name, f"{LOCAL} is untracked and ignored")
    detail = f"{LOCAL} is not ignored, so git add would share it"
    if edits := exclude_local_file(repo):
        return warned(name, detail, "commitlore doctor --fix", lambda: edits)
    return warned(name, detail, "remove the ! pattern that names it from .gitignore")
