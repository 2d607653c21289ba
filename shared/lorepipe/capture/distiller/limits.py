"""The distiller's rules for `Limit` and `Warn`."""

from lorepipe.capture.distiller import phrases
from lorepipe.capture.distiller.phrases import (
    BECAUSE,
    BREAK,
    Detection,
    SentenceInContext,
    after,
    cut,
    drop_preface,
    has,
    is_name,
    last_clause,
    make_statement,
    opens,
    pivot,
    rule,
    stands_alone,
)

_NEVER = r"(?:must(?: not|n't| never)|(?:should|may) never|(?:can't|cannot) exceed)"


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


RULES = (foreseen, guarded, flagged, declared, required, forbidden, imposed)
