"""The distiller's rules: the ways of stating a Ruled-out, a Warn or a Limit in one sentence.

They are frozen, since rules tuned on some conversations did not carry over to others.
"""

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
    make_statement,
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

_NEVER = r"(?:must(?: not|n't| never)|(?:should|may) never|(?:can't|cannot) exceed)"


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


@rule(3, "must mustn has have need needs never exceed")
def required(sentence: SentenceInContext) -> Detection | None:
    """Match "It has to run offline". A bare "must" is the task itself, which the diff shows."""
    text = drop_preface(sentence.text)
    subject, demand = pivot(rf"{_NEVER}|{phrases.MUST} (?:always )?(?:{phrases.LASTING})", text)
    if not demand or not _is_plain_subject(subject):
        return None
    has_reason = has("because|since|otherwise|or else", text)
    is_recited = sentence.is_in_document and not opens("we", subject)
    if not has_reason and (is_recited or not sentence.is_person):
        return None
    if not has_reason and not has(phrases.REQUIREMENT_SIGNS, demand) and ", " not in demand:
        return None
    if has(r"tests?|verify|assert\w*", subject) or has(r"must not have \w+ed", demand):
        return None
    return make_statement("Limit", text, sentence)


@rule(3, "can cannot not shouldn never don dont allowed stuck pinned locked dependencies")
def forbidden(sentence: SentenceInContext) -> Detection | None:
    """Match "We can't change the schema"."""
    text = drop_preface(sentence.text)
    verb = r"(?:change|touch|break|upgrade|bump|add|drop|rename|remove|modify|use|store|log|send"
    verb += r"|expose|depend|rely|assume|require|afford|call|cache|retry|persist)"
    ours = r"we(?: can't| cannot| can not| should not| shouldn't|(?:'re| are) not allowed to) "
    has_reason = has("because|since|otherwise|(?<=, )(?:it|they)", text)
    if opens("we (?:can't|cannot|can not) (?:log in|send|call)", text) and not has_reason:
        return None  # Something is broken.
    rest = after(ours + verb, text)
    if not rest and has_reason:
        rest = after(rf"(?:never|don't|dont|do not)(?: ever)? {verb}", text)
    rest = rest or after(r"never (?:log|store|expose|send|hard-?code) ", text)
    rest = rest or after(
        r"we(?:'re| are) (?:stuck on|pinned to|locked to) |no new (?=dep.*,)", text
    )
    if not sentence.is_person or not stands_alone(cut(BECAUSE, rest)[0]):
        return None
    return make_statement("Limit", text, sentence)


@rule(2, "doesn does don do won cannot can only no limits caps capped limited most")
def imposed(sentence: SentenceInContext) -> Detection | None:
    """Match a third party's limit, as in "The API only supports 100 rows"."""
    inability = (
        r"(?:doesn't|does not|don't|do not|won't|cannot|can't|only) (?:\w+ly )?"
        rf"(?:{phrases.CAPABILITY})"
        r"|has no (?:native|built-in|support|way|api)|(?:allows|accepts|supports) (?:only|at most)"
        r"|(?:caps|limits|rate-limits) (?:\S+ ){1,3}(?:at|to) \d\S*"
        r"|is (?:capped at|(?:rate[- ])?limited to) \d\S*"
    )
    left, fact = pivot(inability, sentence.text)
    subject = last_clause(left)[1]
    if not fact or not stands_alone(subject) or len(subject.split()) > 10 or ", " in subject:
        return None
    if has("if|when|that|which|now|still|currently|current|our|we|i|why|and", subject):
        return None
    if has("when|my|so (?:i|we)(?:'ll| will| need to) (?:add|implement) (?:one|it)", fact):
        return None
    # Others' products take no article, and the project's own parts do.
    is_product = any(map(is_name, subject.split()[:3])) and not opens("the", subject)
    is_named = is_product or has(phrases.OUTSIDERS, subject)
    is_worked_around = has(r"supports?", fact) and has("so", fact)
    if not is_named and not is_worked_around:
        return None
    fact = cut(rf"{BREAK}|, so ", fact)[0]
    if not stands_alone(fact) or has(r"(?:this|that) \w+$", fact):
        return None
    return make_statement("Limit", f"{subject} {fact}", sentence)


@rule(3, "constraint limitation requirement")
def declared(sentence: SentenceInContext) -> Detection | None:
    """Match "Hard constraint: no network at start-up"."""
    label, text = cut(BREAK, sentence.text)
    if len(label.split()) > 7 or not has("constraint|limitation|hard requirement", label):
        return None
    if has("not|no|fix|fixed|remove|(?:foreign|primary) key|unique|check|null|violat\\w+", label):
        return None
    return make_statement("Limit", text, sentence)


@rule(2, "caveat gotcha downside drawback catch warning careful beware heads awareness aware note")
def flagged(sentence: SentenceInContext) -> Detection | None:
    """Match "One caveat: the table is locked meanwhile"."""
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
        else make_statement("Warn", text, sentence)
    )


@rule(3, "anyone someone somebody ever future sync lockstep")
def foreseen(sentence: SentenceInContext) -> Detection | None:
    """Match "If anyone moves this, it will silently stop"."""
    text = drop_preface(sentence.text)
    is_coupled = has(
        rf"{phrases.MUST} (?:be kept|stay|remain|be updated) in (?:sync|lockstep)", text
    )
    is_trap = opens(r"if (?:anyone|someone|somebody|(?:\S+ ){1,4}ever|a future)", text) and has(
        rf"(?:will|would) (?:\S+ )?(?:{phrases.HARM}|stop)|breaks|fails", text
    )
    return make_statement("Warn", text, sentence) if is_coupled or is_trap else None


@rule(3, "remove delete reorder simplify move inline")
def guarded(sentence: SentenceInContext) -> Detection | None:
    """Match "Don't remove the sleep: the device needs it"."""
    text = drop_preface(sentence.text)
    rest = after(r"(?:don't|do not|never) (?:remove|delete|reorder|simplify|move|inline) ", text)
    thing, reason = cut(rf"{BECAUSE}|{BREAK}|,? (?:or|otherwise) |, (?=it |they )", rest)
    if not stands_alone(thing) or not has(rf"{phrases.HARM}|needs?|rel(?:y|ies)|depends?", reason):
        return None
    return make_statement("Warn", text, sentence)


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


def _is_plain_subject(subject: str) -> bool:
    """Whether the subject is one noun phrase, so that the demand is the main clause."""
    joins = "you|your|i|if|when|which|who|because|so|but|is|are|was"
    rest = subject.partition(" ")[2]
    return not (
        has(joins, subject)
        or has("that|it|and$", rest)
        or cut(f"{BREAK}|, ", subject)[1]
        or len(subject.split()) > 10
    )


RULES = (
    *(tried, declined, futile, dismissed, chosen, replaced, why_not, weighed, counterfactual),
    *(foreseen, guarded, flagged),
    *(declared, required, forbidden, imposed),
)
"""The rules for Ruled-out, Warn and Limit. A sentence gets the first that matches."""
