"""A model that plays a script, served on loopback to one command.

    unshare --net python scripted_model.py SCRIPT LOG COMMAND...

It refuses to start where there is any network but loopback. It speaks the four wire formats that
the hosts use, and appends each request to LOG as a line of JSON.

SCRIPT maps a marker to a list of steps. A request plays the next step of the longest marker that
its user messages hold, which is how a subagent gets its own steps. The empty marker is the main
conversation's. A request that offers no tools, such as one for a title, gets `side`.
"""

import fcntl
import gzip
import json
import re
import socket
import struct
import subprocess
import sys
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8642  # The network namespace is ours alone, so it is always free.
URL = f"http://127.0.0.1:{PORT}"
# Copilot CLI asks for this while the conversation goes on, so it has no fixed place in a script.
_BACKGROUND_SUMMARY = "Please create a detailed summary of the conversation so far."
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


@dataclass
class Step:
    """One answer of the model: words, a call of a tool, or both."""

    text: str = ""
    tool: str = ""
    arguments: dict | str | None = None
    """Text, for a tool of free form."""
    namespace: str = ""
    tokens: int = 100
    """How large the model says that the request was. A large one makes the host compact."""
    finds: str = ""
    """A regular expression. What it matches in the request replaces `FOUND` in the arguments."""
    name: str = ""
    """What a test calls this step."""


def answer_anthropic(step, request):
    message = {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": {"input_tokens": step.tokens, "output_tokens": 1},
    }
    blocks = []
    if step.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}))
    if step.tool:
        call = {"type": "tool_use", "id": _new_id("toolu"), "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        blocks.append((call, delta))
    ending = {"stop_reason": "tool_use" if step.tool else "end_turn"}
    if not request.get("stream"):
        return message | ending | {"content": [{"type": "text", "text": step.text}]}
    events = [{"type": "message_start", "message": message}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    last = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 1}}
    return [*events, last, {"type": "message_stop"}]


def answer_responses(step, request):
    items = []
    if step.text:
        content = [{"type": "output_text", "text": step.text}]
        items.append({"type": "message", "role": "assistant", "content": content})
    call = {"call_id": _new_id("call"), "name": step.tool}
    call |= {"namespace": step.namespace} if step.namespace else {}
    if isinstance(step.arguments, str):
        items.append(call | {"type": "custom_tool_call", "input": step.arguments})
    elif step.tool:
        items.append(call | {"type": "function_call", "arguments": json.dumps(step.arguments)})
    response = {"id": _new_id("resp")}
    usage = {"input_tokens": step.tokens, "output_tokens": 1, "total_tokens": step.tokens + 1}
    return [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def answer_chat(step, request):
    message = {"role": "assistant", "content": step.text or None}
    if step.tool:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        message["tool_calls"] = [call]
    choice = {"index": 0, "finish_reason": "tool_calls" if step.tool else "stop"}
    usage = {"prompt_tokens": step.tokens, "completion_tokens": 1, "total_tokens": step.tokens + 1}
    answer = {"id": _new_id("chat"), "created": 1, "model": request["model"], "usage": usage}
    if not request.get("stream"):
        return answer | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    chunk = answer | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return [chunk, "[DONE]"]


def answer_gemini(step, request):
    parts = [{"text": step.text}] if step.text else []
    if step.tool:
        parts.append({"functionCall": {"name": step.tool, "args": step.arguments}})
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": step.tokens, "totalTokenCount": step.tokens + 1},
    }


FORMATS = {
    "/messages": answer_anthropic,
    "/responses": answer_responses,
    "/chat/completions": answer_chat,
    ":generateContent": answer_gemini,
    ":streamGenerateContent": lambda step, request: [answer_gemini(step, request)],
}


class Model(ThreadingHTTPServer):
    def __init__(self, script, log):
        super().__init__(("127.0.0.1", PORT), Handler)
        self._side = Step(script.pop("side"))
        self._steps = {marker: iter(steps) for marker, steps in script.items()}
        self._log, self._lock = log, threading.Lock()

    def play(self, request):
        """Return the step that answers a request, and log both."""
        messages = _messages_of(request)
        asked = "\n".join(text for message in messages for text in _typed_in(message))
        marker = max((each for each in self._steps if each in asked), key=len)
        has_tools = any(each.get("tools") for each in [request, *messages])
        is_main = has_tools and _BACKGROUND_SUMMARY not in asked
        with self._lock, self._log.open("a") as log:
            step = Step(**next(self._steps[marker], {"text": "Done."})) if is_main else self._side
            row = {"marker": marker if is_main else None, "step": step.name, "request": request}
            print(json.dumps(row), file=log)
        if step.finds and (found := re.search(step.finds, json.dumps(request))):
            step.arguments = json.loads(json.dumps(step.arguments).replace("FOUND", found[0]))
        return step


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        is_zipped = self.headers.get("content-encoding") == "gzip"
        path = self.path.partition("?")[0]
        if not (form := next((FORMATS[end] for end in FORMATS if path.endswith(end)), None)):
            self.send_error(404)
            return
        request = json.loads(gzip.decompress(body) if is_zipped else body)
        answer = form(self.server.play(request), request)
        is_stream = isinstance(answer, list)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        text = "".join(map(_encode_event, answer)) if is_stream else json.dumps(answer)
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """Keep stderr for the host."""


def _encode_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _messages_of(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


def _typed_in(message):
    if message.get("role") == "user" or message.get("type") == "agent_message":
        content = message.get("content") or message.get("parts") or []
        for part in [{"text": content}] if isinstance(content, str) else content:
            yield part.get("text") or part.get("encrypted_content", "")


def _new_id(kind):
    return f"{kind}_{uuid.uuid4().hex[:20]}"


def _bring_up_loopback_alone():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this network has more than loopback; run under `unshare --net`")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", _UP))


def main():
    script, log, *command = sys.argv[1:]
    _bring_up_loopback_alone()
    model = Model(json.loads(Path(script).read_text()), Path(log))
    threading.Thread(target=model.serve_forever, daemon=True).start()
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main())
