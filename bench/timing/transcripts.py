"""Claude Code transcripts of any size. As in real ones, tools' output is most of the bytes."""

import itertools
import json

DECISION = "Do not use Redis for the fees, because nobody is on call for another service."
SOURCE = "".join(f"    total += entries[{n}].fee(rate)\n" for n in range(150))


def write(path, megabytes):
    with path.open("w") as file:
        steps = itertools.count()
        while file.tell() < megabytes * 1e6:
            file.writelines(_exchange(next(steps)))
        file.write(_row("user", DECISION))
    return path


def _exchange(step):
    call, name = f"call-{step}", f"src/module_{step}.py"
    said = f"I will read {name} and see how it charges. The fees are summed in one loop."
    use = {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": name}}
    if step % 10 == 0:
        yield _row("user", f"Please move module {step} to the new client, and run its tests.")
    yield _row("assistant", [{"type": "text", "text": said}, use])
    yield _row("user", [{"type": "tool_result", "tool_use_id": call, "content": SOURCE}])


def _row(role, content):
    return json.dumps({"type": role, "message": {"role": role, "content": content}}) + "\n"
