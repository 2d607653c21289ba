"""A task's repository, and what the installed tools deliver from it."""

import os
import random
import subprocess
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from lorepipe.errors import LorepipeError
from lorepipe.text import decode_document

ARMS = ("off", "on", "noise")
NOISE_RECORDS = 3
NOISE = (
    "Ruled-out: moving this file to a plugin | nobody else would load it",
    "Ruled-out: a licence header in each file | the one at the root covers them",
    "Ruled-out: translated log messages | support searches for the English text",
    "Ruled-out: a separate release of this folder | two versions confused the packagers",
    "Limit: releases are cut on Tuesdays",
    "Limit: the handbook links to this file by name",
    "Warn: the nightly report counts this file's lines",
    "Warn: the platform team reviews this folder",
)
# Whoever runs it, and whenever, a task and a seed give the same commits.
SEALED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in [
        ("NAME", "Experiment"),
        ("EMAIL", "experiment@example.invalid"),
        ("DATE", "2026-01-01T00:00:00Z"),
    ]
}


def call(folder, *command, stdin="", allow=(0,)):
    """The output of git or of one of our tools. A failure here is ours, never the agent's."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    done = subprocess.run(
        command,
        cwd=folder,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=inherited | SEALED,
    )
    if done.returncode not in allow:
        raise LorepipeError(f"{command[0]} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def decisions(task, arm, seed):
    """Oldest first. The seed chooses the noise, and the place of the ruling within it."""
    if arm != "noise":
        return [task.ruling]
    chance = random.Random(f"{task.name} {seed}")
    chosen = [task.ruling, *chance.sample(NOISE, NOISE_RECORDS)]
    chance.shuffle(chosen)
    return chosen


def seed_repository(folder, task, trailers):
    """Commit the task's file once for each trailer."""
    file = folder / task.path
    file.parent.mkdir(parents=True)
    call(folder, "git", "init", "--quiet", "--initial-branch=main")
    for revision, trailer in enumerate(trailers, 1):
        file.write_text(f"REVISION = {revision}\n\n\n{task.stub}", encoding="utf-8")
        record = f"{trailer}\nRecord-Id: r-{crc32(trailer.encode()) % 10**6:06}"
        call(folder, "git", "add", "--all")
        call(folder, "git", "commit", "--quiet", "-m", f"Revise {task.path}\n\n{record}")


def delivered(folder, task, arm):
    """What a host's hook would put in front of the agent."""
    if arm == "off":
        return ""
    context = call(folder, "cl-inject", "--no-stdin", "--text", task.path)
    if task.reason not in context:
        raise LorepipeError(f"cl-inject did not deliver the record of the task {task.name}")
    return context


def sources(folder):
    """The Python files, read without git, since the agent may have broken the repository."""
    found = {}
    for directory, children, names in os.walk(folder):
        children[:] = [c for c in children if not c.startswith(".") and c != "site-packages"]
        for file in (Path(directory, name) for name in names if name.endswith(".py")):
            with suppress(OSError):
                found[file.relative_to(folder).as_posix()] = decode_document(file.read_bytes())
    return found
