"""Whether each agent host's hook and MCP server answer, started as its settings start them.

Whether the git hooks fire. Other people's hooks are never run: they may format, stash, push.

Which commands from a host's settings may be run. A clone's settings are anyone's text.

Telling a host's hook that the agent reads a file, as that host would.

A file with records, to ask the hooks and the server about.
"""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from shlex import join, quote
from string import Template
from typing import NamedTuple

import msgspec

from lorepipe.briefing import brief
from lorepipe.cli.sandbox import sandbox
from lorepipe.doctor import probe
from lorepipe.doctor.probe import (
    Finding,
    Outcome,
    ProbeError,
    call_tool,
    complaint,
    edits_among,
    failed,
    passed,
    skipped,
    warned,
)
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.hooks.ledger import forget
from lorepipe.hosts.events import Event
from lorepipe.setup import git_hooks as installer
from lorepipe.setup import hook_scripts, hosts
from lorepipe.setup.edits import Choices, Edit, installed_command
from lorepipe.setup.git_hooks import INSTALL, Draft, Place
from lorepipe.setup.host_entries import HOOK, SERVER, hook_command
from lorepipe.setup.hosts import WiredHost, detected_hosts, wired_hosts
from lorepipe.wire import Check

_OURS = ("cl-hook", "cl-mcp", "commitlore")
_FORGIVING = re.compile(r"\|\| *(exit 0|true|:) *$")


class ForeignCommandError(Exception):
    """The command does more than start one of our programs."""


class NotOnPathError(ProbeError):
    """The host would not find the program."""


def hook_words(command: str) -> list[str]:
    """Without the ending that hides a failure from the host, and would hide it from us."""
    try:
        words = shlex.split(_FORGIVING.sub("", command))
    except ValueError:
        raise ProbeError("has a quote that is not closed") from None
    if not all(re.fullmatch(r"[\w=./-]+", word) for word in words[1:]):
        raise ForeignCommandError
    return words


def variables_of(repo: Repository) -> dict[str, str]:
    """What hosts tell their commands, or expand in them."""
    names = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR", "workspaceFolder")
    return dict.fromkeys(names, repo.directory)


def runnable(repo: Repository, words: Sequence[str]) -> list[str]:
    """The command with its variables expanded and its program found, if that is one of ours."""
    known = os.environ | variables_of(repo)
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
    if is_from_clone and path != os.path.realpath(installed_command(name)):
        raise ForeignCommandError
    return [path, *arguments]


_RECENT_COMMITS = 500
_FILES_TRIED = 20
_MADE_UP = "Try the hook\n\nLimit: this file exists to be asked about\nRecord-Id: r-doctor\n"


class Specimen(NamedTuple):
    repo: Repository
    path: str
    refs: list[str]
    """A right answer names at least one of these."""

    def is_in(self, answer: str) -> bool:
        return any(ref in answer for ref in self.refs)


def find_specimen(repo: Repository) -> Specimen | None:
    if not repo.head or not repo.root:
        return None
    memory = Memory.open(repo)
    recent = repo.text("rev-list", f"--max-count={_RECENT_COMMITS}", repo.head, "--").split()
    records = memory.of_commits(recent) or memory.records()
    paths = dict.fromkeys(p for r in records if r.lifecycle == "active" for p in r.paths)
    files = [path for path in paths if _is_plain_file(os.path.join(repo.root, path))]
    for path in files[:_FILES_TRIED]:
        found = memory.for_paths([path])
        if brief(found, [path]).context.record_ids:
            return Specimen(repo, path, [record.ref for record in found])
    return None


@contextmanager
def made_up_specimen() -> Iterator[Specimen]:
    """For a repository that has no records yet."""
    with sandbox() as box:
        box.commit(_MADE_UP, {"specimen.txt": "specimen\n"})
        repo = Repository(box.git.directory, inherit_location=False)
        yield Specimen(repo, "specimen.txt", ["r-doctor"])


def _is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


_READS = {
    "claude-code": ("PreToolUse", "Read"),
    "codex": ("PreToolUse", "Bash"),
    "gemini": ("AfterTool", "read_file"),
    "cursor": ("postToolUse", "Read"),
}


class _Said(msgspec.Struct, rename="camel"):
    additional_context: str = ""


class _Reply(msgspec.Struct):
    specific: _Said = msgspec.field(default_factory=_Said, name="hookSpecificOutput")
    additional_context: str = ""


def try_read_hook(
    repo: Repository, host: str, command: Sequence[str], specimen: Specimen | None
) -> str:
    if specimen:
        _expect_records(repo, host, command, specimen)
        return f"answers a read of {specimen.path} with its records"
    with made_up_specimen() as made_up:
        _expect_records(repo, host, command, made_up)
    return "answers a read in a scratch repository, since no file here has records to show"


def _expect_records(repo: Repository, host: str, command: Sequence[str], asked: Specimen) -> None:
    conversation = f"cl-doctor-{os.urandom(8).hex()}"
    payload = _payload(host, conversation, asked)
    try:
        outcome = probe.run(command, repo.directory, variables_of(repo), payload)
    finally:
        folder = asked.repo.directory
        forget(asked.repo, Event(kind="compaction", name="", cwd=folder, conversation=conversation))
    if outcome.status:
        raise ProbeError(f"exits with {outcome.status}{complaint(outcome.stderr)}")
    try:
        reply = msgspec.json.decode(outcome.stdout or b"{}", type=_Reply)
    except msgspec.DecodeError:
        raise ProbeError("prints something other than a hook's JSON") from None
    context = reply.additional_context if host == "cursor" else reply.specific.additional_context
    if not asked.is_in(context):
        cause = complaint(outcome.stderr)
        raise ProbeError(f"answers a read of {asked.path} without its records{cause}")


def _payload(host: str, conversation: str, asked: Specimen) -> bytes:
    event, tool = _READS[host]
    path = os.path.join(asked.repo.directory, asked.path)
    fields = {
        "conversation_id" if host == "cursor" else "session_id": conversation,
        "hook_event_name": event,
        "cwd": asked.repo.directory,
        "tool_name": tool,
        "tool_input": {"command": join(["cat", path])} if tool == "Bash" else {"file_path": path},
    }
    return msgspec.json.encode(fields)


def agents(repo: Repository) -> Iterator[Finding]:
    wired = wired_hosts(repo) if repo.root else []
    detected = detected_hosts(repo) if repo.root else []
    for name in detected:
        if all(host.name != name for host in wired):
            yield warned(f"settings:{name}", "it is in use here, but is not wired", _init(name))
    if not wired and not detected:
        yield skipped("settings", "no agent host was found", _init("NAME"))

    specimen = find_specimen(repo)
    answers: dict[tuple[str, ...], str] = {}  # Hosts share a server, which is slow to start.

    def try_server(words: list[str]) -> str:
        command = tuple(runnable(repo, words))
        if command not in answers:
            answers[command] = _try_query(repo, command, specimen)
        return answers[command]

    def try_hook(host: str, line: str) -> str:
        return try_read_hook(repo, host, runnable(repo, hook_words(line)), specimen)

    for host in wired:
        yield _settings(repo, host)
        if line := host.hook_command or (host.by_plugin and hook_command(host.name)):
            yield _try_link(repo, "hook", host.name, partial(try_hook, host.name, line))
        if words := host.mcp_command or (host.by_plugin and [SERVER]):
            yield _try_link(repo, "mcp", host.name, partial(try_server, words))
    if not any(host.mcp_command or host.by_plugin for host in wired):
        yield _try_link(repo, "mcp", None, partial(try_server, [installed_command(SERVER)]))


def _settings(repo: Repository, host: WiredHost) -> Finding:
    name = f"settings:{host.name}"
    if not host.problem:
        place = host.settings_file.removeprefix(repo.directory + os.sep)
        return passed(name, f"wired by {place if host.hook_command else 'the plugin'}")
    return _failure(repo, name, host.problem, host.name)


def _try_link(repo: Repository, link: str, host: str | None, attempt: Callable[[], str]) -> Finding:
    name = f"{link}:{host}" if host else link
    try:
        return passed(name, attempt())
    except ForeignCommandError:
        return skipped(name, "not run, since its command is more than a plain call of ours")
    except NotOnPathError as error:
        folder = quote(os.path.dirname(installed_command(HOOK)))
        return failed(name, f"it {error}", f'export PATH={folder}:"$PATH"')
    except ProbeError as error:
        if not host:
            return failed(name, f"it {error}", "install lorepipe again")
        return _failure(repo, name, f"it {error}", host)


def _failure(repo: Repository, name: str, detail: str, host: str) -> Finding:
    def rewire() -> list[Edit]:
        return edits_among(hosts.install(repo, Choices([host])))

    proposals = list(hosts.install(repo, Choices([host])))
    if any(isinstance(each, Check) for each in proposals):
        return failed(name, detail, f"mend that file by hand, then run {_init(host)}")
    if any(edit.describe() for edit in edits_among(proposals)):
        return failed(name, detail, _init(host), rewire)
    # Init keeps what the user has tuned in our entries, so they have to go first.
    return failed(name, detail, f"commitlore init --remove --host {host} && {_init(host)}")


def _try_query(repo: Repository, command: tuple[str, ...], specimen: Specimen | None) -> str:
    arguments = {"kind": "context"} | ({"path": specimen.path} if specimen else {})
    variables = variables_of(repo)
    answer = call_tool(command, repo.directory, variables, "commitlore_query", arguments)
    if not specimen:
        return "the server answers a query"
    if not specimen.is_in(answer):
        raise ProbeError(f"answers without the records of {specimen.path}")
    return f"the server answers with the records of {specimen.path}"


def _init(host: str) -> str:
    return f"commitlore init --host {host}"


Fire = Callable[[str], Outcome]
"""Runs a hook on a commit message."""

# Its colon takes it past the script's shortcut, into Python.
_ORDINARY = "fix: try the hook\n\nThis message is never committed.\n"
_WRONG_VALUE = "galactic"
_WRONG = f"Try the hook\n\nLimit: never committed\nBlast: {_WRONG_VALUE}\n"


def _try_commit_msg(fire: Fire) -> str:
    ordinary, wrong = fire(_ORDINARY), fire(_WRONG)
    if ordinary.status:
        raise ProbeError(f"refuses an ordinary message{complaint(ordinary.stderr)}")
    if not wrong.status:
        raise ProbeError(f"lets a wrong record through{complaint(wrong.stderr)}")
    if _WRONG_VALUE not in wrong.stderr:
        raise ProbeError(f"fails without naming the fault{complaint(wrong.stderr)}")
    return "refuses a wrong record and passes an ordinary message"


TRIALS = {"commit-msg": _try_commit_msg}
"""A hook without a trial is judged by its files alone."""


def git_hooks(repo: Repository) -> Iterator[Finding]:
    install = partial(installer.install, repo)
    for check in installer.status(repo):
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


def _try_git_hook(repo: Repository, name: str) -> str:
    place, files = Place.of(repo), Draft()
    script = os.path.join(place.folder, name)
    is_alone = hook_scripts.is_ours(files.read(script)) and not files.exists(
        script + hook_scripts.CHAINED
    )
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as scratch:
        if not is_alone:
            # Our script runs the hook that lies beside it, so a copy of it runs alone.
            places = (place.entry(name, files), os.path.join(place.private, name))
            ours = next(path for path in places if hook_scripts.is_ours(files.read(path)))
            script = shutil.copy(ours, os.path.join(scratch, name))
        proof = TRIALS[name](partial(_fire, repo, script, os.path.join(scratch, "COMMIT_EDITMSG")))
    return proof if is_alone else f"{proof}; the other hooks that git runs with it were not run"


def _fire(repo: Repository, script: str, message_file: str, message: str) -> Outcome:
    with open(message_file, "w", encoding="utf-8") as file:
        file.write(message)
    shell = ["sh"] if os.name == "nt" else []  # Only git reads a `#!` line there.
    return probe.run([*shell, script, message_file], repo.directory, {})
