"""Which commits gave nothing to which drafter, so that the next run moves on."""

import os
from collections.abc import Collection, Iterable

from lorepipe.decoding import decode
from lorepipe.git.repository import Repository
from lorepipe.storage import read_if_present

DISTILLER = "distiller"
ANY_MODEL = "model"


def ledger_path(repo: Repository) -> str:
    return os.path.join(repo.common_dir, "lorepipe", "backfill-v1")


class Ledger:
    """A line of `DRAFTER SHA` each. Losing one costs only a second look at that commit."""

    def __init__(self, repo: Repository) -> None:
        self._path = ledger_path(repo)

    def tried(self, drafters: Collection[str]) -> set[str]:
        rows = (
            row.partition(" ") for row in decode(read_if_present(self._path) or b"").split("\n")
        )
        return {sha for drafter, _, sha in rows if drafter in drafters}

    def add(self, entries: Iterable[tuple[str, str]]) -> None:
        if rows := "".join(f"{drafter} {sha}\n" for drafter, sha in entries):
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(self._path, "ab") as file:
                # The first break ends any line that a kill left unfinished.
                file.write(f"\n{rows}".encode())


def one_model(command: str) -> str:
    """A command may hold a key, so the ledger has only its hash."""
    from hashlib import sha256

    return f"{ANY_MODEL}-{sha256(os.fsencode(command)).hexdigest()[:12]}"
