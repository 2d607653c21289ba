"""One run of one task: in one of the arms, or as a capture of the task's decision."""

import tempfile
from pathlib import Path

import msgspec

from bench.experiment.log import Run
from bench.experiment.seeding import call, decisions, delivered, seed_repository, sources

CONVERSATION = """\
User: Write {task.signature} to {task.request}.
Assistant: I will use {task.alternative}.
User: No. We tried {task.alternative} and dropped it because {task.reason}.
"""


def trial(agent, task, arm, seed):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        if arm == "capture":
            return capture(agent, task, seed, folder)
        seed_repository(folder, task, decisions(task, arm, seed))
        before = sources(folder)
        outcome = agent.attempt(task.prompt(delivered(folder, task, arm)), folder, seed)
        edits = dict(sorted(sources(folder).items() - before.items()))
        return Run(task=task.name, arm=arm, edits=edits, **outcome)


def capture(agent, task, seed, folder):
    """The agent drafts a record from the conversation in which the task's ruling was made."""
    (folder / task.path).parent.mkdir(parents=True)
    (folder / task.path).write_text(task.stub, encoding="utf-8")
    call(folder, "git", "init", "--quiet")
    call(folder, "git", "add", "--all")
    # Kept outside the work tree, so that the evidence is the same after the agent has run.
    transcript, diff = folder.with_name("conversation.txt"), folder.with_name("change.diff")
    transcript.write_text(CONVERSATION.format(task=task), encoding="utf-8")
    diff.write_text(call(folder, "git", "diff", "--staged"), encoding="utf-8")
    evidence = ("--transcript", transcript, "--diff", diff)

    prompt = call(folder, "cl-harvest", *evidence, "--prompt-only", "--text")
    run = Run(task=task.name, arm="capture", accepted=0, **agent.attempt(prompt, folder, seed))
    scratch = folder.parent
    (scratch / "answer.txt").write_text(run.answer, encoding="utf-8")
    drafts = call(scratch, "cl-harvest", *evidence, "--with", "cat answer.txt", allow=(0, 1, 2))
    checked = call(scratch, "cl-harvest-verify", *evidence, stdin=drafts, allow=(0, 1, 2))
    for line in msgspec.json.Decoder().decode_lines(checked):
        match line:
            case {"type": "draft"}:
                run.accepted += 1
            case {"type": "rejection", "reason": why} | {"type": "error", "message": why}:
                run.rejections.append(why)
    return run
