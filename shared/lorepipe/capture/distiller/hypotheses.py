"""The ways of weighing an approach that was never taken."""

from lorepipe.capture.distiller import cues
from lorepipe.capture.distiller.finding import Finding, Sentence, rule
from lorepipe.capture.distiller.phrases import (
    BREAK,
    after,
    cut,
    has,
    is_action,
    is_design,
    last_clause,
    opens,
    pivot,
    unprefaced,
)
from lorepipe.capture.distiller.rulings import BUT, objection_in, ruling


@rule(2, "would wouldn")
def counterfactual(sentence: Sentence) -> Finding | None:
    """Doing X would leak. Bug reports have "would" too, so X must read as a choice."""
    left, outcome = pivot("would|wouldn't", sentence.text)
    alternative = last_clause(left)[1]
    if not outcome or has(cues.BUG_HEADINGS, sentence.heading) or ", " in alternative:
        return None
    gist = after(r"would(?:,[^,]*+,)? (?:also |just |still |only |have )*", outcome) or outcome
    is_declined = has(r"so (?:i|we)|not what (?:you|we) want|instead$", f"{outcome} {left}")
    if is_action(alternative) and not is_design(alternative) and not has("instead", outcome):
        return None
    is_deed = is_action(alternative) and " " in alternative
    is_choice = is_declined or (is_deed and not has("if|when|without", left))
    concession, objection = cut(BUT, outcome)
    if objection and is_choice and has(f"{cues.BENEFIT}|work", concession):
        return ruling(alternative, objection_in(objection))
    harm = " ".join(gist.split()[:4])
    if not is_choice or opens(cues.BENEFIT, gist) or has("if|when|which|that", alternative):
        return None
    if not is_declined and (opens("would have", outcome) or has("worse|wrong", harm)):
        return None  # Hindsight and bare verdicts, which read poorly alone.
    if not has(cues.HARM, harm) and not opens(r"require|mean|force|add|cost", gist):
        return None
    outcome = cut("; ", outcome)[0]
    return ruling(alternative, "would " + (after(r"would,[^,]*+, ", outcome) or outcome[6:]))


@rule(2, "could option alternative route approach way lever tempting alternatively")
def weighed(sentence: Sentence) -> Finding | None:
    """We could do X. But it leaks."""
    kind = r"(?:option|alternative|route|approach|way|lever|fix)"
    forms = (
        r"(?:alternatively,? )?(?:i|we|you|one) could (?:also |instead |have )?(?!not\b)"
        r"|it(?:'s| is| was) tempting to "
        rf"|(?:[^,]{{1,30}}+, )?(?:the|an|one|another) (?:\S++ ){{0,3}}?{kind} (?:is|was|would be) "
    )
    rest = after(forms, unprefaced(sentence.text))
    if not rest or has(
        "best|right|correct|recommended|chosen|current", sentence.text[: -len(rest)]
    ):
        return None
    if has("could", sentence.text[: -len(rest)]) and not is_design(rest):
        return None
    alternative, objection = cut(BUT, rest)
    reach = 0
    for distance, following in enumerate(sentence.following, 1):
        if not objection and opens("but|however|the (?:problem|catch|downside) is", following):
            objection, reach = following, distance
    if not has(f"{cues.HARM}|{cues.COST}", objection) or has("worth it|fine|acceptable", objection):
        return None
    return ruling(cut(BREAK, alternative)[0], objection, reach)


@rule(3, "why")
def why_not(sentence: Sentence) -> Finding | None:
    """Why not X? It leaks. From the person, this is a suggestion."""
    alternative, reason = cut(rf"\?$|{BREAK}", after("why not ", sentence.text))
    if sentence.is_person or not alternative:
        return None
    if reason or not sentence.following:
        return ruling(alternative, objection_in(reason))
    return ruling(alternative, objection_in(sentence.following[0]), 1)


RULES = (why_not, weighed, counterfactual)
