"""Sorting a file of drafts by the commits that they are for."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lorepipe.capture.drafts import Outcome
from lorepipe.capture.rejections import Fault, excerpt, reject
from lorepipe.git.commits import existing_commits
from lorepipe.git.repository import Repository
from lorepipe.wire import Draft, Rejection

_UNNAMED = 'it names no commit; write {"commits": [{"sha": "...", "records": [...]}]}'


class Answers(NamedTuple):
    by_commit: dict[str, list[Outcome]]
    """An empty list says that the commit deserves no record."""
    strays: list[Rejection]


def sort_answers(repo: Repository, outcomes: Sequence[Outcome], named: Iterable[str]) -> Answers:
    """Only ids name commits here: `HEAD~2` may have moved since the answer was written."""
    names = dict.fromkeys([*named, *(each.commit or "" for each in outcomes)])
    ids = [name.lower() for name in names if re.fullmatch(r"[0-9a-fA-F]{4,64}", name)]
    full = existing_commits(repo, ids)
    answers = Answers({full[name]: [] for name in ids if name in full}, [])
    for outcome in outcomes:
        if sha := full.get((outcome.commit or "").lower()):
            answers.by_commit[sha].append(outcome)
        elif isinstance(outcome, Draft):
            name = outcome.commit
            detail = f"{excerpt(name)} is not the id of a commit here" if name else _UNNAMED
            answers.strays.append(reject(outcome, Fault("unknown-commit", detail)))
        else:
            answers.strays.append(outcome)
    return answers
