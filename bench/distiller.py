"""Measure how many of the built-in distiller's trailers are decisions worth keeping."""

import argparse
import json
from pathlib import Path

from intervals import describe, proportion
from public_data import data_folder
from reporting import RESULTS, write_result

from lorepipe.capture.distiller.distil import distil, shows_signs_of_decision
from lorepipe.capture.verify import verify
from lorepipe.transcripts.read import open_transcript
from lorepipe.transcripts.turns import Said, Turn
from lorepipe.wire import Draft

HELD_OUT = Path(__file__).resolve().parent / "data" / "held-out-conversations.jsonl"
SHARED_RUN = 6
METHOD = (
    "Each conversation is distilled without a diff. A trailer is right if its quote and a quote of "
    f"a labelled decision share {SHARED_RUN} words in a row, or all the words of the shorter. Keys "
    "are not compared, since Limit or Ruled-out is often arguable. Every other trailer is wrong, "
    "and so is a second one for the same decision. All labels are model-labelled. The rules were "
    "tuned on the public transcripts. The held-out conversations were written before the rules by "
    "the same author, and are shorter and plainer than real ones."
)


def words(text):
    return "".join(c if c.isalnum() else " " for c in text.lower()).split()


def overlap(one, other):
    short, long = sorted((words(one), words(other)), key=len)
    run, text = min(SHARED_RUN, len(short)), f" {' '.join(long)} "
    return any(f" {' '.join(short[at : at + run])} " in text for at in range(len(short) - run + 1))


def public():
    folder = data_folder() / "transcripts"
    for label in map(json.loads, (folder / "labels.jsonl").read_text("utf-8").splitlines()):
        yield open_transcript(str(folder / label["file"])), label["decisions"]


def held_out():
    for case in map(json.loads, HELD_OUT.read_text("utf-8").splitlines()):
        turns = [Turn(**turn, line=line) for line, turn in enumerate(case["turns"], 1)]
        yield Said(turns), case["decisions"]


def judged(drafts, decisions):
    unfound = list(decisions)
    for draft in drafts:
        for trailer, evidence in zip(draft.trailers, draft.evidence, strict=True):
            met = [d for d in unfound if any(overlap(evidence.quote, q) for q in d["quotes"])]
            if met:
                unfound.remove(met[0])
            yield f"{trailer.key}: {trailer.value}", bool(met)


def measure(cases, show):
    rights, verified, labelled, invited = [], [], 0, {True: [], False: []}
    for conversation, decisions in cases:
        drafts = distil(conversation, "")
        verified += [isinstance(line, Draft) for line in verify(drafts, conversation, "", None)]
        labelled += len(decisions)
        invited[bool(decisions)].append(shows_signs_of_decision(conversation))
        for text, is_right in judged(drafts, decisions):
            rights.append(is_right)
            if show:
                print("right" if is_right else "WRONG", text)
    return {
        "precision": proportion(sum(rights), len(rights)),
        "recall": proportion(sum(rights), labelled),
        "drafts_verified": proportion(sum(verified), len(verified)),
        "signs_with_a_decision": proportion(sum(invited[True]), len(invited[True])),
        "signs_without_one": proportion(sum(invited[False]), len(invited[False])),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "distiller.json")
    parser.add_argument("--show", action="store_true", help="print each trailer and its verdict")
    options = parser.parse_args()
    sets = {
        "public": measure(public(), options.show),
        "held_out": measure(held_out(), options.show),
    }
    for name, figures in sets.items():
        for figure, found in figures.items():
            print(f"{name} {figure}: {describe(found)}")
    write_result(options.output, {"method": METHOD, **sets})


if __name__ == "__main__":
    main()
