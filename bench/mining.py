"""Measure what mining finds, and what the guard makes of it, on clones of public repositories."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path

from intervals import describe, proportion
from public_data import data_folder
from reporting import RESULTS, write_result

LATEST_COMMITS = 1000
LATEST_REVERTS = 40
METHOD = (
    "The labelled cases are model-labelled, on seven repositories that were looked at while the "
    "rules were written. A reverted patch and a dependency's line are given to `cl-guard --mine "
    "--diff` at the labelled head, and a second landing at its parent, without its message; a "
    "catch must name the right commit. The other clones have no labels: there, each of the latest "
    f"{LATEST_REVERTS} reverts that git's formula links to one commit, and that `cl-mine` lists, "
    "has that commit's patch applied again. Ordinary commits are about the latest "
    f"{LATEST_COMMITS:,} of each clone that are no merge, revert or labelled second landing, "
    "checked with `--range`; every flag counts, even where it is right. A rejected option counts "
    "if a ruling holds most of its label's words."
)


class Clone:
    """A scratch clone with no work tree, whose HEAD we move."""

    def __init__(self, source, folder):
        self.path = folder / source.name
        subprocess.run(["git", "clone", "--quiet", "--shared", "--bare", source, self.path])

    def git(self, *arguments):
        return self.run("git", *arguments).decode(errors="replace")

    def run(self, *command, stdin=b""):
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        env = os.environ | {"PATH": path}
        done = subprocess.run(command, cwd=self.path, input=stdin, capture_output=True, env=env)
        if done.returncode not in (0, 1, 3):
            sys.exit(f"{command} failed in {self.path.name}: {done.stderr.decode()}")
        return done.stdout

    def lines(self, kind, *command, stdin=b""):
        lines = map(json.loads, self.run(*command, stdin=stdin).splitlines())
        return [line for line in lines if line["type"] == kind]

    def move_to(self, commit):
        self.git("update-ref", "--no-deref", "HEAD", commit)

    def catches(self, patch, sha):
        matches = self.lines("match", "cl-guard", "--mine", "--diff", "-", stdin=patch)
        return any(match["sha"] == sha for match in matches)

    def patch_of(self, commit):
        return self.run("git", "diff", f"{commit}^", commit)


def try_labels(clone, rows, records):
    """Yields each measure's name, whether the case passed, and what the case was."""
    documents = {record["document"]: record for record in records if record["document"]}
    for row in sorted(rows, key=lambda row: row["kind"] == "reland"):
        if row["kind"] == "revert":
            yield "reverts", clone.catches(clone.patch_of(row["reverted"]), row["revert"]), row
        elif row["kind"] == "dependency":
            name = row["manifest"]
            patch = f"--- a/{name}\n+++ b/{name}\n@@ -9,0 +10 @@\n+{row['line']}\n"
            yield "dependencies", clone.catches(patch.encode(), row["dropped"]), row
        elif row["kind"] == "adr":
            yield "documents", row["path"] in documents, row
            rulings = list_rulings(documents.get(row["path"]))
            for option in row["rejected"] if row["rejected_is_structured"] else ():
                yield "options", any(resembles(option, each) for each in rulings), option
        elif row["kind"] == "reland":
            yield "returned", all(record["sha"] != row["revert"] for record in records), row
            clone.move_to(f"{row['reland']}^")
            yield "relands", clone.catches(clone.patch_of(row["reland"]), row["revert"]), row


def try_unlabelled(clone, records):
    reverts = [record["sha"] for record in records if record["origin"] == "revert"]
    for sha in reverts[:LATEST_REVERTS]:
        targets = re.findall(r"This reverts commit (\w{40})\.", clone.git("log", "-1", sha))
        is_held = len(targets) == 1 and clone.git("rev-list", "--ignore-missing", "-1", targets[0])
        if is_held and (patch := clone.patch_of(targets[0])):
            yield "other_reverts", clone.catches(patch, sha), sha


def try_chosen(clone, records):
    """A ruling that has just the words of a document's "Chosen option" rejects that option."""
    for record in (record for record in records if record["document"]):
        text = clone.git("show", f"HEAD:{record['document']}")
        if chosen := re.search(r'(?i)chosen option: "(.+?)"', text):
            is_rejected = any(words(chosen[1]) == words(each) for each in list_rulings(record))
            yield "chosen_rejected", is_rejected, record["document"]


def try_ordinary(clone, rows):
    line = clone.git("rev-list", "--first-parent", "HEAD").split()
    place = bisect_left(line, LATEST_COMMITS, key=lambda sha: count(clone, sha))
    start = line[min(place, len(line) - 1)]
    listing = clone.git("log", "--no-merges", "--format=%H %s", f"{start}..")
    special = {row.get("reland") for row in rows}
    commits = [row[:40] for row in listing.splitlines() if "revert" not in row.lower()]
    matches = clone.lines("match", "cl-guard", "--mine", "--no-stdin", "--range", f"{start}..HEAD")
    flagged = {match["commit"]: match for match in matches if match["origin"]}
    for sha in (sha for sha in commits if sha not in special):
        yield "ordinary_flagged", sha in flagged, flagged.get(sha)


def count(clone, start):
    return int(clone.git("rev-list", "--count", "--no-merges", f"{start}.."))


def list_rulings(record):
    trailers = record["trailers"] if record else []
    return [t["value"].partition(" | ")[0] for t in trailers if t["key"] == "Ruled-out"]


def words(text):
    return set(re.findall(r"[a-z0-9]+", text.lower()))


def resembles(label, ruling):
    return 2 * len(words(label) & words(ruling)) >= len(words(label))


def time_first_run(clone):
    """Returns the first `cl-mine` as a multiple of `git log`, and its largest process in MB."""

    def measure(*command):
        shutil.rmtree(clone.path / "lorepipe", ignore_errors=True)
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=clone.path, stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        return time.perf_counter() - started, usage.ru_maxrss // 1024

    log = sorted(measure("git", "log") for _ in range(3))[1][0]
    tool = Path(sysconfig.get_path("scripts"), "cl-mine")
    seconds, megabytes = sorted(measure(tool) for _ in range(3))[1]
    return {
        "repository": clone.path.name,
        "commits": int(clone.git("rev-list", "--count", "HEAD")),
        "seconds": round(seconds, 1),
        "ratio": round(seconds / log, 1),
        "megabytes": megabytes,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path, help="each named as its repository is")
    parser.add_argument("--time", type=Path, metavar="CLONE", help="time the first run on this one")
    parser.add_argument("--show", action="store_true", help="print each case that went wrong")
    parser.add_argument("--output", type=Path, default=RESULTS / "mining.json")
    args = parser.parse_args()
    labels = defaultdict(list)
    for row in map(json.loads, (data_folder() / "mining/labels.jsonl").read_text().splitlines()):
        labels[row["repo"].partition("/")[2]].append(row)
    outcomes, report = defaultdict(list), {"method": METHOD, "repositories": {}}
    with tempfile.TemporaryDirectory() as folder:
        for source in args.clones:
            clone, rows = Clone(source.resolve(), Path(folder)), labels[source.name]
            clone.move_to(rows[0]["head"] if rows else "HEAD")
            report["repositories"][source.name] = clone.git("rev-parse", "HEAD").strip()
            records = clone.lines("record", "cl-mine")
            cases = [*try_ordinary(clone, rows), *try_chosen(clone, records)]
            cases += try_labels(clone, rows, records) if rows else try_unlabelled(clone, records)
            for measure, outcome, case in cases:
                outcomes[measure].append(outcome)
                if args.show and outcome == measure.endswith(("_flagged", "_rejected")):
                    print(source.name, measure, json.dumps(case))
        if args.time:
            (timed := Path(folder, "timed")).mkdir()
            report["first_run"] = time_first_run(Clone(args.time.resolve(), timed))
    for measure, found in outcomes.items():
        report[measure] = proportion(sum(found), len(found))
        print(f"{measure}: {describe(report[measure])}")
    write_result(args.output, report)


if __name__ == "__main__":
    main()
