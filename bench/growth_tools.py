"""Whole tools on large input. For a message, the larger size is just below its limit."""

import os
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from growth_texts import grown

from testing import samples

MIB = 1 << 20
GIT_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}
START = "git init -q; echo 1 > a.py; git add a.py; git commit -qF message; echo 2 > a.py"


class Case(NamedTuple):
    """Each script reads the file `given`. A shape is a start, a unit to repeat, and an ending."""

    size: int
    scripts: list[str]
    shapes: dict[str, tuple[str, str, str]]

    def grow(self, shape, size):
        return grown(*(part.encode() for part in self.shapes[shape]), size)


def around(sample, place, unit):
    before, _, after = sample.partition(place)
    return before + place, unit, after


RECORD = "Ruled-out: way%x | slow\nRecord-Id: r-a%x00000\n\n"
MESSAGES = {
    "one long line": ("Subject\n\nRuled-out: ", "a redis w%x ", "| slow\n"),
    "many short lines": ("Subject\n\nLimit: a\n", " b\n", ""),
    "many trailers": ("Subject\n\n", "Ruled-out: redis w%x | slow\n", ""),
    "many faults": ("Subject\n\n", "Supersedes: r-a%x00000\nblast: x\n", ""),
    "many paragraphs": ("Subject\n\n", RECORD, ""),
    "one id, many times": ("Subject\n\n", "Limit: w%x\nRecord-Id: r-a00000\n\n", ""),
}
_READ = "cl-context a.py | cl-inject; cl-guard --proposal 'add redis'; cl-search redis; cl-stale"
_ENTRY = samples.LOG.replace(samples.SHA, "%xabcd") + "\n"
_REVERT = f'Revert "w%x"\n    \n    This reverts commit {samples.SHA}.\n    \n    Keep'
CASES = {
    "message": Case(
        MIB - 1024,
        ["cl-validate < given; cl-parse given | cl-report", f"git commit -qaF given; {_READ}"],
        MESSAGES,
    ),
    "log": Case(
        4 * MIB,
        ["cl-parse --no-repo given | cl-gate"],
        {
            "many commits": ("", _ENTRY.replace("cookie1", "cookie%x"), ""),
            "one id on many commits": ("", _ENTRY.replace("4 KB", "%x KB"), ""),
            "many reverts": ("", _ENTRY.replace("Keep", _REVERT), ""),
            "one long line": (f"{samples.LOG}\n{samples.DIFF}+", "word ", "\n"),
            "many files": (f"{samples.LOG}\n", "M\tsrc/f%x.py\n", ""),
        },
    ),
    "stream": Case(
        4 * MIB,
        ["cl-inject < given; cl-guard --proposal redis < given; cl-report < given"],
        {
            "one long line": around(samples.STREAM, "cookie holds", " a redis w%x"),
            "many lines": ("", samples.STREAM.replace("cookie1", "cookie%x"), ""),
        },
    ),
    "diff": Case(
        4 * MIB,
        ["cl-guard --diff given"],
        {
            "one long line": (f"{samples.DIFF}+", "redis(w%x); ", "\n"),
            "many short lines": (samples.DIFF, "+cache%x = shared(redis)\n", ""),
            "many files": ("", samples.DIFF.replace("sessions", "f%x"), ""),
        },
    ),
    "proposal": Case(
        MIB // 4,
        ["cl-guard --proposal @given"],
        {
            "one long line": ("Add ", "not a shared redis cache, w%x ", ""),
            "many paragraphs": ("", "Add a redis cache to w%x.\n\n", ""),
        },
    ),
    "transcript": Case(
        4 * MIB,
        ["cl-harvest --transcript given | cl-harvest-verify --transcript given"],
        {
            "one long line": around(samples.CLAUDE, "3 passed", " w%x failed"),
            "many rows": ("", samples.CLAUDE.replace("Redis", "w%x"), ""),
            "many short lines": (samples.PLAIN, "User: w%x\n", ""),
        },
    ),
    "journal": Case(
        4 * MIB,
        ["cl-journal --db given verify; cl-journal --db given handoff"],
        {
            "one long line": around(samples.JOURNAL, "Open the", " w%x"),
            "many rows": ("", samples.JOURNAL.replace('"t1', '"t1%x').replace("dry", "w%x"), ""),
        },
    ),
    "edit": Case(
        2 * MIB,
        ["cl-hook claude-code < given"],
        {
            "many lines": around(samples.EVENTS[1], "redis", "\\nw%x = redis"),
            "many commands": around(samples.EVENTS[2], '"command": "', "cat a.py <<E%x; "),
        },
    ),
}


def seconds_of_script(script, patience, given):
    """The CPU time of all its processes, in a new repository that holds one record."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "given").write_bytes(given)
        Path(folder, "message").write_text(samples.MESSAGE, encoding="utf-8")
        before = _children_seconds()
        done = subprocess.run(
            ["sh", "-c", f"{START}; ulimit -t {patience}; {script}"],
            cwd=folder,
            env=os.environ | GIT_SETTINGS,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        took = _children_seconds() - before
    if took < 0.9 * patience and done.stderr:
        raise SystemExit(f"{script} did not read its input: {done.stderr.decode()[:300]}")
    return took


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
