"""The ways of warning whoever edits next."""

from lorepipe.capture.distiller import cues
from lorepipe.capture.distiller.finding import Finding, Sentence, rule, stated
from lorepipe.capture.distiller.phrases import (
    BECAUSE,
    BREAK,
    after,
    cut,
    has,
    opens,
    stands_alone,
    unprefaced,
)


@rule(2, "caveat gotcha downside drawback catch warning careful beware heads awareness aware note")
def flagged(sentence: Sentence) -> Finding | None:
    """One caveat: the table is locked meanwhile."""
    risk = "caveat|gotcha|downside|drawback"
    label, text = cut(BREAK, sentence.text)
    is_flagged = has(rf"{risk}|beware|be careful|for awareness|to be aware of", label)
    if not (is_flagged and text and len(label.split()) <= 8):
        text = after(rf"(?:the|one) (?:\w+ )?(?:{risk}|catch) is (?:that )?", sentence.text)
    if not text and not sentence.is_person:
        text = after(r"(?:note|important|heads[- ]up|warning)(?::| that) ", sentence.text)
        text = text if has(r"(?:will|would|can) (?:silently|break|corrupt|deadlock)", text) else ""
    return (
        None
        if has("i|my|you(?:'ll| will| may| still)? need", text)
        else stated("Warn", text, sentence)
    )


@rule(3, "anyone someone somebody ever future sync lockstep")
def foreseen(sentence: Sentence) -> Finding | None:
    """If anyone moves this, it will silently stop."""
    text = unprefaced(sentence.text)
    is_coupled = has(rf"{cues.MUST} (?:be kept|stay|remain|be updated) in (?:sync|lockstep)", text)
    is_trap = opens(r"if (?:anyone|someone|somebody|(?:\S+ ){1,4}ever|a future)", text) and has(
        rf"(?:will|would) (?:\S+ )?(?:{cues.HARM}|stop)|breaks|fails", text
    )
    return stated("Warn", text, sentence) if is_coupled or is_trap else None


@rule(3, "remove delete reorder simplify move inline")
def guarded(sentence: Sentence) -> Finding | None:
    """Don't remove the sleep: the device needs it."""
    text = unprefaced(sentence.text)
    rest = after(r"(?:don't|do not|never) (?:remove|delete|reorder|simplify|move|inline) ", text)
    thing, reason = cut(rf"{BECAUSE}|{BREAK}|,? (?:or|otherwise) |, (?=it |they )", rest)
    if not stands_alone(thing) or not has(rf"{cues.HARM}|needs?|rel(?:y|ies)|depends?", reason):
        return None
    return stated("Warn", text, sentence)


RULES = (foreseen, guarded, flagged)
