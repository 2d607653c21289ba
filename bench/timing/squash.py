"""What it costs to carry the records of a long branch onto its squash."""

COMMITS = 1000
FILES = 50
BRANCH, SQUASH = "refs/bench/branch", "refs/bench/squash"


def time_squash(workload):
    workload.time("git fast-import --quiet --force", stdin=_history().encode())
    command = f"cl-squash-preserve HEAD..{BRANCH} --target {SQUASH}"
    seconds = workload.time(command, must_print=f"{COMMITS} records written")
    workload.time(f"git notes --ref=commitlore remove {SQUASH}")
    for ref in (BRANCH, SQUASH):
        workload.time(f"git update-ref -d {ref}")
    return seconds


def _history():
    """Each commit has a record that follows the one before."""
    script, files = [], {}
    for number in range(COMMITS):
        path = f"squashed/part_{number % FILES}.py"
        files[path] = f"M 100644 inline {path}\n{_data(f'STEP = {number}')}"
        message = (
            f"Take step {number}\n\nLimit: at most {number} calls a second\n"
            f"Ruled-out: a queue of {number} | it hides the overload\n"
            f"Record-Id: r-squash{number}\n"
        )
        if number:
            message += f"Follows: r-squash{number - 1}\n"
        script += _commit(BRANCH, message, starts=not number), files[path]
    return "".join([*script, _commit(SQUASH, "Squash", starts=True), *files.values()])


def _commit(ref, message, *, starts):
    header = f"commit {ref}\ncommitter Bench <bench@example.com> 1767225600 +0000\n"
    return header + _data(message) + ("from HEAD^0\n" if starts else "")


def _data(text):
    return f"data {len(text)}\n{text}\n"
