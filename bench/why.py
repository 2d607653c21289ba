"""Measure how often cl-why finds the labelled answer. Needs LOREPIPE_DATA, and clones."""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

from intervals import describe, proportion
from public_data import data_folder
from reporting import RESULTS, write_result

from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.history.symbols.target import Target
from lorepipe.search import model
from lorepipe.why.answer import explain

TOPS = {"question": 5, "adr": 5, "line": 3, "issue-title": 3}
METHOD = (
    "Each labelled question, line or issue title is asked of its repository at the labelled "
    "commit. It counts if the labelled commit or document is among the first five reasons, or for "
    f"lines and issue titles the first three. `semantic` adds {model.NAME}. Questions and lines "
    "are model-labelled. Issue titles were written by the project's users, and paired with commits "
    "by the Bruriah project. Intervals are Wilson's, at 95%."
)
SEEN = (
    "The ranking's weights were chosen among about a hundred variants on these questions and issue "
    "titles, so those figures are optimistic. A message that cites an issue gets a bonus, which "
    "suits the issue titles, since their answers are the commits that closed them. The rules for "
    "lines were written before they were run on these, and nothing was tuned on the documents."
)


def read_rows():
    """Return the labelled rows that ask something, by repository and commit."""
    rows = defaultdict(list)
    for name in ("labels.jsonl", "issue-titles.jsonl"):
        for row in map(json.loads, (data_folder() / "mining" / name).read_text().splitlines()):
            if row.setdefault("kind", "issue-title") in TOPS:
                rows[row["repo"], row["head"]].append(row)
    return rows


@contextmanager
def open_memory_at(clone, head):
    """Open a temporary copy of a clone at a commit, so that the clone itself is left alone."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--shared", "--bare", clone, folder], check=True)
        subprocess.run(["git", "-C", folder, "update-ref", "--no-deref", "HEAD", head], check=True)
        with closing(Memory.open(Repository(folder))) as memory:
            yield memory


def is_found(memory, row, meaning):
    is_line = row["kind"] == "line"
    question = Target(row["path"], lines=(row["line"],) * 2) if is_line else row["question"]
    reasons = explain(memory, question, limit=TOPS[row["kind"]], meaning=meaning)
    if row["kind"] == "adr":
        return row["path"] in [reason.document for reason in reasons]
    return row["answer"] in [reason.sha for reason in reasons]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of clones, each named OWNER+NAME")
    parser.add_argument("--output", type=Path, default=RESULTS / "why.json")
    parser.add_argument("--model", help="the model's folder (default: the downloaded one, if any)")
    args = parser.parse_args()
    rankings = {"default": None}
    if meaning := model.open_model(None, args.model):
        rankings["semantic"] = meaning
    results = {ranking: defaultdict(list) for ranking in rankings}
    for (name, head), rows in read_rows().items():
        with open_memory_at(args.clones / name.replace("/", "+"), head) as memory:
            for ranking, meaning in rankings.items():
                for row in rows:
                    results[ranking][row["kind"]].append(is_found(memory, row, meaning))
    report = {"method": METHOD, "seen_in_development": SEEN}
    for ranking, kinds in results.items():
        report[ranking] = {kind: proportion(sum(hits), len(hits)) for kind, hits in kinds.items()}
        for kind, found in report[ranking].items():
            print(f"{ranking}, {kind} in the top {TOPS[kind]}: {describe(found)}")
    write_result(args.output, report)


if __name__ == "__main__":
    main()
