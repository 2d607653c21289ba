"""An agent host, as `cl-hook` sees it."""

import itertools
import json

from lorepipe.hosts.events import HOSTS
from testing.shell import run

_calls = itertools.count(1)


class Agent:
    def __init__(self, repo, host="claude-code", *flags, **fields):
        self.repo, self.host, self.flags = repo, host, flags
        if host == "cursor":
            self.fields = {"conversation_id": "one", "workspace_roots": [str(repo.path)]} | fields
        else:
            self.fields = {"session_id": "one", "cwd": str(repo.path)} | fields

    def send(self, event, **fields):
        """The hook's reply, which must never block by its exit code nor allow."""
        payload = self.fields | {"hook_event_name": event} | fields
        result = self.repo.run("cl-hook", self.host, *self.flags, stdin=json.dumps(payload))
        assert result.status == 0
        assert '"allow"' not in result.stdout
        reply = json.loads(result.stdout or "{}")
        assert result.stderr.strip() == reply.get("systemMessage", "")
        return reply

    def call(self, tool, *, event=None, call=None, **arguments):
        event = event or self.name_of(HOSTS[self.host].listens)
        call = call or f"call-{next(_calls)}"
        return self.send(event, tool_name=tool, tool_input=arguments, tool_use_id=call)

    def hears(self, tool, **arguments):
        return context(self.call(tool, **arguments))

    def reads(self, name, **options):
        return self.hears("Read", file_path=str(self.repo.path / name), **options)

    def is_asked(self, prompt):
        return context(self.send(self.name_of("prompt"), prompt=prompt))

    def writes(self, name, content):
        """Write a file between the two events of a tool call."""
        self._use("Write", lambda: self.repo.write(name, content), file_path=name, content=content)

    def runs(self, command, cwd=None):
        """Run a command between the two events of a tool call, and return the second's context."""
        folder = cwd or self.repo.path
        return self._use("Bash", lambda: run("bash", "-c", command, cwd=folder), command=command)

    def name_of(self, kind):
        return HOSTS[self.host].name_of(kind)

    def _use(self, tool, act, **arguments):
        assert not denial(self.call(tool, event=self.name_of("before-tool"), **arguments))
        act()
        return self.hears(tool, event=self.name_of("after-tool"), **arguments)


def context(reply):
    """What a reply in any host's form tells the model. It must hold nothing else."""
    fields = reply.pop("hookSpecificOutput", {}) | reply
    fields.pop("hookEventName", None)
    text = fields.pop("additional_context", "") or fields.pop("additionalContext", "")
    assert not fields
    return text


def denial(reply):
    """Why a reply in any host's form denies the call, or nothing."""
    fields = reply.get("hookSpecificOutput", {}) | reply
    verdicts = [fields.get(key) for key in ("permissionDecision", "decision", "permission")]
    reasons = [fields.get(key) for key in ("permissionDecisionReason", "reason", "agent_message")]
    return next(filter(None, reasons)) if "deny" in verdicts else ""
