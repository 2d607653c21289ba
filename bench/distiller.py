"""Measure how many of the built-in distiller's trailers are decisions worth keeping."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from intervals import describe, proportion
from public_data import data_folder
from reporting import RESULTS, write_result

from lorepipe.capture.distiller.distil import distil
from lorepipe.capture.verify import verify
from lorepipe.transcripts.read import open_transcript, transcript_of
from lorepipe.wire import Draft

UNSEEN = Path(__file__).resolve().parent / "data" / "conversations.jsonl"
SHARED_RUN = 6
METHOD = (
    "Each conversation is distilled without a diff. A trailer is right if its quote and a passage "
    f"of a labelled decision share {SHARED_RUN} words in a row, or all the words of the shorter. "
    "Keys are not compared, since Limit or Ruled-out is often arguable. Every other trailer is "
    "wrong, and so is a second one for the same decision. All conversations are real and public, "
    "and all labels are model-labelled. The rules were tuned on the first set. The unseen set was "
    "chosen after they were frozen, and labelled before they ran on it. It has four further "
    "conversations from each of three repositories of the first set: in the order of their blob "
    "ids, the first of 30 to 700 kB that edit a file and hold 3,000 to 12,000 characters of speech."
)


def words(text):
    return "".join(c if c.isalnum() else " " for c in text.lower()).split()


def overlap(one, other):
    short, long = sorted((words(one), words(other)), key=len)
    run, text = min(SHARED_RUN, len(short)), f" {' '.join(long)} "
    return any(f" {' '.join(short[at : at + run])} " in text for at in range(len(short) - run + 1))


def judged(drafts, decisions):
    unfound = list(decisions)
    for draft in drafts:
        for trailer, evidence in zip(draft.trailers, draft.evidence, strict=True):
            met = [d for d in unfound if any(overlap(evidence.quote, q) for q in d["quotes"])]
            if met:
                unfound.remove(met[0])
            yield f"{trailer.key}: {trailer.value}", bool(met)


def read_tuned():
    folder = data_folder() / "transcripts"
    for label in map(json.loads, (folder / "labels.jsonl").read_text("utf-8").splitlines()):
        yield open_transcript(str(folder / label["file"])), label["decisions"]


def read_unseen(clones):
    """The labels point into the repositories, and give each passage by its first and last words."""
    for label in map(json.loads, UNSEEN.read_text("utf-8").splitlines()):
        blob = f"{label['commit']}:{label['path']}"
        found = (run_git(clone, "cat-file", "blob", blob) for clone in clones)
        if not (text := next(filter(None, found), None)):
            sys.exit(f"no clone holds {blob}; give one of {label['repository']}, with all branches")
        conversation = transcript_of(text)
        said = "\n".join(turn.text for turn in conversation if turn.kind == "speech")
        for decision in label["decisions"]:
            decision["quotes"] = [cut_passage(said, *ends) for ends in decision["passages"]]
        yield conversation, label["decisions"]


def run_git(clone, *words):
    return subprocess.run(["git", "-C", clone, *words], capture_output=True).stdout.decode()


def cut_passage(text, first, last):
    start = text.index(first)
    return text[start : text.index(last, start) + len(last)]


def measure(cases, show):
    rights, verified, labelled = [], [], 0
    for conversation, decisions in cases:
        drafts = distil(conversation, "")
        verified += [isinstance(line, Draft) for line in verify(drafts, conversation, "", None)]
        labelled += len(decisions)
        for text, is_right in judged(drafts, decisions):
            rights.append(is_right)
            if show:
                print("right" if is_right else "WRONG", text)
    return {
        "precision": proportion(sum(rights), len(rights)),
        "recall": proportion(sum(rights), labelled),
        "drafts_verified": proportion(sum(verified), len(verified)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", help=f"of the repositories that {UNSEEN.name} names")
    parser.add_argument("--output", type=Path, default=RESULTS / "distiller.json")
    parser.add_argument("--show", action="store_true", help="print each trailer and its verdict")
    options = parser.parse_args()
    sets = {
        "tuned": measure(read_tuned(), options.show),
        "unseen": measure(read_unseen(options.clones), options.show),
    }
    for name, figures in sets.items():
        for figure, found in figures.items():
            print(f"{name} {figure}: {describe(found)}")
    write_result(options.output, {"method": METHOD, **sets})


if __name__ == "__main__":
    main()
