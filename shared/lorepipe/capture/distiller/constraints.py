"""The ways of stating what binds later changes: limits and warnings."""

from lorepipe.capture.distiller import cues
from lorepipe.capture.distiller.finding import Finding, Sentence, rule
from lorepipe.capture.distiller.phrases import (
    BECAUSE,
    BREAK,
    after,
    cut,
    has,
    is_common,
    last_clause,
    opens,
    pivot,
    stands_alone,
    unprefaced,
    without_sequel,
)

_MUST = r"(?:must|has to|have to|needs? to)"
_NEVER = r"(?:must(?: not|n't| never)|(?:should|can|may) never)"


def _whole(key: str, text: str, sentence: Sentence) -> Finding | None:
    """A text that points back is given the sentence that it points to."""
    text = without_sequel(text)
    if len(text.split()) < 4:
        return None
    if not opens("it|they|this|that|these|those", text) and not has("these|those", text):
        return Finding(key, text)
    if stands_alone(sentence.previous) and not sentence.previous.endswith("?"):
        return Finding(key, f"{sentence.previous}. {text[0].upper()}{text[1:]}", reach=-1)
    return None


@rule(3, "must mustn has have need needs never")
def required(sentence: Sentence) -> Finding | None:
    """It has to run offline. A bare "must" is the task itself, which the diff will show."""
    text = unprefaced(sentence.text)
    subject, demand = pivot(rf"{_NEVER}|{_MUST} (?:always )?(?:{cues.LASTING})", text)
    if not demand or has("you|your|i|if|when", subject) or len(subject.split()) > 12:
        return None
    has_reason = has("because|since|otherwise|or else", text)
    if not sentence.is_person and not has_reason:
        return None
    if has(r"tests?|verify|assert\w*", subject) or has(r"must not have \w+ed", demand):
        return None
    return _whole("Limit", text, sentence)


@rule(3, "can cannot not shouldn never don dont allowed")
def forbidden(sentence: Sentence) -> Finding | None:
    """We can't change the schema."""
    text = unprefaced(sentence.text)
    verb = r"(?:change|touch|break|upgrade|bump|add|drop|rename|remove|modify|use|store|log|send"
    verb += r"|expose|depend|rely|assume|require|afford|call)"
    ours = r"we(?: can't| cannot| can not| should not| shouldn't|(?:'re| are) not allowed to) "
    rest = after(ours + verb, text)
    if not rest and has("because|since|otherwise", text):
        rest = after(rf"(?:never|don't|dont|do not)(?: ever)? {verb}", text)
    rest = rest or after(r"never (?:log|store|expose|send|hard-?code) ", text)
    if not sentence.is_person or not stands_alone(cut(BECAUSE, rest)[0]):
        return None
    return _whole("Limit", text, sentence)


@rule(2, "doesn does don do won cannot can only no limits caps capped limited rate")
def imposed(sentence: Sentence) -> Finding | None:
    """Something that others make does not support what we need."""
    inability = (
        rf"(?:doesn't|does not|don't|do not|won't|cannot|can't|only) (?:\w+ly )?(?:{cues.CAPABILITY})"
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
    is_named = any(map(_is_name, subject.split()[:3])) or has(cues.OUTSIDERS, subject)
    is_worked_around = has(r"supports?", fact) and has("so", fact)
    if not is_named and not is_worked_around:
        return None
    fact = cut(rf"{BREAK}|, so ", fact)[0]
    return None if not stands_alone(fact) else _whole("Limit", f"{subject} {fact}", sentence)


def _is_name(word: str) -> bool:
    """A product's name is capitalised and, unlike the project's own symbols, not set as code."""
    is_capitalised = word.isalnum() and not word.islower() and not word.isdigit()
    return is_capitalised and not is_common(word)


@rule(3, "constraint limitation requirement")
def declared(sentence: Sentence) -> Finding | None:
    """Hard constraint: no network at start-up."""
    label, text = cut(BREAK, sentence.text)
    if len(label.split()) > 7 or not has("constraint|limitation|hard requirement", label):
        return None
    return _whole("Limit", text, sentence) if not has("not|no|fix|fixed|remove", label) else None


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
    return None if has("i|my|you'll need", text) else _whole("Warn", text, sentence)


@rule(3, "anyone someone somebody ever future sync lockstep")
def foreseen(sentence: Sentence) -> Finding | None:
    """If anyone moves this, it will silently stop."""
    text = unprefaced(sentence.text)
    is_coupled = has(rf"{_MUST} (?:be kept|stay|remain|be updated) in (?:sync|lockstep)", text)
    is_trap = opens(r"if (?:anyone|someone|somebody|(?:\S+ ){1,4}ever|a future)", text) and has(
        rf"(?:will|would) (?:\S+ )?(?:{cues.HARM}|stop)|breaks|fails", text
    )
    return _whole("Warn", text, sentence) if is_coupled or is_trap else None


@rule(3, "remove delete reorder simplify move inline")
def guarded(sentence: Sentence) -> Finding | None:
    """Don't remove the sleep: the device needs it."""
    text = unprefaced(sentence.text)
    rest = after(r"(?:don't|do not|never) (?:remove|delete|reorder|simplify|move|inline) ", text)
    thing, reason = cut(rf"{BECAUSE}|{BREAK}|,? (?:or|otherwise) |, (?=it |they )", rest)
    if not stands_alone(thing) or not has(rf"{cues.HARM}|needs?|rel(?:y|ies)|depends?", reason):
        return None
    return _whole("Warn", text, sentence)


RULES = (foreseen, guarded, declared, required, forbidden, flagged, imposed)
