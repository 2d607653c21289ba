"""A notebook edit names a cell and its new source, but not what the cell held."""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from lorepipe.decoding import decode_document
from lorepipe.storage import read_if_present


class _Cell(Struct):
    id: str | None = None
    source: str | list[str] = ""


class _Notebook(Struct):
    cells: list[_Cell] = []


def cell_source(path: str, cell_id: str | None) -> str:
    """Empty if there is no such cell. Cells without an id go by `cell-N`."""
    if os.path.isfile(path):
        with suppress(OSError, msgspec.DecodeError, RecursionError):
            text = decode_document(read_if_present(path) or b"")
            for number, cell in enumerate(msgspec.json.decode(text, type=_Notebook).cells):
                if cell_id == (cell.id or f"cell-{number}"):
                    return "".join(cell.source)
    return ""
