"""Which words of a sentence it asks for, and which it turns down.

Negations cancel in pairs, so "do not drop X" is for X. Alternatives are read in the same way as
proposals, and that is how one that is itself a negation keeps its meaning.

A sentence as tokens, and the cues that stand among them.

How a writer takes back what was just said, or holds to it. All work on a sentence's keys.

The phrases that turn a sentence for or against the words around them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from lorepipe.english.lexicon import FILLER
from lorepipe.english.terms import Word, stem, words

Cue = Literal["deny", "remove", "replace", "reject", "excuse", "restart", "insist", "idle"]

# Phrases are separated by commas. The reader sees "isn't" as "is not".
_PHRASES: dict[Cue, str] = {
    # Against what follows.
    "deny": """not, no, never, neither, without, none of, nobody, no one, nothing should,
        instead of, rather than, as opposed to, in place of, in lieu of, in preference to, unlike,
        decided against, decide against, argue against, advise against, guard against, opposed to,
        refuse to, decline to, hold off, refrain from, resist, steer clear, stay clear, rule out,
        ruled out, ruling out, rules out, we rejected, i rejected, forget about, bad idea to,
        mistake to, wrong to, fails if, fail if, fails when, fail when, fails whenever,
        fails on, fails should, breaks if, non-goals, non-goal, out of scope, lacks, lacking,
        am against, is against, recommend against, decision against, alternative to, preferable to,
        better than, faster than, simpler than, safer than, cheaper than, cleaner than""",
    "remove": """away from, rid of, take out, rip out, strip out, tear out, back out, leave out,
        leaving out, turn off, turning off, switch off, phase out, do away with, give up""",
    # Against what follows, up to its successor.
    "replace": """switch from, switching from, migrate from, migrating from, migrate off, move off,
        move from, moving from, change from, go from""",
    # Against what came before.
    "reject": """is ruled out, is rejected, is vetoed, is declined, is dismissed, is abandoned,
        is turned down, is discarded, is forbidden, is banned, is prohibited, is discouraged,
        is a bad, is bad, is a terrible, is a poor, is a mistake, is the wrong, is wrong, is out,
        is a non-starter, is a no-go, is a dead end, is a waste, is off the table, is off limits,
        is overkill, is pointless, is unnecessary, is unacceptable, is too, is worse,
        is not an option, is not a good, is not the answer, is not the way, is not the right,
        is not worth, is not needed, is not necessary, is not allowed, is not acceptable,
        is not viable, is not wanted, is not going to, is not happening, is not what, is not enough,
        is no good, is no longer, buys nothing, buys us nothing, gains nothing, adds nothing,
        solves nothing, makes no sense, not make sense, not work, not help, not fly, not scale,
        not belong, not happen, is not something, would only, has to go, must go, should go,
        is not how, is decided against, is something to avoid, is a no,
        stays out, stays off, and rejected, but rejected, and decided against, ( rejected )""",
    # What follows is a reason, and no proposal.
    "excuse": "because, since",
    "restart": """;, :, but, so, then, instead, however, although, though, whereas, in favour of,
        in favor of, let us, except""",
    "insist": "anyway, anyways, regardless, nevertheless, nonetheless, all the same, even so",
    # These only look like negations.
    "idle": """why not, why do not, not forget, never forget, not hesitate, not only, not just,
        no matter, or not, not we, not it, not hurt, no harm, no doubt, is not a bad,
        not is a bad, nothing stops, nothing prevents, revert to, reverting to""",
}
_REMOVALS = """
avoid avoids avoiding remove removes removing delete deletes deleting drop drops dropping skip skips
skipping omit omits omitting exclude excludes excluding stop stops stopping disable disables
disabling bypass bypasses bypassing eliminate eliminating discard discards discarding ditch ditching
abandon abandoning uninstall uninstalling retire retiring deprecate deprecating revert reverting
undo scrap kill purge forbid forbids forbidding ban banning prohibit disallow prevent prevents
preventing reject rejects rejecting ignore ignores ignoring strip strips stripping forgo
"""
_PARTICIPLES = "removed deleted dropped skipped omitted excluded disabled avoided bypassed stripped"
_PAST_REMOVALS = f"{_PARTICIPLES} rejected abandoned discarded dismissed vetoed ditched scrapped"
_ADOPTED = "added used adopted introduced planned pursued implemented recommended trusted required"
_FAULTS = """
unwise unsafe insecure unreliable misleading fragile brittle risky dangerous harmful wasteful
useless redundant unwanted undesirable unsuitable inappropriate unworkable impractical premature
"""
_HARMS = "break lose hide hurt fail mask leak corrupt defeat violate undermine weaken complicate"


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _each(frames: str, listed: str, cue: Cue) -> dict[str, Cue]:
    return {f"{frame} {word}": cue for frame in frames.split(", ") for word in listed.split()}


CUES: dict[str, Cue] = {
    **{
        " ".join(phrase.split()): cue
        for cue, all_ in _PHRASES.items()
        for phrase in all_.split(",")
    },
    **dict.fromkeys(_REMOVALS.split(), "remove"),
    **dict.fromkeys(["replace", "replaces", "replacing", "swap", "swapping"], "replace"),
    **_each("we, i, have, has, had", _PAST_REMOVALS, "remove"),
    **_each("is", f"{_PARTICIPLES} {_FAULTS}", "reject"),
    **_each("is not, is never, not is, never is", _ADOPTED, "reject"),
    **_each("would", _HARMS, "reject"),
}
LONGEST_CUE = 4

BE = _set("is are was were be been being gets got seems remains")
ADVERBS = _set("""
already explicitly clearly really still simply also definitely ever actually probably deliberately
intentionally
""")
POINTERS = _set("it that this which them they those")
STAND_INS = POINTERS | _set("i we will would should shall am is do to so going think want")
"""All that a bare refusal holds beside its negation: "I am not going to do that"."""
HEDGES = _set("tempting tempted considered thought tried suggested proposed")
"""Like "we could", they raise an idea that a "but" then puts down."""

OPENERS = _set("""
add use keep make put run read write let leave give go have move set switch store call return send
rely install adopt introduce build create try take turn bring do just we i you it publish report
check treat ship pass emit fetch load import enable allow require always document print log show
test list name compare rename rewrite update change pin start
""")
"""Words that begin a new clause after "and" or a comma, where a noun would continue a list."""

TOPICS = {
    "documents": """document documentation doc docs docstring explain describe mention comment
        readme changelog note diagram prose""",
    "displays": "print log show display plot warn report output emit",
    "tests": "test assert assertion verify check benchmark measure profile investigate",
    "tidies": "typo spelling link align indent colour color highlight",
}
"""Ways of handling a thing that do not adopt it."""

REFUSING_LEADS = _set("rejected considered discarded dismissed ruled-out")
LEAD_NOUNS = _set("alternative option approach idea thing follow goal plan go want")

CJK_BEFORE = (
    "而不是|而非|不要|不再|不用|不应该|不应|不能|不得|不会|不必|无需|无须|避免|禁止|移除|删除|刪除"
    "|去掉|放弃|停止|取代|代替|跳过|请勿|不(?=使用|采用|引入|添加|需要|做|加|验证|校验|检查)"
)
"""Negations that stand before their object, as in Chinese."""
CJK_AFTER = (
    "の代わりに|ではなく|ない|ません|ずに|やめ|避け|削除|廃止|却下|禁止(?=[すさしで])"
    "|被否决|被排除|被拒绝|不可行|行不通"
    "|않|말고|말자|말 것|마세요|맙시다|금지|제거|삭제|대신|없이|피하"
)
"""Those that stand after it, as in Japanese and Korean."""


# A compound is one token, so the "no" of `--no-verify` negates nothing.
_TOKEN = re.compile(r"\w++(?:[-./']\w++)*+|[,;:()]")
_CONTRACTED = {"cannot": "can not", "can't": "can not", "won't": "will not", "let's": "let us"}
_CONTRACTED |= {"dont": "do not", "it's": "it is", "that's": "that is", "i'm": "i am"}
_CONTRACTED |= {"we're": "we are", "i've": "i have", "we've": "we have"}
_PUNCTUATION = {"\u2019": "'", "\u2014": ";", " - ": ";", " -- ": ";"}
_PUNCTUATION |= {"\uff0c": ";", "\u3001": ";", "\uff1b": ";", "\uff1a": ":"}
_CUE_OPENINGS = frozenset(phrase.partition(" ")[0] for phrase in CUES)

CUE_TERMS = frozenset(map(stem, {*" ".join(CUES).split(), *BE, *ADVERBS}))
"""Those that a reading may leave out."""


def tokens(sentence: str) -> Iterator[str]:
    for mark, plain in _PUNCTUATION.items():
        sentence = sentence.replace(mark, plain)
    if not sentence.isascii() and max(sentence) >= "\u3040":
        sentence = re.sub(CJK_AFTER, " is rejected ; ", sentence)
        sentence = re.sub(CJK_BEFORE, " not ", sentence)
    for token in _TOKEN.findall(sentence):
        key = token.lower()
        if key in _CONTRACTED:
            yield from _CONTRACTED[key].split()
        elif key.endswith("n't"):
            yield from (key[:-3], "not")
        elif key not in ADVERBS:
            yield token.partition("'")[0]


def keys_of(written: Iterable[str]) -> list[str]:
    """Tokens as the cues spell them: in lower case, and with "is" for any form of "be"."""
    return ["is" if (key := token.lower()) in BE else key for token in written]


def steps(keys: list[str]) -> Iterator[tuple[Cue | None, int, int]]:
    """Each cue or other token with its start and end. The longest cue wins."""
    start = 0
    while start < len(keys):
        reach = LONGEST_CUE if keys[start] in _CUE_OPENINGS else 0
        cue, end = None, start + 1
        for stop in range(start + 1, min(start + reach, len(keys)) + 1):
            if found := CUES.get(" ".join(keys[start:stop])):
                cue, end = found, stop
        yield cue, start, end
        start = end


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
        if key not in STAND_INS and key != ",":
            return False
    return True


def rejects_the_last(keys: list[str]) -> bool:
    """Whether it opens like "That was ruled out", or is a bare "I won't do that"."""
    for cue, start, end in steps(keys[:_LONGEST_REFUSAL]):
        if cue == "reject":
            return keys[0] in (*POINTERS, "but") and not insists(keys)
        if cue == "deny":
            return is_bare(keys, end)
        if keys[start] not in (*STAND_INS, "but", "idea", "approach", "option"):
            break
    return False


def find_second_thought(keys: list[str]) -> int | None:
    """Where an idea that was only entertained ends: the "but" of "we could do X, but"."""
    turns = ("but", ",") if keys and keys[0] in ("while", "although", "though") else ("but",)
    is_hedged = False
    for at, key in enumerate(keys):
        if is_hedged and key in turns:
            return at
        is_hedged |= key in HEDGES or (key == "could" and keys[at - 1] in ("we", "i", "you"))
    return None


_ARTICLES = ("the", "a", "an", "this", "our")
_JOINS = ("and", "or", "nor")
_TOPIC_OF = {stem(word): topic for topic, all_ in TOPICS.items() for word in all_.split()}
_TOPIC_REACH = 4  # As far as "add a unit test".
_LONGEST_ITEM = 3


class Said(Struct):
    word: Word
    token: str
    """The compound that the word is part of, or the word itself."""
    refused: bool
    topic: str | None = None
    """Set if the clause only documents, displays or tests the word, or gives it as a reason."""


def read(sentence: str, following: str = "") -> list[Said]:
    """The telling words, in order. The `following` sentence may overrule or reject this one."""
    after = keys_of(tokens(following))
    said = _Reader(sentence).read(insists(after))
    if rejects_the_last(after):
        _set_aside(said)
    return said


def refuses_what_follows(lead: str) -> bool:
    """Whether a heading or a list's opening line is like "Non-goals" or "We will not:"."""
    reader = _Reader(lead)
    rest = [s.word for s in reader.read(False) if s.token not in REFUSING_LEADS]
    is_against = any(cue in ("deny", "remove", "reject") for cue, _, _ in reader.steps)
    is_against |= not REFUSING_LEADS.isdisjoint(reader.keys)
    is_against &= not reader.is_condition  # "If not:"
    return is_against and {word.term for word in rest} <= set(map(stem, LEAD_NOUNS))


def topics(terms: list[str]) -> set[str]:
    return {_TOPIC_OF[term] for term in terms if term in _TOPIC_OF}


def _set_aside(said: list[Said]) -> None:
    for one in said:
        one.topic = one.topic or "explains"


class _Reader:
    def __init__(self, sentence: str) -> None:
        self.tokens = list(tokens(sentence))
        self.keys = keys_of(self.tokens)
        self.steps = list(steps(self.keys))
        self.said: list[Said] = []
        self.clause_start = self.previous_start = 0
        self.topic: str | None = None
        self.is_condition = False
        self.opening, self.subject_start = self._key(0), 0
        self._restart(0)

    def read(self, insisted: bool) -> list[Said]:
        insisted = insisted or insists(self.keys)
        second_thought = None if insisted else find_second_thought(self.keys)
        for cue, start, end in self.steps:
            if start == second_thought:
                _set_aside(self.said)
            if cue is None:
                self._take(start)
            elif cue in ("restart", "excuse"):
                if self.keys[start] != ":" or self._has_begun() or self.is_condition:
                    self._restart(end)
                self.topic = "explains" if cue == "excuse" else self.topic
                self.opening, self.subject_start = self._key(end), len(self.said)
            elif cue == "reject" and self._key(start - 1) == "that" and self._has_begun():
                continue  # "Find copies that are unsafe" passes no verdict on finding.
            elif cue == "reject" or (cue == "deny" and self._points_back(end)):
                if not insisted:
                    self._turn_back()
            elif cue == "remove" and self._key(end) in POINTERS and self._points_back(end):
                for said in [] if self.denied else self.said[self.previous_start :]:
                    said.refused = True
            elif cue in ("deny", "remove", "replace"):
                self._turn(cue, start, end)
        return self.said

    def _key(self, at: int) -> str:
        return self.keys[at] if 0 <= at < len(self.keys) else ""

    def _restart(self, at: int) -> None:
        self.denied = self.removed = self.is_judged = self.prefers = self.in_aside = False
        self.successors: tuple[str, ...] = ()
        self.topic = None
        self.first_token = at
        self.is_condition = self._key(at) in ("if", "when", "whenever", "unless")
        if self._has_begun():
            self.previous_start, self.clause_start = self.clause_start, len(self.said)

    def _turn(self, cue: Cue, start: int, end: int) -> None:
        is_another = self._key(start - 1) in _JOINS
        if cue == "deny" or (cue == "remove" and self._key(end).endswith("ing")):
            self.denied = (is_another and cue == "deny") or not self.denied
        else:
            self.removed = is_another or not self.removed
            self.successors = ("with", "by", "for", "to") if cue == "replace" else ()

    def _points_back(self, at: int) -> bool:
        """Whether a denial has no object of its own: "but decided against it", "we will not"."""
        return not (self._has_begun() or self.is_condition) and is_bare(self.keys, at)

    def _has_begun(self) -> bool:
        return self.clause_start < len(self.said)

    def _turn_back(self) -> None:
        """A verdict falls on its subject, or on the clause before if that is only "it"."""
        if self.opening.endswith("ing"):  # All of "doing X when Y, or Z" is the subject.
            _set_aside(self.said[self.subject_start :])
        if self.is_condition:
            return
        if not self.is_judged:
            subject = self.said[self.clause_start :] or self.said[self.previous_start :]
            for said in [] if self.denied else subject:  # "X must not be removed" is for X.
                said.refused = not said.refused
            self.previous_start = self.clause_start = len(self.said)
        self.is_judged, self.topic = True, "explains"

    def _take(self, at: int) -> None:
        key, following = self.keys[at], self._key(at + 1)
        if key in ",()":
            self._pause(at)
        elif key == "and" and (following in OPENERS or self._is_next_deed(at + 1)):
            self._restart(at + 1)
        elif key in self.successors or (key == "by" and following.endswith("ing")):
            self.removed, self.successors = False, ()
            self.topic = None if self.topic == "tests" else self.topic  # "Verify it by doing X".
        elif key == "from" and following.endswith("ing") and self._key(self.first_token) == "keep":
            self.denied = True
        elif key in ("when", "if") and following == "we" and self._key(at + 2) == "can":
            self._restart(at + 1)  # "No need for Y when we can do X".
        elif self.topic in TOPICS and self._names_the_means(at):
            self.topic = None
        elif key == "over" and self.prefers:
            self.denied = True
        else:
            self._say(at)

    def _is_next_deed(self, at: int) -> bool:
        """Whether a past tense follows, as in "I dropped Y and added a cache"."""
        return self._key(at).endswith("ed") and self._key(at + 1) in _ARTICLES

    def _pause(self, at: int) -> None:
        follows_not = self.denied and self._key(at - 1) in ("not", "never")
        if self.in_aside or (follows_not and not self.is_condition):
            self.in_aside = not self.in_aside  # "Do not, for now, add X", but not "If not, add X".
        elif not self._continues_list(at):
            self._restart(at + 1)

    def _say(self, at: int) -> None:
        key = self.keys[at]
        self.prefers |= key in ("prefer", "choose", "chose", "pick", "favour", "favor")
        self.is_condition |= key in ("if", "when", "whenever", "unless", "where")
        for word in words(self.tokens[at]):
            if word.term not in FILLER:
                self.said.append(Said(word, key, self.denied != self.removed, self.topic))
        if self.topic or not (topic := _TOPIC_OF.get(stem(key))):
            return
        if topic == "displays" and self._key(self.first_token) in ("make", "have"):
            for said in self.said[self.clause_start :]:  # "Make X print Y" adopts neither.
                said.topic = topic
            self.topic, self.first_token = topic, at
        elif self._names_the_action(at):
            self.topic = topic

    def _names_the_means(self, at: int) -> bool:
        """Whether a tool follows: to "test it with X" is to adopt X."""
        is_named = self._key(at + 1) not in _ARTICLES
        return self.keys[at] in ("using", "via") or (self.keys[at] == "with" and is_named)

    def _names_the_action(self, at: int) -> bool:
        """The clause's first telling word does, and so does the noun of "add a test for"."""
        if len(self.said) - self.clause_start == 1:
            return self._key(at - 1) not in _ARTICLES
        is_early = at - self.first_token <= _TOPIC_REACH
        verb = self._key(self.first_token)
        is_head = stem(self._key(at + 1)) in FILLER
        return is_early and is_head and verb in ("add", "write", "fix", "update")

    def _continues_list(self, at: int) -> bool:
        """Whether a negation reaches past this comma, as in "no X, Y or Z"."""
        ahead = self.keys[at + 1 : at + 2 + _LONGEST_ITEM]
        if not ahead or ahead[0] in OPENERS or ahead[0] in CUES:
            return False
        if self.keys[at] != ",":
            return True
        is_open = self.denied or self.removed
        return is_open and ahead[0] != "and" and any(key in (*_JOINS, ",") for key in ahead)
