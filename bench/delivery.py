"""Measure how much of what is in force for a path fits in an agent's budget."""

import argparse
from pathlib import Path
from statistics import fmean

from public_data import replayed
from reporting import RESULTS, write_result

from lorepipe.briefing import CHARACTERS_PER_TOKEN, DEFAULT_BUDGET, brief
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.query import records_for_paths

KEYS = ("Ruled-out", "Warn", "Limit")
METHOD = (
    "For each file at the tip of the replayed commitlore history that has an active Ruled-out, "
    "Warn or Limit entry, count the entries whose whole value is in 800 tokens (3,200 characters) "
    "of text: ours, or the start of `git log -- PATH`, with whitespace collapsed before matching."
)


def squeezed(text):
    return " ".join(text.split())


def shares(counts):
    return {
        "mean_share": round(fmean(found / total for found, total in counts), 4),
        "pooled_share": round(sum(c[0] for c in counts) / sum(c[1] for c in counts), 4),
        "complete_paths": sum(found == total for found, total in counts),
    }


def measure(repo):
    memory = Memory.open(repo)
    counts = {"cl-inject": [], "git log": []}
    for path in repo.text("ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0")[:-1]:
        records = [r for r in records_for_paths(memory, [path]) if r.lifecycle == "active"]
        entries = {squeezed(value) for r in records for key in KEYS for value in r.values(key)}
        if not entries:
            continue
        texts = {
            "cl-inject": brief(records, [path]).context.text,
            "git log": repo.text("log", "--", path)[: DEFAULT_BUDGET * CHARACTERS_PER_TOKEN],
        }
        for route, text in texts.items():
            seen = squeezed(text)
            counts[route].append((sum(entry in seen for entry in entries), len(entries)))
    routes = {route: shares(each) for route, each in counts.items()}
    return {"method": METHOD, "paths": len(counts["git log"]), "routes": routes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "delivery.json")
    output = parser.parse_args().output
    with replayed("commitlore") as path:
        report = measure(Repository(str(path)))
    print(report["paths"], "paths", report["routes"])
    write_result(output, report)


if __name__ == "__main__":
    main()
