"""The commit-msg hook: refuse a wrong record or a secret, warn of the rest, and run the guard."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import asdict

from lorepipe.cli.input import read_text
from lorepipe.errors import DIFF_LIMIT, MESSAGE_LIMIT, LorepipeError
from lorepipe.files import is_armed
from lorepipe.git.commits import read_authorship, read_commits
from lorepipe.git.message_file import clean_message, is_cut
from lorepipe.git.repository import Config, Repository
from lorepipe.git.revisions import list_next_parents
from lorepipe.history import validate
from lorepipe.hooks.git import squash
from lorepipe.hooks.git.run import describe_error, tell, warn_on_failure
from lorepipe.protocol.validate import check_secrets
from lorepipe.text import escape_controls
from lorepipe.wire import Caution, Gap, Line, Match, Problem, Violation

if TYPE_CHECKING:
    from lorepipe.history.memory import Memory

_INDEX_SECONDS = 3.0  # A cold index is resumed by the next call. Until then, ids are a gap.
_PROBLEMS_SHOWN = 20


class NextCommit(NamedTuple):
    """The commit that is about to be made."""

    repo: Repository | None
    message: str
    """As git will store it."""
    is_amend: Callable[[], bool]
    file_lines: Sequence[int] = ()
    """For each line of the message, its number in the file that git gave us."""
    is_staged: bool = True
    """False where the command that commits may first stage files."""


def run_commit_msg(arguments: list[str]) -> bool:
    """Check the message file and the staged change. Returns False to refuse the commit."""
    if not arguments:
        raise LorepipeError("it needs the message file, as in `cl-hook git commit-msg FILE`")
    repo = Repository.find()
    if repo and is_armed(repo.git_dir):
        _attach_awaiting(repo, arguments[0])
    # Under `git commit --verbose` the file holds the whole diff too.
    content = read_text(arguments[0], DIFF_LIMIT)
    config = repo.config if repo else Config(b"")
    stored = clean_message(content, config)
    is_amend = cache(lambda: repo is not None and _is_amend(repo))
    draft = NextCommit(repo, stored.text, is_amend, stored.lines)
    lines, refuses = judge(draft, colour=os.isatty(2) and not os.environ.get("NO_COLOR"))
    for line in lines:
        tell(line)
    if refuses:
        tell(_explain_retry(arguments[0], is_cut(content, config)))
    return not refuses


def judge(draft: NextCommit, *, colour: bool = False) -> tuple[list[str], bool]:
    """Return what there is to say of a commit, and whether to refuse it."""
    problems, gaps = _review(draft)
    for problem in problems if draft.file_lines else ():
        problem.line = problem.line and draft.file_lines[problem.line - 1]
    violations = [each for each in problems if isinstance(each, Violation)]
    warnings = [each for each in problems if not isinstance(each, Violation)]
    if violations:
        heading = f"lorepipe: refused: the message holds a {name_fault(violations)}"
        return [heading, *render_all([*violations, *warnings, *gaps], colour=colour)], True
    lines = render_all([*warnings, *gaps], colour=colour, prefix="lorepipe: ")
    if draft.repo and draft.repo.config.get("commitlore.guard"):
        with warn_on_failure("the guard did not check this commit"):
            from lorepipe.guard.commit import check_commit

            found, blocks = check_commit(draft.repo, draft.message)
            if not any(isinstance(each, Match) for each in found):
                return lines + render_all(found, colour=colour, prefix="lorepipe: "), blocks
            verdict = "refused" if blocks else "warning"
            heading = f"lorepipe: {verdict}: this commit brings back something that was ruled out"
            return [*lines, heading, *render_all(found, colour=colour)], blocks
    return lines, False


def name_fault(violations: Sequence[Problem]) -> str:
    return "secret" if any(each.rule == "secret" for each in violations) else "wrong record"


def render_all(found: Sequence[Line], *, colour: bool = False, prefix: str = "") -> list[str]:
    """Word the first problems, and count the rest."""
    if not found:
        return []
    from lorepipe.render.text import render

    lines = [prefix + render(each, colour=colour) for each in found[:_PROBLEMS_SHOWN]]
    if more := len(found) - len(lines):
        lines.append(f"and {more} more, which cl-validate or cl-guard lists")
    return lines


def open_memory(repo: Repository) -> "Memory":
    """Open the memory of the next commit's parents, within a hook's time."""
    from lorepipe.history.memory import Memory

    return Memory.open(repo, tips=list_next_parents(repo), budget=_INDEX_SECONDS)


def _review(draft: NextCommit) -> tuple[list[Problem], list[Gap]]:
    """Validate the message: alone if need be, since a secret must never get through."""
    repo, message = draft.repo, draft.message
    if len(message.encode()) > MESSAGE_LIMIT.size:
        gap = Gap("oversized", f"its records will not be read: the message is over {MESSAGE_LIMIT}")
        return list(check_secrets(message)), [gap]  # A pasted log is a likely place for one.
    rules = validate.read_rules(repo)
    if repo is None:
        return validate.validate_message(message, rules, None)[:2]
    memory = cache(lambda: open_memory(repo))
    try:
        problems, gaps, records = validate.validate_message(message, rules, memory)
    except Exception as error:
        gap = Gap("unreadable", f"ids were not checked: {describe_error(error)}")
        return validate.validate_message(message, rules, None).problems, [gap]
    if problems:
        problems = list(
            _excuse_inherited(squash.drop_settled(problems, message, repo), draft, repo)
        )
    if records and not repo.is_replaying:
        with warn_on_failure("the records' paths were not checked"):
            from lorepipe.history.reach import check_reach

            found = check_reach(repo, message, memory, is_amend=draft.is_amend())
            problems += (each for each in found if draft.is_staged or each.rule != "no-paths")
    return problems, gaps


def _excuse_inherited(
    problems: Sequence[Problem], draft: NextCommit, repo: Repository
) -> Iterator[Problem]:
    """Go easy on the lines that the message has from the commit being picked or amended.

    Git runs no hook for a pick without conflicts, and a backport may lack the ids that it names.
    """
    picked = "" if repo.has_state("MERGE_HEAD") else repo.read_state("MERGE_MSG")
    for problem in problems:
        is_amended = problem.rule in ("redeclared-id", "dangling-ref") and (
            repo.head is not None
            and problem.value.encode() in read_commits(repo, [repo.head])[0].message.split()
            and draft.is_amend()
        )
        is_picked = problem.rule != "secret" and f"{problem.key}: {problem.value}" in picked
        if is_amended and problem.rule == "redeclared-id":
            continue
        yield Caution(**asdict(problem)) if is_amended or is_picked else problem


def _is_amend(repo: Repository) -> bool:
    """Whether git is amending HEAD. Its only sign to a hook is that the author date is HEAD's."""
    if repo.head is None:
        return False
    date = read_authorship(repo, repo.head, limit=1)[repo.head].date
    if f"@{date}" != os.environ.get("GIT_AUTHOR_DATE"):
        return False
    from lorepipe.git.remote import read_git_arguments

    # A script may make two commits within one second.
    arguments = read_git_arguments("commit")
    return arguments is None or any(word.startswith("--am") for word in arguments)


def _attach_awaiting(repo: Repository, path: str) -> None:
    from lorepipe.capture.attach import attach_awaiting

    with warn_on_failure("no capture was attached"):
        attach_awaiting(repo, path)


def _explain_retry(path: str, has_diff: bool) -> str:
    from shlex import quote

    # Without --verbose, git would store the diff that lies under the scissors.
    verbose = " --verbose" if has_diff else ""
    return (
        "Nothing was committed, and your message is kept. To fix it, run this with your other"
        " options (such as -a or --amend):\n"
        f"  git commit{verbose} --edit --file {escape_controls(quote(os.path.abspath(path)))}"
    )
