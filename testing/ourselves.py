"""Validate a repository's records, and guard each of its commits: `python -m testing.ourselves`.

The nox session `ourselves` runs this on our own history. What a shallow clone cannot see is
printed, and fails nothing.
"""

import sys

from testing.shell import run

COULD_NOT_RUN = 2
# By record and path rather than by commit, so that the list outlives a rewrite of the history.
FALSE_ALARMS = {
    ("r-symwalk", "pyproject.toml"): "it rules out tree-sitter's queries, and not its parser",
}


def findings(roots):
    history = f"--range={roots[0]}..HEAD"
    for scope in (f"--commit={roots[0]}", history):
        for found in ask("cl-validate", scope, "--strict").of("violation"):
            yield "{sha:.9} breaks {rule}: {key} is {got!r}; want {want}".format_map(found)
    for found in ask("cl-guard", history, "--no-stdin").of("match"):
        said = "{commit:.9} revives {record_id} in {path}: {alternative}".format_map(found)
        if excuse := FALSE_ALARMS.get((found["record_id"], found["path"])):
            print(f"known false alarm: {said} ({excuse})")
        elif found["commit"] not in roots:  # The edge of a shallow clone seems to add every file.
            yield f"{said}; supersede the record, or add a false alarm to {__spec__.name}"


def ask(*command):
    result = run(*command, "--json")
    if result.status == COULD_NOT_RUN:
        sys.exit(result.stderr.strip())
    for gap in result.of("gap"):
        print(f"not seen: {gap['detail']}")
    return result


def main():
    listed = run("git", "rev-list", "--max-parents=0", "HEAD")
    if listed.status:
        sys.exit(f"there is no history to check: {listed.stderr.strip()}")
    found = list(findings(listed.stdout.split()))
    print("\n".join(found) or "The records are valid, and no commit revives what they ruled out.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
