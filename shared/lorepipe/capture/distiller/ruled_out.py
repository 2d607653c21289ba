"""The distiller's rules for `Ruled-out`: an approach that was dropped or only weighed, and why."""

from lorepipe.capture.distiller import phrases
from lorepipe.capture.distiller.phrases import (
    BECAUSE,
    BREAK,
    SO,
    Detection,
    SentenceInContext,
    after,
    cut,
    drop_preface,
    drop_sequel,
    has,
    is_action,
    is_design,
    is_name,
    last_clause,
    opens,
    pivot,
    rule,
    stands_alone,
    unshield,
)
from lorepipe.english.lexicon import FILLER
from lorepipe.english.terms import terms

BUT = rf",? but |(?:{BREAK})however,? "
DRAWBACK = f"{phrases.HARM}|{phrases.COST}|{phrases.DENIAL}"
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


_WE = r"(?:(?:i|we)(?:'ve|'m|'re|'ll|'d| have| had| am| are| will)? )"
_ADVERB = r"(?:(?:first|also|initially|originally|already|briefly|deliberately|intentionally) )?"
_FUTILE = (
    r"(?:won't|wouldn't|would not|will not|can't|cannot) (?:work|help|scale|suffice|be used)"
    r"|(?:didn't|did not) (?:work|help)"
    r"|(?:is|was|would be|are) (?:overkill|a non-starter|ruled out)"
    r"|(?:is|was|are|were)(?: not|n't) (?:an option|viable|feasible|suitable|a good fit)"
    r"|(?:was|were) (?:rejected as an option|ruled out|abandoned|considered but rejected)"
)


@rule(
    3,
    "tried considered attempted experimented evaluated prototyped thought started used went first",
)
def tried(sentence: SentenceInContext) -> Detection | None:
    """Match "I tried X, but it leaked"."""
    verb = (
        r"(?:tried|considered|attempted|experimented with|evaluated|prototyped|thought (?:about|of)"
        r"|started (?:out )?with|(?:my|our) first thought was"
        r"|(?:(?<=initially )|(?<=originally )|(?<=first ))(?:used|went with)"
        r"|(?:my|our|the) first (?:attempt|approach|try) (?:used|was(?: to)?)) "
    )
    rest = after(rf"{_WE}?{_ADVERB}{verb}", drop_preface(sentence.text))
    if not rest or opens(rf"(?:to )?(?:re-?)?(?:{phrases.ERRANDS})(?:e|[a-z]?ing)?|again", rest):
        return None
    alternative, reason = cut(rf"{BUT}|{BREAK}|,? and (?=it |that |they )", rest)
    if has("tried|attempted", sentence.text) and _is_mere_use(alternative, reason, sentence):
        return None
    if reason:
        is_outcome = has("but", rest) and opens(r"(?:it|that|they) (?!worked)\w+ed", reason)
        return make_ruling(alternative, reason if is_outcome else _find_objection(reason))
    following = sentence.following[0] if sentence.following else ""
    if opens("but|however|it|that|they|unfortunately", following):
        return make_ruling(alternative, _find_objection(following), 1)
    return None


@rule(
    3,
    "use using add introduce against avoided ruled rejected reverted abandoned abandoning "
    "not didn want",
)
def declined(sentence: SentenceInContext) -> Detection | None:
    """Match "We didn't use X, because it leaks"."""
    take = r"(?:use|using|go with|rely on|depend on|switch to|pull in|introduce|add(?= an? ))"
    forms = (
        rf"{_WE}{_ADVERB}(?:didn't|did not|don't|do not|can't|cannot|won't|shouldn't|should not|not"
        rf"|don't want to) {_ADVERB}{take} ",
        rf"{_WE}?{_ADVERB}(?:decided against|decided not to|chose not to|opted not to) ",
        rf"{_WE}?{_ADVERB}(?:ruled out:?|rejected:) ",
        rf"{_WE}{_ADVERB}(?:avoided|rejected|abandon(?:ed|ing)|reverted|backed out) ",
        rf"{_WE}(?:deliberately|intentionally) (?:didn't|did not) ",
        r"(?:reverted|abandoned|backed out|(?:deliberately|intentionally) (?:did )?not) ",
    )
    orders = (
        rf"(?:don't|dont|do not|never|let's not|lets not) {take} ",
        r"avoid using |(?:i|we) (?:don't|do not) want (?=an? |another |any )",
    )
    text = drop_preface(sentence.text)
    rest = after("|".join(forms + orders if sentence.is_person else forms), text)
    alternative, reason = _split_reason(rest)
    if opens(r"use|just|try|prefer|go|keep|instead", reason):
        return None
    if rest and not reason and sentence.following:
        following = sentence.following[0]
        if opens("it|they|that", following) and has(DRAWBACK, following):
            return make_ruling(alternative, following, 1)
    return make_ruling(alternative, reason)


@rule(2, "instead rather over")
def chosen(sentence: SentenceInContext) -> Detection | None:
    """Match "I went with Y rather than X, because X leaks"."""
    choice = r"(?:chose|picked|went with|going with|go with|opted (?:for|to)|settled on|prefer) "
    usage = r"(?:use[ds]?|using|kept|keep|switch(?:ed|ing)? to|stored?|put|implemented|made) "
    lead = rf"(?:{_WE}|let's |we should |(?:it|this) )?{_ADVERB}"
    text = drop_preface(sentence.text)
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
    return make_ruling(alternative, reason)


@rule(2, "switched moved replaced swapped")
def replaced(sentence: SentenceInContext) -> Detection | None:
    """Match "I switched from X to Y, because X leaks". Only a fault of X's own rules it out."""
    text = drop_preface(sentence.text)
    change, reason = cut(BECAUSE, text)
    old, new = cut(" to ", after(rf"{_WE}?(?:switched|moved) (?:away )?from ", change))
    if not new:
        old, new = cut(" (?:with|for) ", after(rf"{_WE}?(?:replaced|swapped) ", change))
    blames_old = (terms(old) - terms(new) - FILLER) & terms(" ".join(reason.split()[:3]))
    return make_ruling(old, reason) if new and blames_old and has(DRAWBACK, reason) else None


@rule(3, "work help scale suffice used overkill starter option viable feasible suitable fit ruled")
def futile(sentence: SentenceInContext) -> Detection | None:
    """Match "X won't work, because it leaks" and "It leaks, so X would not help"."""
    left, verdict = pivot(_FUTILE, sentence.text)
    lead, alternative = last_clause(left)
    if not verdict or opens("if|when|why|unless|until", alternative):
        return None
    if not is_design(alternative) and (is_action(alternative) or len(alternative.split()) > 4):
        return None
    is_thing = opens("the|our|a|an", alternative) or (
        sentence.is_person and has("missing|broken|empty|undefined|null", verdict)
    )
    is_symptom = is_thing and has("work", verdict)
    if is_symptom and not has("approach|option|idea|trick|here", sentence.text):
        return None
    if lead and cut(SO, left)[1]:
        return make_ruling(alternative, last_clause(lead)[1])
    return make_ruling(alternative, _split_reason(verdict)[1])


@rule(2, "doesn does rejected")
def dismissed(sentence: SentenceInContext) -> Detection | None:
    """Match "Doing X doesn't work" and "X was rejected", where X is an approach and no symptom."""
    left, verdict = pivot("(?:doesn't|does not) (?:work|help|scale)|was rejected", sentence.text)
    alternative = last_clause(left)[1]
    if opens("was", verdict):
        is_approach = has("approach|option|idea|design", alternative) or is_name(alternative)
    else:
        is_approach = is_action(alternative) and is_design(alternative) and not sentence.is_person
    return make_ruling(alternative, cut(BECAUSE, verdict)[1]) if is_approach else None


def listed(sentence: SentenceInContext) -> Detection | None:
    """Match an item under a heading such as "Alternatives considered"."""
    if sentence.previous or has("chosen|selected|adopted", sentence.text):
        return None
    return make_ruling(*cut(rf"{BREAK}|{BECAUSE}| \| ", sentence.text))


@rule(2, "would wouldn")
def counterfactual(sentence: SentenceInContext) -> Detection | None:
    """Match "Doing X would leak". Bug reports say "would" too, so X must read as a choice."""
    left, outcome = pivot("would|wouldn't", sentence.text)
    alternative = last_clause(left)[1]
    if not outcome or has(phrases.BUG_HEADINGS, sentence.heading) or ", " in alternative:
        return None
    gist = after(r"would(?:,[^,]*+,)? (?:also |just |still |only |have )*", outcome) or outcome
    is_declined = has(r"so (?:i|we)|not what (?:you|we) want|instead$", f"{outcome} {left}")
    if is_action(alternative) and not is_design(alternative) and not has("instead", outcome):
        return None
    is_deed = is_action(alternative) and " " in alternative
    is_choice = is_declined or (is_deed and not has("if|when|without", left))
    concession, objection = cut(BUT, outcome)
    if objection and is_choice and has(f"{phrases.BENEFIT}|work", concession):
        return make_ruling(alternative, _find_objection(objection))
    harm = " ".join(gist.split()[:4])
    if not is_choice or opens(phrases.BENEFIT, gist) or has("if|when|which|that", alternative):
        return None
    if not is_declined and (opens("would have", outcome) or has("worse|wrong", harm)):
        return None  # Hindsight and bare verdicts, which read poorly alone.
    if not has(phrases.HARM, harm) and not opens(r"require|mean|force|add|cost", gist):
        return None
    outcome = cut("; ", outcome)[0]
    return make_ruling(alternative, "would " + (after(r"would,[^,]*+, ", outcome) or outcome[6:]))


@rule(2, "could option alternative route approach way lever tempting alternatively")
def weighed(sentence: SentenceInContext) -> Detection | None:
    """Match "We could do X. But it leaks"."""
    kind = r"(?:option|alternative|route|approach|way|lever|fix)"
    forms = (
        r"(?:alternatively,? )?(?:i|we|you|one) could (?:also |instead |have )?(?!not\b)"
        r"|it(?:'s| is| was) tempting to "
        rf"|(?:[^,]{{1,30}}+, )?(?:the|an|one|another) (?:\S++ ){{0,3}}?{kind} (?:is|was|would be) "
    )
    rest = after(forms, drop_preface(sentence.text))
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
    if not has(f"{phrases.HARM}|{phrases.COST}", objection) or has(
        "worth it|fine|acceptable", objection
    ):
        return None
    return make_ruling(cut(BREAK, alternative)[0], objection, reach)


@rule(3, "why")
def why_not(sentence: SentenceInContext) -> Detection | None:
    """Match the agent's "Why not X? It leaks". From the person, that is a suggestion."""
    alternative, reason = cut(rf"\?$|{BREAK}", after("why not ", sentence.text))
    if sentence.is_person or not alternative:
        return None
    if reason or not sentence.following:
        return make_ruling(alternative, _find_objection(reason))
    return make_ruling(alternative, _find_objection(sentence.following[0]), 1)


def make_ruling(alternative: str, reason: str, reach: int = 0) -> Detection | None:
    """Make a `Ruled-out`, if the alternative and the reason both say enough on their own."""
    alternative = cut(_PLACE, alternative.strip(" ,"))[0]
    alternative = after(r"(?:just|simply|to|use|using) ", alternative) or alternative
    reason = drop_sequel(drop_preface(reason))
    reason = after("of ", reason) or reason
    if not stands_alone(alternative) or len(alternative.split()) > 18 or len(reason.split()) < 3:
        return None
    if not terms(alternative) - FILLER - _NAMELESS:
        return None
    if not terms(reason) - FILLER - _MERE_VERDICT or has("and$|but$", alternative):
        return None
    return Detection("Ruled-out", alternative, reason, reach)


def _split_reason(text: str) -> tuple[str, str]:
    """Split a claim from its reason, which may also follow a dash or a comma and a pronoun."""
    return cut(rf"{BECAUSE}|{BREAK}|, (?=(?:it|they|that|we|our|there)\b)", text)


def _find_objection(text: str) -> str:
    text = drop_preface(text)
    return after(_GAVE_UP, text) or (text if has(DRAWBACK, text) else "")


def _is_mere_use(attempt: str, outcome: str, sentence: SentenceInContext) -> bool:
    """Whether "tried" is about a command, a button or an upload, and so reports a bug."""
    is_at_keyboard = sentence.is_person and not has("we (?:\\w+ )?tried", sentence.text)
    if is_at_keyboard and opens(r"(?:it|that) (?:still )?(?:(?!was)\w+s|doesn't)", outcome):
        return True
    if is_action(attempt) or opens("to", attempt):
        return not is_design(attempt)
    is_command = opens(r"`[\w./-]+ [^`(=]*`$", unshield(attempt))
    is_feature = is_at_keyboard and opens("the", attempt) and not has("approach", attempt)
    return is_command or is_feature or has("again", attempt)


RULES = (tried, declined, futile, dismissed, chosen, replaced, why_not, weighed, counterfactual)
