#!/usr/bin/env python3
"""Run the conformance cases against any implementation. Exits 1 if one fails.

It needs Python 3.11, git and sh, and nothing of lorepipe. README.md gives the case format.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent.resolve()
FIELDS = {"name", "repository", "setup", "input", "input_from", "command", "lines", "exit"}
ALWAYS_JUDGED = {"record", "match", "violation", "approval", "gap", "error"}
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
DATE = "2025-01-01T00:00:00Z"
TIMEOUT = 60


class CaseError(Exception):
    """The implementation did not do what the case expects."""


def load_cases():
    for file in sorted((HERE / "cases").glob("*.toml")):
        for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]:
            if unknown := case.keys() - FIELDS:
                sys.exit(f"{file}: unknown fields {sorted(unknown)}")
            yield case | {"name": f"{file.stem}: {case['name']}"}


def run_case(case, launcher, home):
    work = home / "work"
    work.mkdir()
    (home / ".gitconfig").write_text(GIT_CONFIG)
    env = {key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "XDG_"))}
    env |= {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "GIT_CEILING_DIRECTORIES": str(home)}
    env |= {"GIT_AUTHOR_DATE": DATE, "GIT_COMMITTER_DATE": DATE}

    def run(argv, stdin=None):
        feed = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
        return subprocess.run(argv, cwd=work, env=env, capture_output=True, timeout=TIMEOUT, **feed)

    def shell(script):
        done = run(["sh", "-ec", script])
        if done.returncode:
            raise CaseError(f"the set-up failed: {done.stderr.decode(errors='replace')}")
        return done.stdout

    if "repository" in case:
        shell((HERE / "repositories" / f"{case['repository']}.sh").read_text(encoding="utf-8"))
    if "setup" in case:
        shell(case["setup"])
    stdin = case["input"].encode() if "input" in case else None
    if "input_from" in case:
        stdin = shell(case["input_from"])
    tool, *arguments = shlex.split(case["command"])
    judge(case, run([*launcher(tool), *arguments], stdin))


def judge(case, done):
    if done.returncode != case["exit"]:
        said = done.stderr.decode(errors="replace").strip()
        raise CaseError(f"exit code {done.returncode}, expected {case['exit']}. {said}")
    lines = read_stream(done.stdout)
    if not lines or not holds(lines[0], {"type": "begin", "schema": 1}):
        raise CaseError("the stream does not open with `begin`")
    if not holds(lines[-1], {"type": "end", "status": case["exit"]}):
        raise CaseError("the stream does not close with an `end` that holds the exit code")
    judged_types = ALWAYS_JUDGED | {line["type"] for line in case["lines"]}
    judged = [line for line in lines if line["type"] in judged_types]
    if not pair_off(judged, case["lines"]):
        raise CaseError(f"expected {json.dumps(case['lines'])}\n     got {json.dumps(judged)}")


def read_stream(stdout):
    try:
        lines = [json.loads(line.decode()) for line in stdout.splitlines()]
    except ValueError as error:
        raise CaseError(f"stdout is not UTF-8 JSON Lines: {error}") from None
    if not all(isinstance(line, dict) and isinstance(line.get("type"), str) for line in lines):
        raise CaseError("a line is not an object with a `type`")
    return lines


def holds(actual, expected):
    """Objects may have more fields than expected. Arrays have the same items in the same order."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(key in actual and holds(actual[key], expected[key]) for key in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return actual == expected


def pair_off(actual, expected):
    """Whether the lines pair one to one, in any order."""
    if not expected:
        return not actual
    return any(
        holds(line, expected[0]) and pair_off(actual[:at] + actual[at + 1 :], expected[1:])
        for at, line in enumerate(actual)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, metavar="DIR", help="where the tools are (or PATH)")
    parser.add_argument("--prefix", default="", metavar="COMMAND", help="goes before each tool")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases whose name holds TEXT")
    args = parser.parse_args()

    def launcher(tool):
        return [*shlex.split(args.prefix), str(args.bin.absolute() / tool) if args.bin else tool]

    cases = [case for case in load_cases() if args.k in case["name"]]
    if not cases:
        parser.error(f"no case's name holds {args.k!r}")
    failed = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as home:
            try:
                run_case(case, launcher, Path(home).resolve())
            except (CaseError, OSError, subprocess.TimeoutExpired) as error:
                failed += 1
                print(f"FAIL {case['name']}\n     {error}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
