"""The phrases that turn a sentence for or against its words, and the tokenizer that finds them.

These lists are frozen: they do not carry over to unseen text, so adding to them buys nothing.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from lorepipe.english.terms import stem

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
REFUSAL_WORDS = POINTERS | _set("i we will would should shall am is do to so going think want")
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
"""Negations that come before their object, as in Chinese."""
CJK_AFTER = (
    "の代わりに|ではなく|ない|ません|ずに|やめ|避け|削除|廃止|却下|禁止(?=[すさしで])"
    "|被否决|被排除|被拒绝|不可行|行不通"
    "|않|말고|말자|말 것|마세요|맙시다|금지|제거|삭제|대신|없이|피하"
)
"""Negations that come after it, as in Japanese and Korean."""


# A compound is one token, so the "no" of `--no-verify` negates nothing.
_TOKEN = re.compile(r"\w++(?:[-./']\w++)*+|[,;:()]")
_CONTRACTED = {"cannot": "can not", "can't": "can not", "won't": "will not", "let's": "let us"}
_CONTRACTED |= {"dont": "do not", "it's": "it is", "that's": "that is", "i'm": "i am"}
_CONTRACTED |= {"we're": "we are", "i've": "i have", "we've": "we have"}
_PUNCTUATION = {"\u2019": "'", "\u2014": ";", " - ": ";", " -- ": ";"}
_PUNCTUATION |= {"\uff0c": ";", "\u3001": ";", "\uff1b": ";", "\uff1a": ":"}
_CUE_OPENINGS = frozenset(phrase.partition(" ")[0] for phrase in CUES)

CUE_TERMS = frozenset(map(stem, {*" ".join(CUES).split(), *BE, *ADVERBS}))
"""The terms that a parsed sentence may leave out."""


def tokenize(sentence: str) -> Iterator[str]:
    """Split a sentence into tokens, with contractions and CJK negations spelled out."""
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


def normalize(written: Iterable[str]) -> list[str]:
    """Spell tokens as the cues do: in lower case, and with "is" for any form of "be"."""
    return ["is" if (key := token.lower()) in BE else key for token in written]


def find_cues(keys: list[str]) -> Iterator[tuple[Cue | None, int, int]]:
    """Yield each cue, or None for another token, with its start and end. The longest cue wins."""
    start = 0
    while start < len(keys):
        reach = LONGEST_CUE if keys[start] in _CUE_OPENINGS else 0
        cue, end = None, start + 1
        for stop in range(start + 1, min(start + reach, len(keys)) + 1):
            if found := CUES.get(" ".join(keys[start:stop])):
                cue, end = found, stop
        yield cue, start, end
        start = end
