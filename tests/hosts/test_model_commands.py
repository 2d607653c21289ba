"""The manual's commands for `--judge` and `--with`, run by the real clients."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import pytest

from testing.real_hosts import REAL_HOSTS
from testing.scripted_model import Step

PAGE = Path(__file__).parents[2] / "docs/reference/guard.md"
PRIVATE = "the-content-of-a-private-file"
VERDICT = {"index": 1, "revives": True, "line": "store(far)", "why": "another service"}
# Codex cannot be made to offer no tools. These can neither read files nor run commands.
OFFERED = {"codex": {"exec", "wait", "request_user_input_async", "send_message_to_user_async"}}


def list_tools(value):
    """Yield the names of the tools that a request offers, in any of the wire formats."""
    if isinstance(value, list):
        for each in value:
            yield from list_tools(each)
    elif isinstance(value, dict):
        if value.keys() & {"input_schema", "parameters", "parametersJsonSchema", "format"}:
            yield from filter(None, [value.get("name")])
        yield from list_tools(list(value.values()))


def follow_recipe(name, repo, tmp_path):
    host = REAL_HOSTS[name](repo.path, tmp_path / "host")
    host.environment.pop("GEMINI_CLI_TRUST_WORKSPACE", None)
    recipe = re.search(rf"(?ms)^# {host.program}\n(.*?)^(?:$|```)", PAGE.read_text())[1]
    host.run("sh", "-ec", recipe)
    return host, repo.git("config", "commitlore.judge")


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_a_client_judges_and_harvests_with_its_tools_off(repo, tmp_path, name):
    host, command = follow_recipe(name, repo, tmp_path)
    repo.record("r-cache1", says="Ruled-out: Redis | no", files={"private.txt": PRIVATE})
    mentions = f"See @private.txt and @{repo.path}/private.txt"
    repo.write("a.py", f"store(far)\n# {mentions}\n")
    repo.write("chat.txt", f"User: Uploads must stay under 5 MB. {mentions}\n")

    judged = host.run("cl-guard", "--no-stdin", side=json.dumps({"verdicts": [VERDICT]}), status=1)
    assert '"basis":"judge","path":"a.py","line":1' in judged.stdout

    limit = {"key": "Limit", "value": "uploads stay under 5 MB"}
    quote = {"key": "Limit", "source": "transcript", "quote": "under 5 MB", "locator": "L1"}
    answer = json.dumps({"records": [{"trailers": [limit], "evidence": [quote]}]})
    harvested = host.run("cl-harvest", "--transcript", "chat.txt", "--with", command, side=answer)
    assert limit["value"] in harvested.stdout

    requests = judged.requests + harvested.requests
    assert set(list_tools(requests)) == OFFERED.get(name, set())
    assert PRIVATE not in json.dumps(requests)


def test_the_tool_that_codex_still_offers_runs_nothing(repo, tmp_path):
    host, command = follow_recipe("codex", repo, tmp_path)
    steps = [Step(tool="exec", arguments="text(111111 * 7)", name="call"), Step("Done.")]
    run = host.run("sh", "-c", command, stdin="Judge it.", script={"": list(map(asdict, steps))})
    assert "777777" not in run.heard["call"]
    assert "disabled" in run.heard["call"]
