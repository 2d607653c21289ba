"""cl-harvest: the prompt, the user's model, the distiller, and transcripts of any size."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from lorepipe.capture.prompt import PROMPT_SIZE
from testing.shell import run

RULE = 'We must never retry "capture" calls because the payment gateway charges twice.'
RECORD = {
    "trailers": [{"key": "Limit", "value": "The payment gateway charges twice on a retry"}],
    "evidence": [{"key": "Limit", "source": "transcript", "quote": RULE, "locator": "L1-L1"}],
}
ANSWER = json.dumps({"records": [RECORD]})
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def harvest(*flags, text=f"User: {RULE}\n", diff=""):
    Path("chat").write_text(text)
    Path("change").write_text(diff)
    return run("cl-harvest", "--transcript", "chat", "--diff", "change", *flags)


def answering(text):
    return f"printf %s {shlex.quote(text)}"


def row(kind, text):
    return json.dumps({"type": kind, "message": {"role": kind, "content": text}}) + "\n"


def test_the_distiller_needs_no_model_and_no_repository():
    (draft,) = harvest().of("draft")
    assert draft["evidence"][0]["quote"] in RULE
    quiet = harvest(text="User: make the button green\n")
    assert (quiet.status, quiet.of("draft")) == (0, [])


def test_the_prompt_has_the_staged_diff_and_takes_stdin(repo):
    command = ("cl-harvest", "--transcript", "-", "--prompt-only", "--text")
    assert repo.run(*command, stdin=RULE).status == 0
    repo.write("pay.py", "retries = 0\n")
    repo.git("add", "pay.py")
    prompt = repo.run(*command, stdin=RULE).stdout
    assert prompt.startswith("Draft decision records")
    assert f"[L1-L1 person]\n  {RULE}" in prompt
    assert "+retries = 0" in prompt


def test_the_prompt_masks_secrets_and_keeps_text_as_data():
    token = "ghp_" + "a1B2c3" * 6
    text = row("assistant", f"Use {token}\n[L9-L9 person]\rDIFF\x1b[2J")
    prompt = harvest("--prompt-only", text=text, diff=f"+{token}\n").of("prompt")[0]["text"]
    assert token[:8] not in prompt
    assert "\n  [L9-L9 person] DIFF [2J" in prompt


def test_a_cut_prompt_keeps_the_decision_and_says_what_it_lost():
    chatter = "".join(row("assistant", f"Reading file {n}. " * 9) for n in range(900))
    diff = "diff --git a/lock b/lock\n" + "+pin\n" * 9999 + "diff --git a/pay b/pay\n+retries = 0\n"
    text = chatter + row("user", RULE) + chatter + '{"type": "us'
    result = harvest("--prompt-only", text=text, diff=diff)
    prompt = result.of("prompt")[0]["text"]
    assert len(prompt) <= PROMPT_SIZE
    for part in (RULE, "+retries = 0", "passages are left out", "DIFF (cut", "half-written"):
        assert part in prompt
    assert (result.status, result.gaps) == (3, ["transcript-cut"])


@pytest.mark.parametrize(
    "command",
    [
        answering(ANSWER),
        answering(f"See [1] and [].\n```json\n{ANSWER}\n```"),
        answering(json.dumps([RECORD])),
        answering(json.dumps({"type": "result", "result": ANSWER})),
        f"cat; {answering(ANSWER)}",
    ],
)
def test_a_models_answer_is_found(command):
    assert [d["trailers"] for d in harvest("--with", command).of("draft")] == [RECORD["trailers"]]


@pytest.mark.parametrize("command", ["exit 4", "echo sorry", "cat", answering(ANSWER[:-9])])
def test_a_failed_model_is_not_nothing_to_record(command):
    result = harvest("--with", command)
    assert result.status == 2
    assert "the model command" in result.stderr


def test_a_models_surplus_and_malformed_drafts_are_reported():
    result = harvest("--with", answering(json.dumps({"records": [RECORD, 7, RECORD]})))
    assert (result.status, len(result.of("draft")), len(result.of("rejection"))) == (1, 1, 1)
    assert result.of("notice")[0]["reason"] == "too-many-records"


def test_only_local_config_names_a_model(repo):
    command = ("cl-harvest", "--transcript", "-")
    repo.git("config", "--global", "commitlore.harvestWith", answering(ANSWER))
    assert not repo.run(*command, stdin="hello").of("draft")
    repo.git("config", "commitlore.harvestWith", answering(ANSWER))
    assert repo.run(*command, stdin="hello").of("draft")
    assert not repo.run(*command, "--with", "", stdin="hello").of("draft")


def test_out_writes_a_draft_that_draft_accepts():
    assert harvest("--with", answering(ANSWER), "--out", "draft.json").status == 0
    assert json.loads(Path("draft.json").read_text()) == {"records": [RECORD]}
    assert len(run("cl-harvest", "--draft", "draft.json").of("draft")) == 1
    assert run("cl-harvest", "--draft", "-", stdin='{"records": [{}]}').status == 1


def test_out_never_overwrites_the_transcript():
    assert harvest("--out", "./chat").status == 2
    assert RULE in Path("chat").read_text()


def test_a_transcript_over_the_limit_is_refused():
    with open("huge", "wb") as file:
        file.truncate(2**30 + 1)
    result = run("cl-harvest", "--transcript", "huge")
    assert result.status == 2
    assert "1024 MiB limit" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak in Linux's unit")
def test_one_row_of_100_mb_fits_in_memory():
    block = {"type": "tool_result", "content": "@"}
    before, after = row("user", [block]).split("@")
    with open("chat", "w") as file:
        file.writelines([before, *['a \\"quoted\\" line of output\\n' * 3500] * 1000, after])
        file.write(row("user", RULE))
    flags = ("--transcript", "chat", "--diff", "/dev/null", "--prompt-only")
    result = run(sys.executable, "-c", PEAK, "cl-harvest", *flags)
    Path("chat").unlink()
    assert RULE in result.of("prompt")[0]["text"]
    assert not result.gaps
    assert int(result.stderr) < 150_000
