"""An agent host, as `cl-hook` sees it."""

import itertools
import json

_calls = itertools.count(1)
_TOOL_EVENTS = {"gemini": "AfterTool", "cursor": "postToolUse"}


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
        event = event or _TOOL_EVENTS.get(self.host, "PreToolUse")
        call = call or f"call-{next(_calls)}"
        return self.send(event, tool_name=tool, tool_input=arguments, tool_use_id=call)

    def hears(self, tool, **arguments):
        reply = self.call(tool, **arguments)
        said = reply.pop("hookSpecificOutput", {})
        text = reply.pop("additional_context", "") or said.get("additionalContext", "")
        assert not reply
        assert "permissionDecision" not in said
        return text

    def reads(self, name, **options):
        return self.hears("Read", file_path=str(self.repo.path / name), **options)
