"""The ways of saying that an approach was dropped, and why."""

from lorepipe.capture.distiller import cues
from lorepipe.capture.distiller.finding import Finding, Sentence, rule
from lorepipe.capture.distiller.phrases import (
    BECAUSE,
    BREAK,
    SO,
    after,
    cut,
    has,
    is_action,
    last_clause,
    opens,
    pivot,
    stands_alone,
    unprefaced,
    without_sequel,
)

_WE = r"(?:(?:i|we)(?:'ve|'m|'re|'ll|'d| have| had| am| are| will)? )"
_ADVERB = r"(?:(?:first|also|initially|originally|already|briefly|deliberately|intentionally) )?"
_BUT = rf",? but |(?:{BREAK})however,? "
_DRAWBACK = f"{cues.HARM}|{cues.COST}|{cues.DENIAL}"
_GAVE_UP = (
    r"(?:(?:i|we) )?(?:decided against|rejected|dropped|abandoned|reverted|ruled|backed) "
    rf"(?:it|that|this|them)(?: out)?(?:{BECAUSE}|{BREAK}|$)"
)
_FUTILE = (
    r"(?:won't|wouldn't|would not|will not|can't|cannot) (?:work|help|scale|suffice|be used)"
    r"|(?:didn't|did not) (?:work|help)|(?:is|was|would be|are) (?:overkill|a non-starter|ruled out)"
    r"|(?:is|was|are|were)(?: not|n't) (?:an option|viable|feasible|suitable|a good fit)"
    r"|(?:was|were) (?:rejected as an option|ruled out|abandoned|considered but rejected)"
)
_PLACE = r"(?: (?:here|first|at first|for this|for that|in this case|either|instead|though))+$"


def _ruling(alternative: str, reason: str, reach: int = 0) -> Finding | None:
    alternative = cut(_PLACE, alternative.strip(" ,"))[0]
    alternative = after(r"(?:just|simply|to|use|using) ", alternative) or alternative
    reason = without_sequel(unprefaced(reason))
    reason = after("of ", reason) or reason
    if not stands_alone(alternative) or len(alternative.split()) > 18 or len(reason.split()) < 3:
        return None
    if opens(r"(?:it|that|this) (?:didn't|did not|doesn't|does not) (?:work|help)$", reason):
        return None
    return Finding("Ruled-out", alternative, reason, reach)


def _because(text: str) -> tuple[str, str]:
    """A reason may also follow a dash, or a comma and a new subject."""
    return cut(rf"{BECAUSE}|{BREAK}|, (?=(?:it|they|that|we|our|there)\b)", text)


def _objection(text: str) -> str:
    text = unprefaced(text)
    return after(_GAVE_UP, text) or (text if has(_DRAWBACK, text) else "")


@rule(3, "tried considered attempted experimented evaluated prototyped thought started")
def tried(sentence: Sentence) -> Finding | None:
    """I tried X, but it leaked."""
    verb = (
        r"(?:tried|considered|attempted|experimented with|evaluated|prototyped|thought (?:about|of)"
        r"|started (?:out )?with|(?:my|our) first thought was) "
    )
    rest = after(rf"{_WE}?{_ADVERB}{verb}", unprefaced(sentence.text))
    errand = r"(?:to )?(?:re-?)?(?:run|running|open|read|fetch|install|find|check|verify|reproduce)"
    if not rest or opens(rf"{errand}(?:ing)?|again|to (?!use)\w+", rest):
        return None
    alternative, reason = cut(rf"{_BUT}|{BREAK}|,? and (?=it |that |they )", rest)
    if reason:
        return _ruling(alternative, _objection(reason))
    following = sentence.following[0] if sentence.following else ""
    if opens("but|however|it|that|they|unfortunately", following):
        return _ruling(alternative, _objection(following), 1)
    return None


@rule(3, "use using add introduce against avoid avoided ruled rejected reverted abandoned not")
def declined(sentence: Sentence) -> Finding | None:
    """We didn't use X, because it leaks."""
    take = r"(?:use|using|go with|rely on|depend on|switch to|pull in|introduce|add(?= an? ))"
    forms = (
        rf"{_WE}{_ADVERB}(?:didn't|did not|don't|do not|can't|cannot|won't|shouldn't|should not|not"
        rf"|don't want to) {_ADVERB}{take} ",
        rf"{_WE}?{_ADVERB}(?:decided against|decided not to|chose not to|opted not to|ruled out) ",
        rf"{_WE}{_ADVERB}(?:avoided|rejected|abandoned|reverted|backed out) ",
        r"(?:reverted|abandoned|backed out|(?:deliberately|intentionally) (?:did )?not) ",
    )
    orders = (rf"(?:don't|dont|do not|never|let's not|lets not) {take} ", "avoid using ")
    text = unprefaced(sentence.text)
    rest = after("|".join(forms + orders if sentence.is_person else forms), text)
    alternative, reason = _because(rest)
    if opens(r"use|just|try|prefer|go|keep|instead", reason):
        return None
    if rest and not reason and sentence.following:
        following = sentence.following[0]
        if opens("it|they|that", following) and has(_DRAWBACK, following):
            return _ruling(alternative, following, 1)
    return _ruling(alternative, reason)


@rule(2, "instead rather over")
def chosen(sentence: Sentence) -> Finding | None:
    """I went with Y rather than X, because X leaks."""
    choice = r"(?:chose|picked|went with|going with|go with|opted (?:for|to)|settled on|prefer) "
    usage = r"(?:use[ds]?|using|kept|keep|switch(?:ed|ing)? to|stored?|put|implemented|made) "
    lead = rf"(?:{_WE}|let's |we should |(?:it|this) )?{_ADVERB}"
    text = unprefaced(sentence.text)
    if rest := after(lead + choice, text):
        taken, rest = cut(r",? (?:instead of|rather than|over) ", rest)
    else:
        taken, rest = cut(r",? (?:instead of|rather than) ", after(lead + usage, text))
    alternative, reason = cut(BECAUSE, rest)
    if cut(BREAK, alternative)[1]:
        return None
    if opens("it|it's|they|they're|that", reason):
        # The pronoun may mean either side, so the reader needs to hear of both.
        reason = f"{taken} was chosen because {reason}" if stands_alone(taken) else ""
    return _ruling(alternative, reason)


@rule(3, "work help scale suffice used overkill starter option viable feasible suitable fit ruled")
def futile(sentence: Sentence) -> Finding | None:
    """X won't work, because it leaks. It leaks, so X would not help."""
    left, verdict = pivot(_FUTILE, sentence.text)
    lead, alternative = last_clause(left)
    if not verdict or opens("if|when|why|unless|until", alternative):
        return None
    is_symptom = opens("the|our|a|an", alternative) and has("work", verdict)
    if is_symptom and not has("approach|option|idea|trick|here", sentence.text):
        return None
    if lead and cut(SO, left)[1]:
        return _ruling(alternative, last_clause(lead)[1])
    return _ruling(alternative, _because(verdict)[1])


@rule(2, "would wouldn")
def counterfactual(sentence: Sentence) -> Finding | None:
    """Doing X would leak. Bug reports have "would" too, so X must read as a choice."""
    left, outcome = pivot("would|wouldn't", sentence.text)
    lead, alternative = last_clause(left)
    if not outcome or has(cues.BUG_HEADINGS, sentence.heading) or ", " in alternative:
        return None
    gist = after(r"would(?:,[^,]*+,)? (?:also |just |still |only |have )*", outcome) or outcome
    is_declined = has(r"so (?:i|we)|not what (?:you|we) want|instead$", f"{outcome} {left}")
    is_choice = is_declined or (is_action(alternative) and not has("if|when|without", left + lead))
    concession, objection = cut(_BUT, outcome)
    if objection and is_choice and has(f"{cues.BENEFIT}|work", concession):
        return _ruling(alternative, _objection(objection))
    harm = " ".join(gist.split()[:4])
    if not is_choice or opens(cues.BENEFIT, gist) or has("if|when|which|that", alternative):
        return None
    if not has(cues.HARM, harm) and not opens(r"require|mean|force|add|cost", gist):
        return None
    return _ruling(alternative, "would " + (after(r"would,[^,]*+, ", outcome) or outcome[6:]))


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
    alternative, objection = cut(_BUT, rest)
    reach = 0
    for distance, following in enumerate(sentence.following, 1):
        if not objection and opens("but|however|the (?:problem|catch|downside) is", following):
            objection, reach = following, distance
    if not has(f"{cues.HARM}|{cues.COST}", objection) or has("worth it|fine|acceptable", objection):
        return None
    return _ruling(cut(BREAK, alternative)[0], objection, reach)


@rule(3, "why")
def why_not(sentence: Sentence) -> Finding | None:
    """Why not X? It leaks. From the person, this is a suggestion."""
    alternative, reason = cut(rf"\?$|{BREAK}", after("why not ", sentence.text))
    if sentence.is_person or not alternative:
        return None
    if reason or not sentence.following:
        return _ruling(alternative, _objection(reason))
    return _ruling(alternative, _objection(sentence.following[0]), 1)


def listed(sentence: Sentence) -> Finding | None:
    """An item under a heading such as "Alternatives considered"."""
    if sentence.previous or has("chosen|selected|adopted", sentence.text):
        return None
    return _ruling(*cut(rf"{BREAK}|{BECAUSE}| \| ", sentence.text))


RULES = (tried, declined, futile, why_not, chosen, weighed, counterfactual)
