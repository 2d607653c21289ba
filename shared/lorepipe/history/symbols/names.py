"""Qualified names, such as `Queue.push`, and the shorter ways in which people write them."""

from collections.abc import Collection


def bare(name: str) -> str:
    return name.rpartition(".")[2]


def is_within(name: str, outer: str) -> bool:
    return name == outer or name.startswith(f"{outer}.")


def resolve(written: str, names: Collection[str]) -> set[str]:
    """The names that `written` may mean: itself, and any that end with it."""
    dotted = written.replace("::", ".").removesuffix("()")
    return {name for name in names if name == written or f".{name}".endswith(f".{dotted}")}


def nearest(written: str, names: Collection[str]) -> list[str]:
    from difflib import get_close_matches

    spellings = {part.lower(): name for name in sorted(names) for part in (bare(name), name)}
    close = get_close_matches(written.lower(), spellings, n=5, cutoff=0.5)
    return list(dict.fromkeys(spellings[spelling] for spelling in close))[:3]
