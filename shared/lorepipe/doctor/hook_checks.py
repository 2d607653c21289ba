"""The doctor's checks of git hooks, host hooks and the MCP server, made by running them.

Only our own programs are run. Other people's git hooks may format, stash or push, and a host's
settings may have come with a clone.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from shlex import quote
from string import Template
from typing import NamedTuple

import msgspec

from lorepipe.briefing import brief
from lorepipe.cli.sandbox import open_sandbox
from lorepipe.doctor import probe
from lorepipe.doctor.probe import (
    Exit,
    Finding,
    ProbeError,
    Remedy,
    call_tool,
    failed,
    passed,
    quote_last_line,
    select_edits,
    skipped,
    warned,
)
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_by_date
from lorepipe.history.memory import Memory
from lorepipe.history.query import records_for_paths
from lorepipe.hooks.ledger import forget, last_fired
from lorepipe.hosts.events import HOSTS, Event, Host, Reply
from lorepipe.setup import git_hooks, hook_scripts, hosts
from lorepipe.setup.edits import Choices, Edit, find_tool
from lorepipe.setup.git_hooks import INSTALL
from lorepipe.setup.hook_files import HooksFolder, PlannedFiles
from lorepipe.setup.host_entries import HOOK, SERVER, format_hook_command, parse_hook_command
from lorepipe.setup.hosts import WiredHost, detect_hosts, find_wired_hosts, read_settings
from lorepipe.setup.settings_files import SettingsError, get_table
from lorepipe.wire import Check

Fire = Callable[[str], Exit]
"""Runs a hook on a commit message."""

_OURS = ("cl-hook", "cl-mcp", "commitlore")
_PLAIN_WORD = r"""(["']?)[\w=./-]+\1"""
_CONTEXT = "<context>"
_RECENT_COMMITS = 500
_FILES_TRIED = 20
_MADE_UP = "Try the hook\n\nLimit: this file exists to be asked about\nRecord-Id: r-doctor\n"

# Its colon takes it past the script's shortcut, into Python.
_ORDINARY = "fix: try the hook\n\nThis message is never committed.\n"
_WRONG_VALUE = "galactic"
_WRONG = f"Try the hook\n\nLimit: never committed\nBlast: {_WRONG_VALUE}\n"


class ForeignCommandError(Exception):
    """The command does more than start one of our programs."""


class NotOnPathError(ProbeError):
    """The host would not find the program."""


class SampleFile(NamedTuple):
    """A file with records, to ask the hooks and the server about."""

    repo: Repository
    path: str
    refs: list[str]
    """A right answer names at least one of these."""

    def is_in(self, answer: str) -> bool:
        return any(ref in answer for ref in self.refs)


def check_hosts(repo: Repository) -> Iterator[Finding]:
    """Check each host's settings, and run the hook and the server that they name."""
    wired = find_wired_hosts(repo) if repo.root else []
    detected = detect_hosts(repo) if repo.root else []
    for name in detected:
        if all(host.name != name for host in wired):
            yield warned(
                f"settings:{name}", "it is in use here, but is not wired", _format_init(name)
            )
    if not wired and not detected:
        yield skipped("settings", "no agent host was found", _format_init("NAME"))

    sample = _find_sample(repo)
    answers: dict[tuple[str, ...], str] = {}  # Hosts share a server, which is slow to start.

    def try_server(words: list[str]) -> str:
        command = tuple(_resolve_command(repo, words))
        if command not in answers:
            answers[command] = _try_query(repo, command, sample)
        return answers[command]

    def try_hook(host: str, line: str) -> str:
        return _try_read_hook(repo, host, _resolve_command(repo, _split_hook(line)), sample)

    for host in wired:
        yield _check_settings(repo, host)
        yield from _check_trust(host)
        if host.has_hook:
            yield _check_fired(repo, host)
        if line := host.hook_command or (host.by_plugin and format_hook_command(host.name)):
            yield _try_command(repo, "hook", host.name, partial(try_hook, host.name, line))
        if words := host.mcp_command or (host.by_plugin and [SERVER]):
            yield _try_command(repo, "mcp", host.name, partial(try_server, words))
    if not any(host.mcp_command or host.by_plugin for host in wired):
        yield _try_command(repo, "mcp", None, partial(try_server, [find_tool(SERVER)]))


def check_git_hooks(repo: Repository) -> Iterator[Finding]:
    """Check that git would run each of our hooks, and run those that have a trial."""
    if repo.root is None:
        yield skipped("git-hooks", "there is no work tree here, so no commit is made")
        return
    install = _choose_remedy(repo)
    for check in git_hooks.check_hooks(repo):
        name = f"git-hook:{check.name}"
        if check.status != "fail" and check.name in TRIALS:
            try:
                proof = _try_git_hook(repo, check.name)
            except ProbeError as error:
                yield failed(name, f"it {error}", INSTALL, install)
                continue
            if check.status == "pass":
                yield passed(name, proof)
                continue
        remedy = install if check.fix == INSTALL else None
        yield Finding(Check(name, check.status, check.detail, check.fix), remedy)


def _split_hook(line: str) -> list[str]:
    """Split a hook command into words, without the `|| exit 0` that would hide its failure."""
    command = parse_hook_command(line)
    is_redirected = command.source or command.target or command.stdin or command.is_piped
    is_plain = all(re.fullmatch(_PLAIN_WORD, word) for word in command.spellings[1:])
    if not command.words or is_redirected or not is_plain:
        raise ForeignCommandError
    return command.words


def _list_variables(repo: Repository) -> dict[str, str]:
    """Return the variables that hosts set for their commands, or expand in them."""
    names = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR", "workspaceFolder")
    return dict.fromkeys(names, repo.directory)


def _resolve_command(repo: Repository, words: Sequence[str]) -> list[str]:
    """Expand a command's variables and find its program. Raises unless that is one of ours."""
    known = os.environ | _list_variables(repo)
    program, *arguments = (Template(word).safe_substitute(known) for word in words)
    name = os.path.splitext(os.path.basename(program))[0]
    if name not in _OURS:
        raise ForeignCommandError
    if not os.path.dirname(program):
        if not (found := shutil.which(program)):
            raise NotOnPathError(f"runs {program}, which is not on PATH")
        return [found, *arguments]
    path = os.path.realpath(os.path.join(repo.directory, os.path.expanduser(program)))
    is_from_clone = path.startswith(repo.directory + os.sep) and os.path.exists(path)
    if is_from_clone and path != os.path.realpath(find_tool(name)):
        raise ForeignCommandError
    return [path, *arguments]


def _find_sample(repo: Repository) -> SampleFile | None:
    if not repo.head or not repo.root:
        return None
    # A hook has only the mined records that could be stored.
    can_store = os.access(repo.common_dir, os.W_OK)
    memory = Memory.open(repo, mine=None if can_store else False)
    recent = list_by_date(repo, [repo.head], limit=_RECENT_COMMITS)
    records = memory.of_commits(recent) or memory.records()
    paths = dict.fromkeys(p for r in records if r.lifecycle == "active" for p in r.paths)
    files = [path for path in paths if _is_plain_file(os.path.join(repo.root, path))]
    for path in files[:_FILES_TRIED]:
        found = records_for_paths(memory, [path])
        if brief(found, [path]).context.record_ids:
            return SampleFile(repo, path, [record.ref for record in found])
    return None


@contextmanager
def _make_sample() -> Iterator[SampleFile]:
    """Make a scratch repository with one record, for a project that has none yet."""
    with open_sandbox() as box:
        box.commit(_MADE_UP, {"sample.txt": "sample\n"})
        repo = Repository(box.git.directory, inherit_location=False)
        yield SampleFile(repo, "sample.txt", ["r-doctor"])


def _is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def _try_read_hook(
    repo: Repository, host: str, command: Sequence[str], sample: SampleFile | None
) -> str:
    if sample:
        _expect_records(repo, host, command, sample)
        return f"answers a read of {sample.path} with its records"
    with _make_sample() as made_up:
        _expect_records(repo, host, command, made_up)
    return "answers a read in a scratch repository, since no file here has records to show"


def _expect_records(repo: Repository, host: str, command: Sequence[str], asked: SampleFile) -> None:
    conversation = f"cl-doctor-{os.urandom(8).hex()}"
    path = os.path.join(asked.repo.directory, asked.path)
    payload = msgspec.json.encode(HOSTS[host].sample_read(conversation, asked.repo.directory, path))
    try:
        outcome = probe.run(command, repo.directory, _list_variables(repo), payload)
    finally:
        folder = asked.repo.directory
        forget(asked.repo, Event(kind="compaction", name="", cwd=folder, conversation=conversation))
    if outcome.status:
        raise ProbeError(f"exits with {outcome.status}{quote_last_line(outcome.stderr)}")
    try:
        reply = msgspec.json.decode(outcome.stdout or b"{}", type=dict)
    except msgspec.DecodeError:
        raise ProbeError("prints something other than a hook's JSON") from None
    if not asked.is_in(_find_context(HOSTS[host], reply)):
        cause = quote_last_line(outcome.stderr)
        raise ProbeError(f"answers a read of {asked.path} without its records{cause}")


def _find_context(host: Host, reply: object) -> str:
    """Return the text of a reply that the host would pass to its model."""
    shape: object = host.encode(host.name_of(host.listens), Reply(context=_CONTEXT))
    while isinstance(shape, dict) and isinstance(reply, dict):
        key = next(key for key, value in shape.items() if _CONTEXT in str(value))
        shape, reply = shape[key], reply.get(key)
    return reply if shape == _CONTEXT and isinstance(reply, str) else ""


def _check_settings(repo: Repository, host: WiredHost) -> Finding:
    name, problems = f"settings:{host.name}", [*host.problems]
    if not host.has_hook:
        problems.append("the hook is missing")
    if not (host.mcp_command or host.by_plugin):
        problems.append(f"{HOSTS[host.name].settings.server_file} does not name the MCP server")
    if problems:
        return _report_failure(repo, name, problems[0], host.name)
    if host.outdated:
        detail = f"{host.outdated} is from an older release, or was edited"
        check, remedy = _report_failure(repo, name, detail, host.name)
        return warned(name, detail, check.fix, remedy)
    place = host.settings_file.removeprefix(repo.directory + os.sep)
    return passed(name, f"wired by {place if host.hook_command else 'the plugin'}")


def _check_fired(repo: Repository, host: WiredHost) -> Finding:
    """Check that the host itself has called our hook, which running it ourselves cannot show."""
    name, next_step = f"fired:{host.name}", HOSTS[host.name].settings.next_step
    if (fired := last_fired(repo.common_dir, host.name)) is None:
        return warned(name, "it has never called the hook in this clone", next_step)
    detail = f"it last called the hook at {time.strftime('%Y-%m-%d %H:%M', time.localtime(fired))}"
    if host.hook_command and fired < os.path.getmtime(host.settings_file):
        return warned(name, f"{detail}, before its settings last changed", next_step)
    return passed(name, detail)


def _check_trust(host: WiredHost) -> Iterator[Finding]:
    """Check what a host's own settings show of its consent to run our hook."""
    name, row = f"trust:{host.name}", HOSTS[host.name]
    if host.disabled_in:
        yield warned(name, "all hooks are off", f"take disableAllHooks out of {host.disabled_in}")
    elif host.name == "codex" and host.handlers:
        if events := _list_untrusted_in_codex(row, host):
            detail = f"Codex skips the hook for {', '.join(events)}, which you have not trusted"
            yield warned(name, detail, row.settings.next_step)
        else:
            yield passed(name, "Codex has been told to trust the hook")


def _list_untrusted_in_codex(row: Host, host: WiredHost) -> list[str]:
    """List the events whose handler has no entry under `[hooks.state]` in the user's config."""
    trusted = set()
    with suppress(SettingsError):
        config = read_settings(row, os.path.join(row.settings.user_path, "config.toml")).settings
        for key, state in get_table(get_table(config, "hooks"), "state").items():
            if isinstance(state, dict) and state.get("trusted_hash") and state.get("enabled", True):
                path, *place = key.rsplit(":", 3)
                trusted.add((os.path.realpath(path), ":".join(place).replace("_", "")))
    path = os.path.realpath(host.settings_file)
    places = {"{}:{}:{}".format(h.event.lower(), *h.position): h.event for h in host.handlers}
    return [event for place, event in places.items() if (path, place) not in trusted]


def _try_command(
    repo: Repository, link: str, host: str | None, attempt: Callable[[], str]
) -> Finding:
    name = f"{link}:{host}" if host else link
    try:
        return passed(name, attempt())
    except ForeignCommandError:
        return skipped(name, "not run, since its command is more than a plain call of ours")
    except NotOnPathError as error:
        folder = quote(os.path.dirname(find_tool(HOOK)))
        return failed(name, f"it {error}", f'export PATH={folder}:"$PATH"')
    except ProbeError as error:
        if not host:
            return failed(name, f"it {error}", "install lorepipe again")
        return _report_failure(repo, name, f"it {error}", host)


def _report_failure(repo: Repository, name: str, detail: str, host: str) -> Finding:
    def rewire() -> list[Edit]:
        return select_edits(hosts.install(repo, Choices([host])))

    proposals = list(hosts.install(repo, Choices([host])))
    if any(isinstance(each, Check) for each in proposals):
        return failed(name, detail, f"fix that file by hand, then run {_format_init(host)}")
    if any(edit.describe() for edit in select_edits(proposals)):
        return failed(name, detail, _format_init(host), rewire)
    # Init keeps what the user has tuned in our entries, so they have to go first.
    return failed(name, detail, f"commitlore init --remove --host {host} && {_format_init(host)}")


def _try_query(repo: Repository, command: tuple[str, ...], sample: SampleFile | None) -> str:
    arguments = {"kind": "context"} | ({"path": sample.path} if sample else {})
    variables = _list_variables(repo)
    answer = call_tool(command, repo.directory, variables, "commitlore_query", arguments)
    if not sample:
        return "the server answers a query"
    if not sample.is_in(answer):
        raise ProbeError(f"answers without the records of {sample.path}")
    return f"the server answers with the records of {sample.path}"


def _format_init(host: str) -> str:
    return f"commitlore init --host {host}"


def _try_commit_msg(fire: Fire) -> str:
    ordinary, wrong = fire(_ORDINARY), fire(_WRONG)
    if ordinary.status:
        raise ProbeError(f"refuses an ordinary message{quote_last_line(ordinary.stderr)}")
    if not wrong.status:
        raise ProbeError(f"lets a wrong record through{quote_last_line(wrong.stderr)}")
    if _WRONG_VALUE not in wrong.stderr:
        raise ProbeError(f"fails without naming the fault{quote_last_line(wrong.stderr)}")
    return "refuses a wrong record and passes an ordinary message"


def _choose_remedy(repo: Repository) -> Remedy | None:
    """Return installing the hooks, unless that would write outside the git directory."""
    inside = os.path.join(os.path.realpath(repo.common_dir), "")
    try:
        changes = [change for edit in git_hooks.install(repo) if (change := edit.describe())]
    except LorepipeError:
        return None
    stays_inside = all(os.path.realpath(change.path).startswith(inside) for change in changes)
    return partial(git_hooks.install, repo) if stays_inside else None


def _try_git_hook(repo: Repository, name: str) -> str:
    place, files = HooksFolder.of(repo), PlannedFiles()
    script = os.path.join(place.folder, name)
    is_alone = hook_scripts.is_ours(files.read(script)) and not files.exists(
        script + hook_scripts.CHAINED
    )
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as scratch:
        if not is_alone:
            # Our script runs the hook that lies beside it, so a copy of it runs alone.
            places = (place.locate_entry(name, files), os.path.join(place.private, name))
            ours = next(path for path in places if hook_scripts.is_ours(files.read(path)))
            script = shutil.copy(ours, os.path.join(scratch, name))
        proof = TRIALS[name](partial(_fire, repo, script, os.path.join(scratch, "COMMIT_EDITMSG")))
    return proof if is_alone else f"{proof}; the other hooks that git runs with it were not run"


def _fire(repo: Repository, script: str, message_file: str, message: str) -> Exit:
    with open(message_file, "w", encoding="utf-8") as file:
        file.write(message)
    shell = ["sh"] if os.name == "nt" else []  # Only git reads a `#!` line there.
    # The guard would judge whatever happens to be staged.
    given = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    without_guard = {"GIT_CONFIG_PARAMETERS": f"{given} 'commitlore.guard=off'".lstrip()}
    return probe.run([*shell, script, message_file], repo.directory, without_guard)


TRIALS = {"commit-msg": _try_commit_msg}
"""A hook without a trial is judged by its files alone."""
