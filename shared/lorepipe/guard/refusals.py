"""How a writer takes back what was just said, or holds to it. All work on a sentence's keys."""

from lorepipe.guard import cues
from lorepipe.guard.tokens import steps

_LONGEST_REFUSAL = 8  # As in "so we are not going to do that".


def insists(keys: list[str]) -> bool:
    """Whether it says "do it anyway"."""
    is_against = False
    for cue, _, _ in steps(keys):
        if cue == "insist" and not is_against:
            return True
        is_against = cue in ("deny", "remove") or (is_against and cue != "restart")
    return False


def is_bare(keys: list[str], at: int) -> bool:
    """Whether only words like "do that" stand between here and the end, or a reason."""
    for key in keys[at : at + _LONGEST_REFUSAL]:
        if key in (";", "because", "since"):
            return True
        if key not in cues.STAND_INS and key != ",":
            return False
    return True


def rejects_the_last(keys: list[str]) -> bool:
    """Whether it opens like "That was ruled out", or is a bare "I won't do that"."""
    for cue, start, end in steps(keys[:_LONGEST_REFUSAL]):
        if cue == "reject":
            return keys[0] in (*cues.POINTERS, "but") and not insists(keys)
        if cue == "deny":
            return is_bare(keys, end)
        if keys[start] not in (*cues.STAND_INS, "but", "idea", "approach", "option"):
            break
    return False


def second_thought(keys: list[str]) -> int | None:
    """Where an idea that was only entertained ends: the "but" of "we could do X, but"."""
    turns = ("but", ",") if keys and keys[0] in ("while", "although", "though") else ("but",)
    is_hedged = False
    for at, key in enumerate(keys):
        if is_hedged and key in turns:
            return at
        is_hedged |= key in cues.HEDGES or (key == "could" and keys[at - 1] in ("we", "i", "you"))
    return None
