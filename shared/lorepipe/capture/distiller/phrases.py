"""The distiller's vocabulary, and the functions that cut prose into sentences and phrases.

The word lists mark a decision or a near miss. None of them names a technology.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from lorepipe.english.lexicon import EVERYDAY, FILLER
from lorepipe.english.terms import stem
from lorepipe.transcripts.turns import Turn


def _any(words: str) -> str:
    return "|".join(word.replace("_", " ") for word in words.split())


PREFACE = _any(
    "also and but so however actually ok okay yes yep yeah no(?=,) well hmm unfortunately "
    "note_that note remember_that remember keep_in_mind_that keep_in_mind important importantly "
    "btw fyi oh please initially originally at_first first(?=,) turns_out it_turns_out_that "
    "it_turns_out"
)
POINTERS = _any(
    "it its it's they they're their them that that's this these those which what there here "
    "both either neither one each all_of doing_(?:so|that|this|it) such same the_same "
    r"the_(?:former|latter|other|first|second|above) option_\w approach_\w i i'm we you your my"
)
LOOSE_ENDS = _any(
    r"(?:above|below)(?=$) earlier the_rest \w+ing_(?:it|its|them|one|that) "
    "(?:it|them|this|that|these|those)(?=$|_(?:to|in|on|for|here|now))"
)
NOT_ACTIONS = _any(
    r"\w*thing string during existing missing remaining pending following warning padding "
    "incoming outgoing trailing leading matching failing resulting underlying looking"
)

SESSION = _any(
    "sandbox(?:ed)? "
    "this_(?:environment|session|machine|conversation|turn|task|pr|branch|review) "
    "my_(?:machine|end|side|environment|tools?|edits?|changes?|earlier|previous|last) let_me "
    "right_now yet today for_the_moment (?:not|n't)_installed on_path permission_denied "
    "uncommitted unstaged unpushed stash(?:ed)? rebas(?:e|ed|ing) amend(?:ed|ing)? "
    r"force-push\w* "
    "(?:to|not|never|and|'t|i|before)_(?:commit|push|merge|pull)(?:ed|ted|ting|ing)? committing "
    r"pushing (?:re-?)?run(?:ning)?_(?:the_|all_|any_)?(?:full_)?(?:tests?|lint\w*|suite) "
    "your_(?:answer|response|reply|summary|output|report|review|task) subagents? plan_mode "
    "(?:any|the)_other_files (?:any|other)_files (?:any|the)_code anything_else "
    "(?:read|edit|write|bash|grep|search)_tool grep(?:ping)? guessing "
    "the_user_(?:wants|asked|said) want_me if_you_(?:want|like|prefer) let_me_know "
    "i_(?:haven't|couldn't|could_not|did_not_run) (?:the|your)_(?:browser|web|fetch|task)_tool "
    r"(?:not|\w+n't)_(?:been_)?(?:tested|verified|authenticated|logged_in|running) untested "
    r"(?:was|were)(?:_not|n't)_run unrelated out_of_scope on_line_\d+ "
    "(?:change|touch|modify)_the_tests? changelog_entry until_you you(?:'ll|_will)_have_to "
    "i_(?:don't|do_not)_have (?:not|n't)_reproduce"
)
"""Words about the current session and its tools, which will be gone when the record is read."""
ERRANDS = _any(
    "run open read fetch install find check verify reproduc access look search view list locat "
    "push pull commit build test connect start launch edit apply get see fix delet creat load "
    "call log"
)
"""What an agent tries just to get on with its work. A final e is left off."""
DESIGNS = _any(
    "us add mak stor cach keep kept put mov switch split retry poll bump rais lower increas "
    "decreas reduc extend widen wrap inlin extract merg shar reus rely depend introduc replac "
    "rewrit refactor disabl enabl pin vendor fork patch mock stub hard-?cod embed bundl batch "
    "buffer stream queu lock hold index expos regist(?:er)? subclass overrid duplicat copy "
    "chang renam remov drop skip ignor catch swallow allow upgrad downgrad migrat generat comput "
    "precomput normali[sz] denormali[sz] memoi[sz] debounc throttl paralleli[sz] treat leav "
    "do go gat guard filter sort shard compress encrypt hash spawn set defer pool support "
    "implement handl mark requir forc turn convert return rout track persist"
)
"""What a designer does to code, unlike what a user does with it. A final e is left off."""
SYMPTOMS = _any(
    r"any_?more still_(?:fails|crashes|hangs|breaks|doesn't) the_same_(?:\w+_)?(?:error|failure) "
    r"failed_with_(?:\S+_){0,4}\w*(?:error|exception) since_(?:the_last|last|yesterday) "
    r"(?:doesn't|does_not)_(?:\S+_){1,4}(?:correctly|properly)"
)
DOUBT = _any(
    "maybe perhaps probably possibly i_(?:think|guess|suspect|wonder|believe) not_sure seems? "
    "my_hunch whether apparently"
)
OLD_BEHAVIOUR = _any(
    r"previously formerly used_to before_(?:this|the)_\w+ without_(?:this|the_fix|it) "
    "the_(?:old|previous|original)_(?:code|version|logic|behaviou?r) the_bug root_cause "
    "no_longer"
)
BUG_HEADINGS = _any(r"problems? bugs? wrong root_cause symptoms? issues? findings? before tests?")
REJECTION_HEADINGS = _any(
    "rejected(?:_alternatives|_approaches|_options)? ruled[_-]out "
    "alternatives_(?:considered|rejected) considered_alternatives dead_ends "
    "(?:tried|considered)_and_(?:rejected|dropped) what_(?:didn't|did_not)_work "
    "failed_approaches"
)

HARM = _any(
    r"br(?:eak|oke)\w* defeat\w* leak\w* los(?:e|es|t|ing) fail\w* crash\w* corrupt\w* "
    r"deadlock\w* hang\w* hung block\w* race\w* racy slow\w* flak\w* flicker\w* hid(?:e|es|ing) "
    r"mask\w* duplicat\w* doubl\w* tripl\w* bloat\w* expos\w* clobber\w* overwrit\w* violat\w* "
    r"starv\w* serializ\w* exceed\w* regress\w* invalidat\w* conflict\w* silently hack\w* "
    r"heav\w* brittle fragile overkill unsafe insecure expensive costly risk\w* worse wrong "
    r"stale too complicat\w* pollut\w* couples? drift\w* wast\w* miss(?:es)? deprecated "
    "unmaintained net_negative churn"
)
COST = _any(
    "requires? means? needs? forces? adds? takes? took costs? pulls?_in introduces? causes?"
)
DENIAL = _any(r"not no never cannot \w+n't only")
BENEFIT = _any(
    "fix solve avoid prevent help simplify improve catch save eliminate remove let allow "
    "be_(?:much_|a_bit_)?(?:better|cleaner|simpler|safer|faster|nice|good|fine|useful|more|ideal)"
)

MUST = r"(?:must|has to|have to|needs? to)"
LASTING = _any(
    "keep(?=.{0,300}(?:because|since|still)) stay remain keep_(?:working|supporting|running) "
    "continue_to still_(?:work|run|support|build) "
    "(?:run|work|build|compile)_(?:on|under|offline|without|with|in) support fit_(?:in|within) "
    "be_(?:fully_)?(?:backwards?[_-])?compatible be_(?:idempotent|deterministic|under|below) "
    "(?:finish|complete|respond)_(?:within|in_under) comply"
)
"""What a requirement asks when it outlives the change that first meets it."""
REQUIREMENT_SIGNS = _any(
    r"must never always still keep continue compatible offline without idempotent deterministic "
    r"comply exceed [\w`/-]*?\d[\w`/-]*+ (?<=_)(?-i:[A-Z]\w+|i[A-Z]\w+)"
)
"""Words that set a lasting requirement apart from a request for a feature."""
CAPABILITY = _any(
    "supports? allows? permits? accepts? exposes? provides? offers? guarantees? honou?rs? "
    "renders? plays? triggers? lets? ships? implements? preserves?"
)
OUTSIDERS = _any(
    "apis? sdk vendor provider gateway upstream library browsers? platform firmware driver "
    "kernel proxy runtime compiler framework hardware hosting partner cdn load_balancer "
    "third-party"
)

_ENCLOSED = re.compile(
    r'`[^`]{1,200}+`|\([^()]{1,200}+\)|"[^"]{1,200}+"|\u201c[^\u201d]{1,200}+\u201d'
)
_MARKS = " \n,;:.!?*\u2014\u2019"
_STAND_INS = "".join(chr(0xE000 + place) for place in range(len(_MARKS)))
_HIDE, _SHOW = str.maketrans(_MARKS, _STAND_INS), str.maketrans(_STAND_INS, _MARKS)
_LINK = re.compile(r"\[([^\[\]]{1,200}+)\]\([^()]{1,300}+\)")

BREAK = r"[;:] | ?\u2014 ?| --? | \u2013 "
"""Punctuation between clauses that could each be a sentence."""
BECAUSE = r",? (?:because|since|given that|due to(?= )|as(?= (?:it|they|that|this) )) "
SO = r",? so (?=i\b|we\b|let|the |this |it )|, so |, which is why "

LONGEST_SENTENCE = 450
"""Longer sentences are pasted data. The bound also keeps every rule's work constant."""
_LONGEST_BLOCK = 4000
_LINE = re.compile(r"[^\n]*+\n?")
_ITEM = re.compile(r"(?:[-*+\u2022]|\d{1,2}[.)]) ++")
_LABELLED = re.compile(r"\*{0,2}[A-Z][\w -]{1,24}+\*{0,2}:")
_STOP = re.compile(r"[.!?](?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<!etc\.)\**+(?:\s++|$)")
_NOT_PROSE = (">", "|", "$ ", "//", "/*", "<", "{", "[", "::", "@@", "diff --git")


class Statement(NamedTuple):
    """A sentence of a paragraph."""

    text: str
    """The sentence on one line, shielded, and without emphasis or full stop."""
    raw: str
    """The sentence as written, up to where the next one starts."""
    line: int
    """How many lines of its turn are above it."""


class Paragraph(NamedTuple):
    """A paragraph or a list item."""

    text: str
    line: int
    heading: str
    is_item: bool

    def statements(self) -> list[Statement]:
        shape, found, start, line = shield(self.text), [], 0, self.line
        for end in (*(stop.end() for stop in _STOP.finditer(shape)), len(shape)):
            raw = self.text[start:end]
            if raw.strip():
                text = " ".join(shape[start:end].replace("**", "").split()).rstrip(".!")
                is_data = len(text) > LONGEST_SENTENCE
                found.append(Statement("" if is_data else text.replace("\u2019", "'"), raw, line))
            start, line = end, line + raw.count("\n")
        return found


class SentenceInContext(NamedTuple):
    """A sentence among its neighbours."""

    text: str
    previous: str
    following: tuple[str, ...]
    heading: str
    is_person: bool
    is_in_document: bool
    """Whether it is in a pasted plan or essay, whose demands the change itself will meet."""


class Detection(NamedTuple):
    """A trailer that a rule found in a sentence."""

    key: str
    subject: str
    """A Limit's or Warn's whole text, or what was ruled out."""
    reason: str = ""
    reach: int = 0
    """How many further sentences it rests on. Negative ones come before."""


class Rule(NamedTuple):
    """One way of stating a decision."""

    read: Callable[[SentenceInContext], Detection | None]
    triggers: frozenset[str]
    """It is tried only on a sentence that holds one of these words."""
    strength: int
    """From 1 to 3: how plainly its form states a decision."""


def shield(text: str) -> str:
    """Hide the punctuation inside code, brackets and quotations, so that no rule cuts there."""
    return _ENCLOSED.sub(lambda span: span[0].translate(_HIDE), text)


def unshield(phrase: str) -> str:
    """Undo `shield`, and tidy a phrase for use in a trailer."""
    return " ".join(_LINK.sub(r"\1", phrase).translate(_SHOW).split()).strip(" ,;:.")


def has(pattern: str, text: str) -> bool:
    """Whether one of the pattern's alternatives is in the text as whole words."""
    return bool(_compiled(rf"(?<![\w`/-])(?:{pattern})(?![\w`/-])").search(text))


def opens(pattern: str, text: str) -> bool:
    """Whether the text starts with one of the pattern's alternatives."""
    return bool(_compiled(rf"(?:{pattern})(?![\w-])").match(text))


def after(pattern: str, text: str) -> str:
    """Return what follows the pattern, if the text starts with it."""
    found = _compiled(pattern).match(text)
    return text[found.end() :].strip() if found else ""


def cut(pattern: str, text: str) -> tuple[str, str]:
    """Split the text around the first match. Without one, all of it is on the left."""
    found = _compiled(pattern).search(text)
    return (text[: found.start()], text[found.end() :]) if found else (text, "")


def pivot(pattern: str, text: str) -> tuple[str, str]:
    """Split the text before the first match, into a subject and the rest."""
    return cut(rf" (?=(?:{pattern})(?![\w-]))", text)


def last_clause(text: str) -> tuple[str, str]:
    """Split off the last clause, and return what leads up to it and the clause."""
    breaks = list(_compiled(rf"{BREAK}|,? so |,? but |, and | because ").finditer(text))
    if not breaks:
        return "", drop_preface(text)
    return text[: breaks[-1].start()], drop_preface(text[breaks[-1].end() :])


def drop_preface(text: str) -> str:
    """Remove opening words such as "also" and "note that"."""
    while rest := after(rf"(?:{PREFACE})[,:]? ", text):
        text = rest
    return text


def drop_sequel(text: str) -> str:
    """Remove what the speaker goes on to do about a statement."""
    doer = r"(?:i|we|let's|let me|please|can you|could you)\b"
    return cut(rf"(?:{BREAK}|,? so |, and |, )(?:instead,? )?{doer}|(?:{BREAK})worth ", text)[0]


def is_action(phrase: str) -> bool:
    """Whether the phrase starts with a gerund, as "caching the page" does."""
    return opens(r"(?:just |simply )?[a-z-]{2,}ing", phrase) and not opens(NOT_ACTIONS, phrase)


def is_design(phrase: str) -> bool:
    """Whether the phrase is a design choice, like "cache the page" and unlike "upload a file"."""
    return opens(rf"(?:just |simply |to )?(?:{DESIGNS})(?:e|[a-z]?(?:ing|ed))?", phrase)


def stands_alone(phrase: str) -> bool:
    """Whether a reader who was not there can tell what it is about."""
    return bool(phrase) and not opens(POINTERS, phrase) and not has(LOOSE_ENDS, phrase)


def is_common(word: str) -> bool:
    return stem(word) in EVERYDAY or stem(word) in FILLER


def is_name(word: str) -> bool:
    """Whether a word looks like a product's name: capitalised, uncommon, and not set as code."""
    is_capitalised = word.isalnum() and not word.islower() and not word.isdigit()
    return is_capitalised and not is_common(word)


def split_paragraphs(turn: Turn) -> Iterator[Paragraph]:
    """Yield a turn's paragraphs and list items, without code, tables and quotations."""
    heading, held, first, size, is_item = "", list[str](), 0, 0, False
    for number, line in _prose_lines(turn.text):
        bare = line.strip()
        item = _ITEM.match(bare)
        is_heading = bare.startswith("#") or (bare.endswith((":", ":**")) and len(bare) < 50)
        starts_anew = not bare or item or is_heading or _LABELLED.match(bare)
        if held and (starts_anew or size > _LONGEST_BLOCK or _ends_thought(held[-1], bare)):
            yield Paragraph("".join(held), first, heading, is_item)
            held, size = [], 0
        if is_heading:
            heading = bare.strip("#*: ").lower()
        elif bare:
            if not held:
                first, is_item = number, bool(item)
            held.append(line.lstrip()[item.end() :] if item else line)
            size += len(line)
    if held:
        yield Paragraph("".join(held), first, heading, is_item)


def rule(
    strength: int, triggers: str
) -> Callable[[Callable[[SentenceInContext], Detection | None]], Rule]:
    """Return a decorator that makes a function into a `Rule`."""
    return lambda read: Rule(read, frozenset(triggers.split()), strength)


def make_statement(key: str, text: str, sentence: SentenceInContext) -> Detection | None:
    """Make a Limit or Warn. A text that starts with a pronoun gets the sentence before it."""
    text = drop_sequel(text)
    if len(text.split()) < 4:
        return None
    if not opens("it|they|this|that|these|those", text) and not has("these|those", text):
        return Detection(key, text)
    previous = sentence.previous
    if stands_alone(previous) and not previous.endswith("?") and not cut(BREAK, previous)[1]:
        return Detection(key, f"{previous}. {text[0].upper()}{text[1:]}", reach=-1)
    return None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def _ends_thought(line: str, following: str) -> bool:
    """Whether a line break ends a thought. A wrapped line is long, or its sentence goes on."""
    return len(line) < 55 and not line.rstrip().endswith(",") and not following.startswith("but ")


def _prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield numbered lines, with code, tables and quotations as blank ones."""
    is_fenced = False
    for number, found in enumerate(_LINE.finditer(text)):
        if found.end() - found.start() > _LONGEST_BLOCK:
            yield number, ""
            continue
        bare = found[0].lstrip()
        is_fence = bare.startswith(("```", "~~~")) and bare.count("```") < 2
        is_fenced ^= is_fence
        yield number, "" if is_fenced or is_fence or bare.startswith(_NOT_PROSE) else found[0]
