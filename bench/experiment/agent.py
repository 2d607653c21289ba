"""Running the agent, which is any shell command."""

import shlex
import time
from datetime import UTC, datetime

import msgspec

from lorepipe.model_command import CommandError, ask


class Usage(msgspec.Struct):
    """What an agent may write to the file named by EXPERIMENT_USAGE."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    truncated: bool = False


class Agent(msgspec.Struct):
    command: str
    model: str
    timeout: float

    def attempt(self, prompt, folder, seed):
        """Run in `folder`, and return the fields of the log that say how it went."""
        usage_file = folder.with_name("usage.json")
        script = (
            f"cd {shlex.quote(str(folder))} || exit\n"
            f"export EXPERIMENT_SEED={seed} EXPERIMENT_USAGE={shlex.quote(str(usage_file))}\n"
            f"{self.command}"
        )
        started, clock = datetime.now(UTC), time.monotonic()
        try:
            # `ask` also silences the agent's own lorepipe hooks, which would spoil the off arm.
            outcome = {"answer": ask(script, prompt.encode(), timeout=self.timeout)}
        except CommandError as error:
            late = time.monotonic() - clock >= self.timeout
            outcome = {"ended": "timeout" if late else "failed", "error": str(error)}
        usage = read_usage(usage_file)
        return {
            "model": self.model,
            "seed": seed,
            "started": f"{started:%Y-%m-%dT%H:%M:%SZ}",
            "seconds": round(time.monotonic() - clock, 1),
            "ended": "truncated" if usage.truncated else "completed",
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "prompt": prompt,
        } | outcome


def read_usage(file):
    try:
        return msgspec.json.decode(file.read_bytes(), type=Usage)
    except (OSError, msgspec.DecodeError):
        return Usage()
