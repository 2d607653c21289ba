"""What an alternative and its reason must be like to make a ruling."""

from lorepipe.capture.distiller import cues
from lorepipe.capture.distiller.finding import Finding
from lorepipe.capture.distiller.phrases import (
    BECAUSE,
    BREAK,
    after,
    cut,
    has,
    stands_alone,
    unprefaced,
    without_sequel,
)
from lorepipe.guard.lexicon import FILLER
from lorepipe.protocol.words import terms

BUT = rf",? but |(?:{BREAK})however,? "
DRAWBACK = f"{cues.HARM}|{cues.COST}|{cues.DENIAL}"
_GAVE_UP = (
    r"(?:(?:i|we) )?(?:decided against|rejected|dropped|abandoned|reverted|ruled|backed) "
    rf"(?:it|that|this|them)(?: out)?(?:{BECAUSE}|{BREAK}|$)"
)
_PLACE = r"(?: (?:here|first|at first|for this|for that|in this case|either|instead|though)){1,4}$"
_MERE_VERDICT = terms("bad didn doesn far help much outcome really work worse wrong would")
"""A reason says more than this."""
_NAMELESS = terms(
    "add approach attempt change command comment edit fix idea old option patch suggestion test "
    "thing way"
)


def ruling(alternative: str, reason: str, reach: int = 0) -> Finding | None:
    alternative = cut(_PLACE, alternative.strip(" ,"))[0]
    alternative = after(r"(?:just|simply|to|use|using) ", alternative) or alternative
    reason = without_sequel(unprefaced(reason))
    reason = after("of ", reason) or reason
    if not stands_alone(alternative) or len(alternative.split()) > 18 or len(reason.split()) < 3:
        return None
    if not terms(alternative) - FILLER - _NAMELESS:
        return None
    if not terms(reason) - FILLER - _MERE_VERDICT or has("and$|but$", alternative):
        return None
    return Finding("Ruled-out", alternative, reason, reach)


def claim_and_reason(text: str) -> tuple[str, str]:
    """A reason may also follow a dash, or a comma and a new subject."""
    return cut(rf"{BECAUSE}|{BREAK}|, (?=(?:it|they|that|we|our|there)\b)", text)


def objection_in(text: str) -> str:
    text = unprefaced(text)
    return after(_GAVE_UP, text) or (text if has(DRAWBACK, text) else "")
