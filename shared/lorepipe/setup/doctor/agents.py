"""Whether each agent host's hook and MCP server answer, started as its settings start them."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from shlex import quote

from lorepipe.git.repository import Repository
from lorepipe.hosts.settings.command_lines import HOOK, SERVER, hook_command
from lorepipe.setup import host_files
from lorepipe.setup.choices import Choices
from lorepipe.setup.doctor import host_commands
from lorepipe.setup.doctor.finding import Finding, edits_among, failed, passed, skipped, warned
from lorepipe.setup.doctor.host_commands import ForeignCommandError, NotOnPathError, runnable
from lorepipe.setup.doctor.host_hooks import try_read_hook
from lorepipe.setup.doctor.mcp_client import call_tool
from lorepipe.setup.doctor.probe import ProbeError
from lorepipe.setup.doctor.specimen import Specimen, find_specimen
from lorepipe.setup.launcher import installed_command
from lorepipe.setup.plan import Edit
from lorepipe.setup.wiring import WiredHost, detected_hosts, wired_hosts
from lorepipe.wire import Check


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
        return try_read_hook(repo, host, runnable(repo, host_commands.hook_words(line)), specimen)

    for host in wired:
        yield _settings(repo, host)
        if line := host.hook_command or (host.by_plugin and hook_command(host.name)):
            yield _tried(repo, "hook", host.name, partial(try_hook, host.name, line))
        if words := host.mcp_command or (host.by_plugin and [SERVER]):
            yield _tried(repo, "mcp", host.name, partial(try_server, words))
    if not any(host.mcp_command or host.by_plugin for host in wired):
        yield _tried(repo, "mcp", None, partial(try_server, [installed_command(SERVER)]))


def _settings(repo: Repository, host: WiredHost) -> Finding:
    name = f"settings:{host.name}"
    if not host.problem:
        place = host.settings_file.removeprefix(repo.directory + os.sep)
        return passed(name, f"wired by {place if host.hook_command else 'the plugin'}")
    return _failure(repo, name, host.problem, host.name)


def _tried(repo: Repository, link: str, host: str | None, attempt: Callable[[], str]) -> Finding:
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
        return edits_among(host_files.install(repo, Choices([host])))

    proposals = list(host_files.install(repo, Choices([host])))
    if any(isinstance(each, Check) for each in proposals):
        return failed(name, detail, f"mend that file by hand, then run {_init(host)}")
    if any(edit.describe() for edit in edits_among(proposals)):
        return failed(name, detail, _init(host), rewire)
    # Init keeps what the user has tuned in our entries, so they have to go first.
    return failed(name, detail, f"commitlore init --remove --host {host} && {_init(host)}")


def _try_query(repo: Repository, command: tuple[str, ...], specimen: Specimen | None) -> str:
    arguments = {"kind": "context"} | ({"path": specimen.path} if specimen else {})
    variables = host_commands.variables_of(repo)
    answer = call_tool(command, repo.directory, variables, "commitlore_query", arguments)
    if not specimen:
        return "the server answers a query"
    if not specimen.is_in(answer):
        raise ProbeError(f"answers without the records of {specimen.path}")
    return f"the server answers with the records of {specimen.path}"


def _init(host: str) -> str:
    return f"commitlore init --host {host}"
