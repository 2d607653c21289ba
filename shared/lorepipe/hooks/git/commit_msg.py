"""The commit-msg hook: refuse a wrong record or a secret, and nothing else."""

import os
from typing import TYPE_CHECKING

from lorepipe.cli.input import read_text
from lorepipe.errors import DIFF_LIMIT, MESSAGE_LIMIT, LorepipeError
from lorepipe.files import is_armed
from lorepipe.git.commits import read_authorship, read_commits
from lorepipe.git.message_file import StoredMessage, clean_message, is_cut
from lorepipe.git.repository import Config, Repository
from lorepipe.git.revisions import list_next_parents
from lorepipe.history import validate
from lorepipe.hooks.git import squash
from lorepipe.hooks.git.run import describe_error, tell, warn_on_failure
from lorepipe.protocol.validate import check_secrets
from lorepipe.text import escape_controls
from lorepipe.wire import Gap, Line, Problem, Violation

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory

_INDEX_SECONDS = 3.0  # A cold index is resumed by the next call. Until then, ids are a gap.
_PROBLEMS_SHOWN = 20


def run_commit_msg(arguments: list[str]) -> bool:
    """Validate the message file. Returns False to refuse the commit."""
    if not arguments:
        raise LorepipeError("it needs the message file, as in `cl-hook git commit-msg FILE`")
    repo = Repository.find()
    if repo and is_armed(repo.git_dir):
        _attach_awaiting(repo, arguments[0])
    # Under `git commit --verbose` the file holds the whole diff too.
    content = read_text(arguments[0], DIFF_LIMIT)
    config = repo.config if repo else Config(b"")
    result = _review(content, repo, config)
    problems = [each for each in result.problems if not (repo and _is_amended_id(each, repo))]
    problems = squash.drop_settled(problems, content, repo) if repo else problems
    violations = [each for each in problems if isinstance(each, Violation)]
    if violations:
        has_secret = any(each.rule == "secret" for each in violations)
        tell(f"lorepipe: refused: the message holds a {'secret' if has_secret else 'wrong record'}")
    warnings = [each for each in problems if not isinstance(each, Violation)]
    _show([*violations, *warnings, *result.gaps], prefix="" if violations else "lorepipe: ")
    if violations:
        tell(_explain_retry(arguments[0], is_cut(content, config)))
    return not violations


def _attach_awaiting(repo: Repository, path: str) -> None:
    from lorepipe.capture.attach import attach_awaiting

    with warn_on_failure("no capture was attached"):
        attach_awaiting(repo, path)


def _review(content: str, repo: Repository | None, config: Config) -> validate.Validation:
    rules = validate.read_rules(repo)
    if len(content.encode()) > MESSAGE_LIMIT.size:
        stored = clean_message(content, config)
        if len(stored.text.encode()) > MESSAGE_LIMIT.size:
            return _review_oversized(stored)
    if repo is None:
        return validate.validate_message_file(content, config, rules, None)
    try:
        return validate.validate_message_file(content, config, rules, lambda: _open_memory(repo))
    except Exception as error:
        # History that cannot be read is no reason to let a secret through.
        alone = validate.validate_message_file(content, config, rules, None)
        return alone._replace(
            gaps=[Gap("unreadable", f"ids were not checked: {describe_error(error)}")]
        )


def _review_oversized(stored: StoredMessage) -> validate.Validation:
    """Check a message too large for records. A pasted log is a likely place for a secret."""
    secrets = list(check_secrets(stored.text))
    for secret in secrets:
        secret.line = secret.line and stored.lines[secret.line - 1]
    gap = Gap("oversized", f"its records will not be read: the message is over {MESSAGE_LIMIT}")
    return validate.Validation(secrets, [gap], records=0)


def _open_memory(repo: Repository) -> "Memory":
    from lorepipe.history.memory import Memory

    return Memory.open(repo, tips=list_next_parents(repo), budget=_INDEX_SECONDS)


def _is_amended_id(found: Problem, repo: Repository) -> bool:
    """Whether a redeclared id is that of the commit being amended, known by its author date."""
    if found.rule != "redeclared-id" or repo.head is None:
        return False
    date = read_authorship(repo, repo.head, limit=1)[repo.head].date
    if f"@{date}" != os.environ.get("GIT_AUTHOR_DATE"):
        return False
    return found.value.encode() in read_commits(repo, [repo.head])[0].message.split()


def _show(lines: list[Line], prefix: str) -> None:
    if not lines:
        return
    from lorepipe.render.text import render

    colour = os.isatty(2) and not os.environ.get("NO_COLOR")
    for line in lines[:_PROBLEMS_SHOWN]:
        tell(prefix + render(line, colour=colour))
    if len(lines) > _PROBLEMS_SHOWN:
        tell(f"and {len(lines) - _PROBLEMS_SHOWN} more; cl-validate --message-file lists them all")


def _explain_retry(path: str, has_diff: bool) -> str:
    from shlex import quote

    # Without --verbose, git would store the diff that lies under the scissors.
    verbose = " --verbose" if has_diff else ""
    return (
        "Nothing was committed, and your message is kept. To fix it, run this with your other"
        " options (such as -a or --amend):\n"
        f"  git commit{verbose} --edit --file {escape_controls(quote(os.path.abspath(path)))}"
    )
