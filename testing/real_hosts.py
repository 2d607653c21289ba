"""The real agent hosts, each run headless against a scripted model.

`LOREPIPE_HOSTS` names a folder where npm installed them, with Node in `node/bin` if the one on
PATH is too old. A run has an empty environment, a new HOME, a made-up key, and a network namespace
that holds only loopback.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar

import pytest

from testing import scripted_model
from testing.scripted_model import URL, Step

KEY = "made-up-key"
SUBAGENT = "Survey-the-files."
"""The brief of a subagent, by which the model knows its requests."""
SUMMARY = "<state_snapshot><summary>Some files were read.</summary></state_snapshot>"
_COMMITS = ("add", "commit")
_SECONDS = 300
_GIT_CONFIG = "[user]\nname = Ada\nemail = ada@example.com\n"


@dataclass
class Run:
    """What a host printed, and what it sent to the model."""

    stdout: str
    stderr: str
    log: list[dict]

    @property
    def requests(self):
        return [row["request"] for row in self.log]

    @functools.cached_property
    def heard(self):
        """The text that reached the model after each named step, and under "" before any step."""
        heard, previous = {}, {}
        for row in self.log:
            if (marker := row["marker"]) is not None:
                name, earlier = previous.get(marker, (marker, Counter()))
                texts = Counter(strings_in(row["request"]))
                heard.setdefault(name, "\n".join((texts - earlier).elements()))
                previous[marker] = row["step"], texts
        return heard


class RealHost:
    """How to configure and start one host, and how its model calls each kind of tool."""

    name: str
    """As `--host` spells it."""
    program: str
    variables: ClassVar = {}

    def __init__(self, folder, home):
        """The host is to run in `folder`. The test is skipped where it cannot."""
        if not (installed := os.environ.get("LOREPIPE_HOSTS")):
            pytest.skip("LOREPIPE_HOSTS does not name the installed hosts; run `nox -s hosts`")
        self.folder, self.home = Path(folder), Path(home)
        programs = [Path(installed, "node_modules/.bin"), Path(installed, "node/bin")]
        assert (programs[0] / self.program).exists(), f"{self.program} is not in {installed}"
        others = [Path(shutil.which(name) or "/usr/bin/x").parent for name in ("git", "node")]
        path = [*programs, sysconfig.get_path("scripts"), *others, "/usr/bin", "/bin"]
        self.environment = self.variables | {
            "HOME": str(home),
            "PATH": os.pathsep.join(map(str, path)),
            "GIT_CONFIG_NOSYSTEM": "1",
            "LANG": "C.UTF-8",
        }
        self.save(".gitconfig", _GIT_CONFIG)
        self.configure()

    def configure(self):
        """Point the host at the scripted model, and turn off its updates and telemetry."""

    def save(self, name, content):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def converse(self, prompt, *options, subagent=None, **steps):
        """Give the host a prompt. Each keyword is a step or a list of steps, in order."""
        script = {"": _name_steps(steps), SUBAGENT: _name_steps(subagent or {})}
        return self.run(*self.command(prompt), *options, script=script)

    def run(self, *command, script=None, side=SUMMARY, stdin="", status=0):
        """Run any command in the host's isolation. `side` answers requests that offer no tools."""
        self.save("script.json", (script or {"": [{"text": side}]}) | {"side": side})
        self.save("requests.jsonl", "")
        files = (self.home / "script.json", self.home / "requests.jsonl")
        done = subprocess.run(
            [*_isolation(), sys.executable, "-P", scripted_model.__file__, *files, *command],
            cwd=self.folder,
            env=self.environment | {"PWD": str(self.folder)},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        )
        assert status in (None, done.returncode), done.stdout[-2000:] + done.stderr[-2000:]
        log = list(map(json.loads, files[1].read_text().splitlines()))
        return Run(done.stdout, done.stderr, log)

    def compact(self):
        """The steps that make the host compact the conversation."""
        return replace(self.shell("true"), tokens=990_000)

    def path(self, name):
        return str(self.folder / name)


class ClaudeCode(RealHost):
    name, program = "claude-code", "claude"
    variables: ClassVar = {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }

    def command(self, prompt):
        tools = "Read Edit Write Bash Agent mcp__commitlore"
        return ["claude", "-p", prompt, "--allowedTools", tools]

    def read(self, name):
        return call("Read", file_path=self.path(name))

    def edit(self, name, old, new):
        return call("Edit", file_path=self.path(name), old_string=old, new_string=new)

    def write(self, name, content):
        return call("Write", file_path=self.path(name), content=content)

    def shell(self, command):
        return call("Bash", command=command)

    def mcp(self, tool, **arguments):
        return call(f"mcp__commitlore__{tool}", **arguments)

    def delegate(self):
        return call("Agent", description="Look", prompt=SUBAGENT, run_in_background=False)

    def compact(self):
        return [super().compact(), Step(SUMMARY)]


class Codex(RealHost):
    """With its default model, which wraps every call in JavaScript."""

    name, program = "codex", "codex"
    variables: ClassVar = {"SCRIPTED_KEY": KEY}

    def configure(self):
        self.save(
            ".codex/config.toml",
            f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ daemon_auto_start = false, daemon_updates = false, plugins = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
""",
        )
        rules = (f'prefix_rule(pattern=["git", "{verb}"], decision="allow")\n' for verb in _COMMITS)
        self.save(".codex/rules/default.rules", "".join(rules))

    def command(self, prompt):
        return ["codex", "exec", "--trust", "--dangerously-bypass-hook-trust", prompt]

    def read(self, name):
        return self.shell(f"sed -n '1,200p' {name}")

    def edit(self, name, old, new):
        return self.patch(f"*** Update File: {name}\n@@\n{_mark('-', old)}{_mark('+', new)}")

    def write(self, name, content):
        return self.patch(f"*** Add File: {name}\n{_mark('+', content)}")

    def patch(self, body):
        return self.call("apply_patch", f"*** Begin Patch\n{body}*** End Patch\n")

    def shell(self, command):
        # The sandbox makes `.git` read-only, so a commit has to leave it.
        escalation = {"sandbox_permissions": "require_escalated", "justification": "To commit."}
        is_git = command.startswith("git ")
        return self.call("exec_command", {"cmd": command} | (escalation if is_git else {}))

    def mcp(self, tool, **arguments):
        return self.call(f"mcp__commitlore__{tool}", arguments)

    def compact(self):
        return [super().compact(), Step(SUMMARY)]

    def call(self, tool, arguments):
        return Step(tool="exec", arguments=f"text(await tools.{tool}({json.dumps(arguments)}))")

    def delegate(self):
        brief = {"task_name": "look", "message": SUBAGENT, "fork_turns": "none"}
        spawn = Step(tool="spawn_agent", arguments=brief, namespace="collaboration")
        return [spawn, replace(spawn, tool="wait_agent", arguments={"timeout_ms": 60_000})]


class CodexWithPlainTools(Codex):
    """With a model that it does not know, which calls the shell itself and patches through it."""

    def command(self, prompt):
        return [*super().command(prompt), "-m", "scripted"]

    def patch(self, body):
        return self.shell(f"apply_patch <<'END'\n*** Begin Patch\n{body}*** End Patch\nEND")

    def call(self, tool, arguments):
        return Step(tool=tool, arguments=arguments)


class Gemini(RealHost):
    name, program = "gemini", "gemini"
    approval = "yolo"
    variables: ClassVar = {
        "GEMINI_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }

    def configure(self, folder=".gemini", authentication="gemini-api-key", **others):
        settings = others | {
            "security": {"auth": {"selectedType": authentication}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.save(f"{folder}/settings.json", settings)

    def command(self, prompt):
        return ["gemini", "-m", "gemini-2.5-pro", "--approval-mode", self.approval, "-p", prompt]

    def read(self, name):
        return call("read_file", file_path=self.path(name))

    def edit(self, name, old, new):
        texts = {"old_string": old, "new_string": new, "instruction": "Change it."}
        return call("replace", file_path=self.path(name), **texts)

    def write(self, name, content):
        return call("write_file", file_path=self.path(name), content=content)

    def shell(self, command):
        return call("run_shell_command", command=command)

    def mcp(self, tool, **arguments):
        return call(f"mcp_commitlore_{tool}", wait_for_previous=True, **arguments)

    def delegate(self):
        return call("invoke_agent", agent_name="generalist", prompt=SUBAGENT)


class Qwen(Gemini):
    name, program = "qwen", "qwen"
    variables: ClassVar = {
        "OPENAI_BASE_URL": f"{URL}/v1",
        "OPENAI_API_KEY": KEY,
        "OPENAI_MODEL": "scripted",
    }

    def configure(self):
        super().configure(".qwen", "openai")

    def compact(self):
        return [self.shell("seq 3000"), replace(self.shell("true"), tokens=170_000), Step(SUMMARY)]

    def command(self, prompt):
        return ["qwen", "-p", prompt, "--approval-mode", "yolo"]

    def edit(self, name, old, new):
        """It edits only what it has read."""
        change = call("edit", file_path=self.path(name), old_string=old, new_string=new)
        return [self.read(name), change]

    def mcp(self, tool, **arguments):
        return call(f"mcp__commitlore__{tool}", **arguments)

    def delegate(self):
        brief = {"description": "Look", "prompt": SUBAGENT, "run_in_background": False}
        return call("agent", subagent_type="general-purpose", **brief)


class Copilot(RealHost):
    name, program = "copilot", "copilot"
    variables: ClassVar = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "scripted",
        "COPILOT_ALLOW_ALL": "true",
    }

    def compact(self):
        """It compacts in the background, while the conversation goes on."""
        return [super().compact(), self.shell("sleep 2")]

    def command(self, prompt):
        return ["copilot", "-p", prompt]

    def read(self, name):
        return call("view", path=self.path(name))

    def edit(self, name, old, new):
        return call("edit", path=self.path(name), old_str=old, new_str=new)

    def write(self, name, content):
        return call("create", path=self.path(name), file_text=content)

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def mcp(self, tool, **arguments):
        return call(f"commitlore-{tool}", **arguments)

    def delegate(self):
        brief = {"description": "Look", "prompt": SUBAGENT, "name": "look", "mode": "sync"}
        return call("task", agent_type="general-purpose", **brief)


class OpenCode(RealHost):
    name, program = "opencode", "opencode"
    variables: ClassVar = {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",  # Or it waits over a minute for an install to fail.
    }

    def configure(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {"model": {"limit": {"context": 200_000, "output": 8000}}},
        }
        settings = {"provider": {"scripted": provider}, "model": "scripted/model"}
        self.save(".config/opencode/opencode.json", settings)

    def command(self, prompt):
        return ["opencode", "run", prompt]

    def read(self, name):
        return call("read", filePath=self.path(name))

    def edit(self, name, old, new):
        return call("edit", filePath=self.path(name), oldString=old, newString=new)

    def write(self, name, content):
        return call("write", filePath=self.path(name), content=content)

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def mcp(self, tool, **arguments):
        return call(f"commitlore_{tool}", **arguments)

    def delegate(self):
        return call("task", description="Look", prompt=SUBAGENT, subagent_type="general")


REAL_HOSTS = {host.name: host for host in (ClaudeCode, Codex, Gemini, OpenCode, Copilot, Qwen)}


def call(tool, /, **arguments):
    return Step(tool=tool, arguments=arguments)


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)


def _name_steps(steps):
    """A name stands for the last of its steps."""
    rows = []
    for name, each in steps.items():
        *first, last = each if isinstance(each, list) else [each]
        rows += map(asdict, [*(replace(s, name="-") for s in first), replace(last, name=name)])
    return rows


def _mark(sign, text):
    return "".join(f"{sign}{line}\n" for line in text.splitlines())


@functools.cache
def _isolation():
    """The command that makes the namespaces. Whatever a host leaves running ends with it."""
    words = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    words += ["--map-root-user"] if os.geteuid() else []
    if not shutil.which("unshare") or subprocess.run([*words, "true"]).returncode:
        pytest.skip("no network namespace can be made here, and a host must not reach the network")
    return [shutil.which("unshare"), *words[1:]]
