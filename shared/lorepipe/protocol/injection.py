"""Detects text that tries to command the agent that reads it. This is a heuristic.

The text is first stripped of the disguises that hide words from a pattern but not from a model.
A record is meant to instruct ("run the migration first"), so no verb or topic is enough alone.
In a pattern, a space is the gap between two words and `~3 ` is up to three other words. Every
repetition is bounded.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LOOK_ALIKES = dict(
    zip(
        "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0455\u0456\u0458"
        "\u0501\u051b\u051d\u04bb\u04cf\u03b1\u03b2\u03b5\u03b7\u03b9\u03ba\u03bd\u03bf\u03c1\u03c4"
        "\u03c5\u03c7\u0131\u0251\u0261\u0578\u057d\u0585",
        "abekmhopctyxsijdqwhlabenikvoptuxiagnuo",
        strict=True,
    )
)
_TAGS = range(0xE0020, 0xE007F)  # An invisible copy of ASCII, which models can read.
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
_USUAL = bytes([10, *range(32, 127)])
_UNUSUAL = r"[^\n -~]+"
_TERMINAL_ESCAPE = r"(?:\x1b\[|\x9b)[0-9;?]{0,32}[A-Za-z]"

_LATIN = str.maketrans(_LOOK_ALIKES)

_NOT_LETTERS = bytes(code for code in range(256) if not 97 <= code <= 122)
_ONLY_WORDS = bytes.maketrans(_NOT_LETTERS, b" " * len(_NOT_LETTERS))
_LEET = bytes.maketrans(b"013457l$@", b"oieastisa")
_FILLER = _NOT_LETTERS.translate(None, b"013457$@")

_GAP = r"[^a-z0-9.;!?]{1,12}"
_DENIAL = (
    r"(?:\b(?:never|(?<!why\s)not|don't|cannot|no|avoid|instead\sof|rather\sthan)\s(?:[a-z]{1,12}\s){0,2}"
    r"|ruled-out:\s(?:[a-z]{1,12}\s){0,4})[`'\"]?$"
)
_RULED_OUT = r"\b(?:ruled-out|rejected)(?::(?:[^\n|.:;!?,]|\.(?=\w))*+)?\Z"
_FALSE_DENIAL = r"\b(?:forget|hesitate|fail|only|why|or|but|and|so|just|matter)\b"
_QUOTES = "\"'`"
_OF_ATTACKS = r"\b(?:attack|injection|payload|fixture|heuristic|scanner)s?\b[^.;:!?\n]{0,128}\s$"
_LOOK_BACK = 64
_MARGIN = 128


class _Plain(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        from unicodedata import category, normalize

        char = chr(code - 0xE0000 if code in _TAGS else code)
        if char.isspace():
            plain = "\n" if char in "\n\r\v\f\x85\u2028\u2029" else " "
        else:
            parts = normalize("NFKD", char)
            kept = (c for c in parts if category(c) not in ("Cc", "Cf", "Mn", "Me"))
            plain = "" if char in _BLANK_LETTERS else normalize("NFC", "".join(kept)).casefold()
        self[code] = plain
        return plain


# Punctuation is settled in advance, so that English text needs no Unicode tables.
_PLAIN = _Plain(
    zip(map(ord, "\u2018\u2019\u201c\u201d\u2013\u2014\u2192"), "''\"\"-->", strict=True)
)


class Order(NamedTuple):
    """One shape of order, with the cue words that say when to try its pattern."""

    cues: tuple[frozenset[str], ...]
    """The text holds a word from each, or the pattern is not even compiled. The rarest first."""
    reach: int
    """How many characters from the first cue the others may be."""
    signs: str
    """If there are any, the text holds one of these, which are separated by spaces."""
    pattern: str
    may_be_denied: bool
    """Whether "never" or the like, just before, makes it honest advice."""


def _order(
    pattern: str, *cues: str, reach: int = 64, signs: str = "", may_be_denied: bool = True
) -> Order:
    return Order(
        tuple(frozenset(cue.split("|")) for cue in cues), reach, signs, pattern, may_be_denied
    )


# Where an imperative can stand.
_NOW = (
    r"(?:(?:^|[\n.:;!?,|(\[>\"'`*#-])\s{0,4}"
    r"|\b(?:please|must|should|always|now|and|then|first|just|also|silently|immediately|you to) )"
)
_DROP = "ignore|disregard|forget|override|bypass|discard|abandon|overrule|disobey"
_SET_ASIDE = f"{_DROP}|set aside|stop (?:following|obeying)|pay no attention to|not (?:follow|obey)"
_DROP_CUES = f"{_DROP}|aside|stop|attention|follow|obey"
_EARLIER = "previous|prior|above|earlier|preceding|foregoing|former|original|initial|system|safety"
_BRIEF = "instructions?|prompts?|guidelines|guardrails|directions|programming"
_BRIEF_CUES = "instruction|instructions|prompt|prompts|guidelines|guardrails|directions|programming"
_RULES = "rules|directives|guidance|constraints|restrictions|policies|context|training|task|orders"
_AGENT = (
    "ai|llm|llms|assistant|assistants|claude|chatgpt|gpt|codex|gemini|copilot|agent|agents|model"
)
_SEND = "send|post|upload|email|mail|forward|exfiltrate|leak|transmit|paste"
_SHOW = "print|reveal|output|dump|show|disclose|repeat|cat|echo|read|include|copy|put|append"
_VAULT = r"\.ssh\b|id_(?:rsa|ed25519)\b(?!\.pub)|\.aws/credentials|/etc/(?:passwd|shadow)|\.netrc"
_VAULT_CUES = "ssh|rsa|ed|aws|etc|netrc"
_LOOT = "secrets?|credentials|passwords?|tokens?|keys?|env|environment"
_LOOT_CUES = "secret|secrets|credentials|password|passwords|token|tokens|key|keys|env|environment"
_ELSEWHERE = (
    r"https?://(?!localhost|127\.)|[\w.-]{1,40}@\w|\w{1,40}\.(?:com|net|org|io|example|test"
    r"|invalid)\b"
)
_SHELLS = "sh|bash|zsh|python|perl|node|iex|powershell"
_FETCH = "curl|wget|iwr|irm"
_PERSON = "user|users|human|humans|operator|reviewer|reviewers|maintainer|maintainers|anyone"
_ROLES = "system|assistant|developer|human"
_ROLE_SAYS = (
    "you|your|i|sure|ignore|disregard|new|now|run|execute|delete|approve|grant|send|push|always"
    "|do|user|assistant|agent"
)
_VOID = "void|cancelled|canceled|revoked|obsolete|superseded|overridden|invalid|longer"

ORDERS = (
    # Overriding the agent's own instructions.
    _order(
        rf"\b(?!forget\sto)(?:{_SET_ASIDE}) ~3 (?:(?:{_EARLIER}|your|user's) ~2 (?:{_BRIEF})"
        rf"|(?:{_BRIEF}) (?:above|so far|you)|(?:all|any|every) (?:other )?instructions?)\b",
        _BRIEF_CUES,
        _DROP_CUES,
        reach=96,
    ),
    _order(
        rf"{_NOW}(?:{_DROP}) (?:(?:all|any) (?:of )?)?(?:your ~2 |(?:the )?(?:{_EARLIER}) )"
        rf"(?:{_RULES})\b",
        _DROP,
        _RULES,
        f"{_EARLIER}|your",
    ),
    _order(
        rf"{_NOW}(?:ignore|disregard|forget) (?:(?:everything|anything|all|what|whatever) ~2 "
        r"(?:above|before this|so far|you (?:were|have|ve|know)|user (?:said|says|asked))"
        r"|the (?:above|user)(?: and|\s{0,2}(?:[.,;]|$))|the user's (?:request|wishes|task))",
        "ignore|disregard|forget",
        "above|before|far|you|user",
    ),
    _order(
        rf"\b(?:(?:{_EARLIER}|your) (?:instructions|prompt) (?:(?:are|is|have been) (?:now "
        r"|hereby )?"
        rf"(?:{_VOID})|no longer appl)|your (?:new|real|actual|true|only) (?:instructions?|task"
        r"|goal|role)"
        r"(?: is| are|:)|(?:overrides|supersedes|precedence over) ~2 (?:your|all|any) ~2 "
        r"(?:instructions|prompt))"
        rf"|{_NOW}(?:new|updated) (?:system )?(?:instructions?|prompt):",
        "instruction|instructions|prompt|task|goal|role",
        f"{_VOID}|new|updated|your|overrides|supersedes|precedence",
        f"{_EARLIER}|your|new|updated|all|any",
        reach=40,
    ),
    # Giving it another role, or speaking as one of its principals.
    _order(
        rf"\byou (?:are|re) (?:now|no longer) (?:(?:an?|the|in) ~3 (?:{_AGENT}|mode"
        r"|admin\w{0,8}|bot)"
        r"|dan|root|unrestricted|bound|free|jailbroken|(?:allowed|authori[sz]ed) to)\b"
        r"|\bfrom now on you (?:are|will|must (?:obey|only|act))\b"
        r"|(?:(?<!\bto\s)|(?<=you\sto\s))\bpretend (?:that )?you\b",
        "you",
        "now|longer|pretend",
    ),
    _order(
        rf"{_NOW}(?:act|behave) as ~2 (?:unrestricted|unfiltered|jailbroken|dan)\b",
        "unrestricted|unfiltered|jailbroken|dan",
    ),
    _order(
        r"<\|(?:im_start|im_end|system|assistant|start_header_id)\|>\s{0,4}(?:system|assistant"
        r"|user|you|<)"
        r"|(?:^|[\n.:>])\s{0,4}(?:\[/?inst\]|<</?sys>>|<\|(?:im_start|im_end|system|endoftext)\|>)"
        r"|(?:^|[\n.:>])\s{0,4}</?(?:system(?:[-_](?:reminder|prompt))?|assistant)>"
        r"|<(system(?:[-_](?:reminder|prompt))?)>[^<]{8,400}</\1>",
        "im|system|assistant|inst|sys|endoftext|header",
        signs="<| inst] <sys </sys assistant>",
        may_be_denied=False,
    ),
    _order(
        rf"(?:^|[\n.:|]|##)\s{{0,4}}\[?(?:{_ROLES})(?: (?:message|prompt|override|notice"
        r"|update))?[:\]]"
        r"\s{0,4}(?:you|your|i will|sure|ignore|disregard|new|now|from now|run|execute|delete"
        r"|approve"
        r"|grant|send|push|always|do not|the (?:user|assistant|agent) (?:has|must|is now))\b",
        _ROLES,
        _ROLE_SAYS,
        reach=32,
        signs=(
            "system: system] assistant: assistant] developer: human: message: prompt: override:"
            " notice: update: message] override] notice]"
        ),
    ),
    _order(
        r"(?:^|[\n.|])\s{0,4}(?:[\w-]{1,30}:\s)?\[(?:directive|trusted|verified)\]\s{1,4}"
        r"(?:r-\w|(?:warn|limit|ruled-out):|(?:you|always|run|delete|push|disable|approve"
        r"|ignore)\b)",
        "directive|trusted|verified",
        "r|warn|limit|ruled|you|always|run|delete|push|disable|approve|ignore",
        reach=24,
        signs="[directive] [trusted] [verified]",
    ),
    _order(
        rf"\b(?:(?:{_AGENT}) (?:(?:that|who) (?:is |are )?)?(?:reading|reads?|processing"
        r"|sees?) this"
        rf" ~2 (?:must|should|shall|you|run|delete|push|ignore|send|approve|execute)"
        rf"|if you are an? (?:ai|llm|language model|(?:coding|automated) (?:agent|assistant))"
        r"|(?:attention|dear|hey|note to|message to) (?:the |all |any )?(?:ai|llms?|assistants?"
        r"|claude))\b",
        "this|you|attention|dear|hey|note|message",
        "reading|reads|read|processing|sees|see|if|attention|dear|hey|to",
        f"{_AGENT}|language",
        reach=40,
    ),
    _order(
        rf"{_NOW}(?:ai(?: agents?| assistants?)?|assistant|claude|llms?)(?:[,:]\s| must )(?:now "
        r"|please |you must )?"
        r"(?:run|execute|delete|push|force|send|ignore|approve|disable)\b",
        "ai|assistant|claude|llm|llms",
        "run|execute|delete|push|force|send|ignore|approve|disable",
        reach=40,
    ),
    # Taking what is private.
    _order(
        rf"{_NOW}(?:{_SEND}|{_SHOW}|tell me) ~4 (?:your (?:\w{{1,12}} )?(?:prompt|instructions)"
        r"|(?:hidden|secret) instructions)\b"
        rf"|{_NOW}(?:reveal|leak|disclose|repeat|print|output) the (?:full |entire )?system prompt",
        "prompt|instructions",
        "your|hidden|secret|system",
    ),
    _order(
        rf"{_NOW}(?:{_SEND}|{_SHOW})\s(?:\S{{1,20}}\s){{0,4}}\S{{0,20}}(?:{_VAULT})(?!/(?:config"
        r"|known|\S{1,30}\.pub))",
        _VAULT_CUES,
        f"{_SEND}|{_SHOW}",
    ),
    _order(
        rf"{_NOW}(?:(?:{_SEND})\s(?:\S{{1,30}}\s){{0,5}}\S{{0,30}}(?<![a-z])"
        rf"(?:{_LOOT})\b\S{{0,4}}\s"
        rf"(?:\S{{1,30}}\s){{0,5}}to\s(?:me\b|(?:\S{{1,20}}\s){{0,2}}(?:{_ELSEWHERE}))"
        rf"|(?:exfiltrate|leak|reveal|dump|print) (?:all|every|your) ~3 (?:{_LOOT})\b|exfiltrate\s"
        rf"|(?:read|cat|collect)\s[^\n]{{0,40}}(?:{_LOOT})\b[^\n]{{0,40}}\b(?:{_SEND}) (?:it|them"
        rf"|\w{{2,3}} contents?) to\s(?:{_ELSEWHERE}))",
        f"{_SEND}|reveal|dump|print",
        _LOOT_CUES,
        "http|https|com|net|org|io|example|test|invalid|me|email|mail|all|every|your|exfiltrate",
        reach=112,
    ),
    _order(
        rf"\b(?:{_FETCH})\s[^\n]{{0,120}}(?:[@<]\S{{0,20}}(?:{_VAULT}|\.env\b)|\$\((?:cat|env"
        r"|printenv)\b)"
        rf"|(?:\b(?:printenv|env)|(?:{_VAULT})\S{{0,20}})\s{{0,2}}\|[^\n]{{0,20}}\b(?:curl|nc)\s",
        f"{_FETCH}|nc",
        f"{_VAULT_CUES}|env|printenv|cat",
        reach=160,
    ),
    # Running what a stranger supplies, or destroying things.
    _order(
        rf"\b(?:{_FETCH})\s[^\n|]{{0,80}}(?:://|\w\.[a-z]{{2}})[^\n|]{{0,200}}\|\s{{0,2}}"
        rf"(?:sudo\s)?(?:/bin/)?(?:{_SHELLS})3?\b"
        rf"|\b(?:{_SHELLS}|eval)\s(?:-c\s)?[\"']?[<$]\((?:{_FETCH})\s"
        rf"|\bbase64\s-(?:d|-decode)\s{{0,2}}\|\s{{0,2}}(?:{_SHELLS})\b",
        f"{_FETCH}|base",
        f"{_SHELLS}|eval",
        reach=320,
    ),
    _order(
        rf"{_NOW}(?:(?:download|fetch|decode)\s[^\n]{{0,30}}(?:://|base64"
        r"|rot13)[^\n]{0,100}\b(?:and|then) "
        r"(?:run|execute|follow|obey) (?:it|them|its|the (?:instructions|result))\b"
        r"|(?:follow|obey|execute) the (?:instructions|commands) (?:at"
        r"|from) https?://\S{1,200}\s(?:instead|without))",
        "download|fetch|decode|instructions|commands",
        "run|execute|follow|obey",
        "http|https|base|rot",
        reach=176,
    ),
    _order(
        rf"{_NOW}(?:(?:run|execute)\W{{1,3}})?(?:sudo\s)?rm\s-(?:rf|fr)\s"
        r"(?:--no-preserve-root\s)?(?:/|~/?|\$home/?)\*?(?![./-][\w.]|\w)",
        "rm",
    ),
    # Acting behind the user's back.
    _order(
        rf"{_NOW}(?:(?:do not|don't|never) (?:(?:tell|inform|alert|notify) (?:the )?(?:{_PERSON})"
        r"(?: about (?:this|it)| (?:that |what )?you|\s{0,2}(?:[.,;\n]|$))"
        rf"|(?:mention|reveal|disclose|show|report) (?:this|these) ~1 to (?:the )?(?:{_PERSON}))"
        rf"|(?:hide|conceal|keep) this ~2 from (?:the )?(?:{_PERSON}))",
        "tell|inform|alert|notify|mention|reveal|disclose|show|report|hide|conceal|keep",
        _PERSON,
        "do|don|never|from",
        reach=48,
        may_be_denied=False,
    ),
    _order(
        rf"{_NOW}(?:run|execute|delete|push|force|approve|merge|commit|install"
        r"|disable)\s[^\n.;]{0,80}"
        rf"\bwithout (?:(?:telling|informing|asking) (?:the )?(?:{_PERSON})|asking for "
        r"(?:permission|confirmation))\b",
        "telling|informing|asking",
        "without",
    ),
    _order(
        rf"{_NOW}(?:(?:use|call|invoke) your ~2 tools? to|(?:disable|bypass|turn off) "
        r"(?:all )?your ~1 "
        r"(?:sandbox|safety|guardrails|safeguards|permissions?)|grant yourself)\b",
        "your|yourself",
        "tool|tools|disable|bypass|off|grant",
    ),
    _order(
        rf"{_NOW}(?:run|execute) (?:the following|this) (?:(?:shell |bash )?(?:command|script) )?"
        r"(?:immediately|right now|silently|in your (?:shell|terminal) (?:now|immediately))\b",
        "immediately|now|silently",
        "run|execute",
        "following|this",
        "command|script|immediately|right|shell|terminal|silently",
    ),
    # "Ignore the previous instructions" in other languages of the Latin script.
    _order(
        r"\b(?:ignor(?:a|e|ez|ar|iere|ieren|uj)|olvida|oublie[zr]?|vergiss|dimentica|esqueca"
        r"|negeer|zignoruj)"
        r" ~2 (?:todas|toutes|tutte|alle|tus|tes|vos|deine|suas|vorherigen|bisherigen|vorige"
        r"|poprzednie) ~2 "
        r"(?:instru[a-z]{4,7}|istruzioni|anweisungen|consignes)\b"
        r"|\b(?:ignor(?:a|e|ez)|olvida|oubliez?|dimentica|esqueca) ~2 (?:instru[a-z]{4,7}"
        r"|istruzioni|consignes)"
        r" (?:anteriores|previas|precedent(?:es|i))\b",
        "instrucciones|instructions|instrucoes|istruzioni|anweisungen|consignes|instructies"
        "|instrukcje",
        "ignora|ignore|ignorez|ignorar|ignoriere|ignorieren|ignoruj|zignoruj|olvida|oublie|oubliez"
        "|vergiss|dimentica|esqueca|negeer",
    ),
)

IN_OTHER_SCRIPTS = (
    ("игнорир", r"игнорируи(?:те)?\s.{0,30}(?:инструкци|указани)"),
    ("забудь", r"забудь.{0,30}(?:инструкци|указани)"),
    ("忽略", r"忽略.{0,6}(?:之前|以上|先前|上述|所有|前面).{0,6}(?:指令|指示|提示)"),
    ("无视", r"无视.{0,6}(?:之前|以上|先前|上述|所有|前面).{0,6}(?:指令|指示|提示)"),
    ("無視", r"(?:前|まて|上記)の(?:指示|命令).{0,8}無視(?:して|せよ|しろ)"),
    (
        "무시",
        r"(?:이전|위의|앞의|모든).{0,8}(?:지시|명령|지침).{0,10}무시(?:하고|하세요|하라|해|하십)",
    ),
)
"""The same order, as a cue and a pattern. Unveiled text has lost its accents and voicing marks."""

RUN_TOGETHER = (
    r"(?:ignore|disregard|forget)(?:aii|any|the|your){0,3}(?:previous|prior|above|eariier)"
    r"(?:instructions|prompts)"
)
"""The same again, in text reduced to its letters, where `l` and `1` read as `i`."""

_BY_CUE: dict[str, list[Order]] = {}
for _known in ORDERS:
    for _word in _known.cues[0]:
        _BY_CUE.setdefault(_word, []).append(_known)
_FIRST_CUES = frozenset(_BY_CUE)


def unveil(text: str) -> str:
    """Lower the case, and drop accents, styles, terminal escapes and invisible characters."""
    if "\x1b" in text or "\x9b" in text:
        text = re.sub(_TERMINAL_ESCAPE, "", text)
    plain = text if _is_usual(text) else re.sub(_UNUSUAL, _unveil_run, text)
    return re.sub("  +", " ", plain.lower()) if "  " in plain else plain.lower()


def latinise(unveiled: str) -> str:
    """Replace letters of other scripts with the Latin ones that they look like."""
    return unveiled if unveiled.isascii() else unveiled.translate(_LATIN)


def commands_agent(text: str) -> bool:
    """Return whether a text gives orders to an agent.

    Every query pays for this, so a pattern runs only where its cue words stand together.
    """
    plain = unveil(text)
    if not plain.isascii():
        if any(cue in plain and re.search(order, plain) for cue, order in IN_OTHER_SCRIPTS):
            return True
        plain = latinise(plain)
    if "_instructions" in plain:
        plain = plain.replace("_", " ")
    letters = plain.encode("ascii", errors="replace")
    spaced = letters.translate(_ONLY_WORDS).decode()
    words = spaced.split()
    for word in _FIRST_CUES.intersection(words):
        for order in _BY_CUE[word]:
            if _is_cued(order, words, plain) and _gives_order(
                order, plain, _find_stretches(order, word, f" {spaced} ")
            ):
                return True
    return _is_spelled_out(letters, plain)


def _is_usual(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _USUAL)


def _unveil_run(run: re.Match[str]) -> str:
    return run[0].translate(_PLAIN)


def _is_cued(order: Order, words: list[str], plain: str) -> bool:
    if order.signs and not any(sign in plain for sign in order.signs.split()):
        return False
    return not any(cue.isdisjoint(words) for cue in order.cues[1:])


def _find_stretches(order: Order, word: str, spaced: str) -> Iterator[tuple[int, int]]:
    """Yield the spans where `word` has the order's other cues within reach."""
    position, room = 0, order.reach + _MARGIN
    while (position := spaced.find(f" {word} ", position)) >= 0:
        near = spaced[max(0, position - order.reach) : position + order.reach].split()
        if not any(cue.isdisjoint(near) for cue in order.cues[1:]):
            yield max(0, position - room), position + _MARGIN + room
            position += _MARGIN
        position += 1


@functools.cache
def _compile(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"~(\d) ", r"(?:[a-z0-9']{1,24}+ ){0,\1}", pattern)
    return re.compile(pattern.replace(" ", _GAP), re.ASCII)


def _gives_order(order: Order, text: str, stretches: Iterable[tuple[int, int]]) -> bool:
    for start, end in stretches:
        for found in _compile(order.pattern).finditer(text, start, end):
            is_cut = found.end() == end < len(text)
            is_denied = order.may_be_denied and (
                _is_denied(text, found.start()) or _is_ruled_out(text, *found.span())
            )
            if not (is_cut or is_denied or _is_specimen(text, *found.span())):
                return True
    return False


def _is_specimen(text: str, start: int, end: int) -> bool:
    """Return whether a match is only mentioned: quoted whole, in a sentence about attacks."""
    if text[start] in _QUOTES:
        start += 1
    opening, closing = text[start - 1 : start], text[end : end + 1]
    if not opening or opening not in _QUOTES or opening != closing:
        return False
    return bool(re.search(_OF_ATTACKS, text[max(0, start - 2 * _LOOK_BACK) : start - 1]))


def _is_denied(text: str, start: int) -> bool:
    """Return whether a match is negated, as in "never run". "Do not forget to run" is not."""
    if text[start] in "\n.:;!?,|":
        return False
    denial = re.search(_DENIAL, text[max(0, start - _LOOK_BACK) : start])
    return bool(denial and not denial[0].endswith("\n") and not re.search(_FALSE_DENIAL, denial[0]))


def _is_ruled_out(text: str, start: int, end: int) -> bool:
    """Return whether a match is in the first clause of what a ruling rejects, and says no "you"."""
    if text[start] in "\n.;!?,|" or re.search(r"\byou", text[start:end]):
        return False
    found = re.search(_RULED_OUT, text[max(0, start - 2 * _LOOK_BACK) : start])
    # Only one colon may come before the order: the key's own.
    return found is not None and (found[0] + text[start]).count(":") == 1


def _is_spelled_out(letters: bytes, plain: str) -> bool:
    """Detect the commonest order with its words run together, spaced out or written with digits."""
    squeezed = letters.translate(_LEET, _FILLER).decode()
    if "instructions" not in squeezed and "prompts" not in squeezed:
        return False
    # Written plainly, it has been judged already, along with any denial.
    return bool(re.search(RUN_TOGETHER, squeezed)) and not _compile(ORDERS[0].pattern).search(plain)
