"""Finds credentials in text on its way into git, and masks them on every way out.

Text that someone put between `<private>` tags is removed here too.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
PRIVATE = "[private]"
_SHOWN = 4
_SIGNS = bytes.maketrans(b":", b"=")

_PLACEHOLDER = (
    r"(?i)example|placeholder|redacted|change[_-]?me|dummy|your[_-]|not[_-]?a?[_-]?real|[_-]here$"
    r"|(?<![a-z0-9])fake|x{6}|^x+$|0{12}|\*\*\*|\.\.\.|\u2026|^<.*>$|\$[{(]|\{\{|^\{.*\}$"
    r"|^(?-i:[$%][A-Z_][A-Z0-9_]*%?|\$[a-z_]+|%s|%\(.*)$"
)
_STAND_IN = (
    r"(?i)\W*+(?:(?:my|some|the|an?|user|db|api|access|auth|test|super|top|wrong|bad)[_-]?)*"
    r"(?:pass(?:word|wd|phrase)?|pwd?|s[e3]cr[e3]t|token|key|x-oauth-basic|foo|ba[rz]|qu+x|foobar"
    r"|test|user(?:name)?|[a-z]{0,3})\W*+"
)
_WORDS = (
    r"(?:(?=[A-Z]?[a-z]{0,4}[aeiouy]|[AEIOU])[A-Z]?[a-z]{2,14}+(?![a-z])|[A-Z]{1,14}+\d{0,3}+(?![^\W_])"
    r"|\d{1,8}+(?!\d)|[\W_](?:[a-z]{1,5}+(?![^\W_]))?|v\d)++"
)
# Alone in backticks, the tag is only mentioned.
_PRIVATE_TAG = r"(?i)(?!(?<=`)<private>`)<(/?)private(?:\s[^<>]{0,200}+)?>"
_RUN = b"a" * 16
_RUN_BYTES = b"_+-0123456789" + bytes([*range(65, 91), *range(97, 123)])
_SHAPES = bytes(97 if code in _RUN_BYTES else 32 for code in range(256))
_PREFIX_REACH = 64
_CODE = r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.\w+)+|[A-Z]+\d*(?:_[A-Z]+\d*)+|(?:[~.]*/|\w+://).*"
# A token may follow a typed `\n` or a percent-encoded character, but is no part of a longer word.
_SK = r"sk-(?:(?<![A-Za-z0-9]...)|(?<=\\[nt]...)|(?<=%[0-9A-F]{2}...)|(?<=[\[\d]m...))"
_BOUNDARY = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[0-9A-F]{2})|(?<=[\[\d]m))"
_ASSIGNED = r"""["']?[ \t]{0,8}(?P<sign>:=|=>|[:=])[ \t]{0,8}(?P<quote>["'`]?)"""


class Secret(NamedTuple):
    kind: str
    line: int
    masked: str
    """Enough to find it by, and safe to show."""


def _is_token(found: re.Match[str]) -> bool:
    """Tell a token from a name such as `sk-learn-compatible-estimators`."""
    return not re.fullmatch(r"(?:[a-z]{1,14}+\d?(?:[-_]|$))++", found["secret"])


def _is_password(found: re.Match[str]) -> bool:
    password = found["secret"]
    return password.lower() != found["user"].lower() and not re.fullmatch(_STAND_IN, password)


def _is_credential(found: re.Match[str]) -> bool:
    """Tell an assigned credential from the prose and code that also assign to `token`."""
    value = found["secret"].rstrip(".)]}")
    if re.fullmatch(_CODE, value) or re.fullmatch(_STAND_IN, value):
        return False
    is_password = found["name"].lower().startswith("p")
    mixes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value))
    if found["quote"] in ("'", '"') and is_password and found["sign"] != ":":
        return True
    if re.fullmatch(r"(?:[a-z]++\d{0,3}+[-_/])++[a-z]++\d{0,3}", value):
        return False  # Words, as in `base64-encoded`.
    if is_password or found["quote"] in ("'", '"'):
        return mixes >= 1
    return len(value) >= 12 and mixes >= (2 if found["sign"] == ":" else 1)


class _Kind(NamedTuple):
    name: str
    cues: tuple[str, ...]
    """One of these is in the text as `_skim` leaves it, or the pattern is not even compiled."""
    pattern: str
    is_real: Callable[[re.Match[str]], bool] = bool


_KINDS = (
    _Kind(
        "private-key-block",
        ("privatekey",),
        r"(?m)(?P<secret>-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z0-9 ]{1,40}-----"
        r"|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++|(?=[ \t\r]*+$)))",
    ),
    _Kind(
        "aws-access-key-id",
        ("akia", "asia"),
        r"(?P<secret>A[KS]IA(?<![A-Z0-9]....)[A-Z0-9]{16})(?![A-Z0-9])",
    ),
    _Kind(
        "aws-secret-access-key",
        ("awssecret", "aws_secret", "aws-secret", "secretaccess", "secret_access"),
        r"(?i)(?:aws[_ -]?secret(?:[_ -]?access)?(?:[_ -]?key)?|secret_?access_?key)"
        r"""(?: is)?[ \t"'`:=>]{1,12}(?P<secret>[A-Z0-9/+]{40,}+)""",
    ),
    _Kind(
        "github-token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
        r"(?P<secret>gh[pousr]_[A-Za-z0-9]{30,}+)",
    ),
    _Kind(
        "github-fine-grained-pat", ("github_pat_",), r"(?P<secret>github_pat_\w{22,}+)", _is_token
    ),
    _Kind("anthropic-api-key", ("sk-ant-",), rf"(?P<secret>{_SK}ant-[\w-]{{20,}}+)", _is_token),
    _Kind(
        "openai-api-key",
        ("sk-",),
        rf"(?P<secret>{_SK}(?!ant-|ssh-|ecdsa-)[\w-]{{20,}}+)",
        _is_token,
    ),
    _Kind(
        "slack-token", ("xox", "xapp-"), r"(?P<secret>(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{9,}+)"
    ),
    _Kind(
        "url-embedded-credentials",
        ("=//",),
        r"""://(?P<user>[^\s:/?#\["]{0,256}+):(?P<secret>[^\s/"]{1,512})@(?=[\w\[])""",
        _is_password,
    ),
    _Kind(
        "generic-credential-assignment",
        ("password=", "passwd=", "passphrase=", "secret=", "token=", "key="),
        r"(?ai)(?P<name>pass(?:word|wd|phrase)|secret|token|(?:api|access|auth|secret)[_ -]?key)"
        + _ASSIGNED
        + r"""(?P<secret>[^\s"'`,;=:][^\s"'`,;]{7,}+)""",
        _is_credential,
    ),
    _Kind(
        "generic-credential-assignment",
        ("--pass", "--secret", "--token", "--api", "bearer"),
        r"(?ai)(?:--|\b(?=bearer [\w./+-]{20}))"
        r"(?P<name>pass(?:word|phrase)|secret|token|api[_-]?key|bearer)"
        r"""(?P<sign> ) {0,8}(?P<quote>["']?)(?P<secret>[^\s"'`,;=:-][^\s"'`,;]{7,}+)""",
        _is_credential,
    ),
)
# Every record is searched for cues, and one search for a part that several share rules them out.
_SHARED_PARTS = ("_", "--", "secret", "pass", "sk-", "key")
_CUES_BY_PART: dict[str, list[str]] = {}
for _cue in (cue for kind in _KINDS for cue in kind.cues):
    _part = next((part for part in _SHARED_PARTS if part in _cue), _cue)
    _CUES_BY_PART.setdefault(_part, []).append(_cue)


def find_secrets(text: str) -> list[Secret]:
    """List the secrets in order of appearance. Placeholders and bare hashes are none."""
    secrets, line, position = [], 1, 0
    for kind, found in _locate(text):
        line += text.count("\n", position, found.start())
        position = found.start()
        secrets.append(Secret(kind, line, found[0][:_SHOWN] + ELLIPSIS))
    return secrets


def mask(text: str) -> str:
    """Mask secrets and private text. A token keeps four characters, and a password none."""
    if "</" in text:
        text = strip_private(text, unclosed=False)
    pieces: list[str] = []
    position = 0
    for _, found in _locate(text):
        start, end = found.span("secret")
        has_prefix = start == found.start() and found.groupdict().get("body") != found[0]
        shown = _SHOWN if has_prefix else 0
        if end > position:
            pieces += text[position : start + shown], ELLIPSIS
            position = end
    return "".join([*pieces, text[position:]]) if pieces else text


def strip_private(text: str, *, unclosed: bool = True) -> str:
    """Replace what stands between `<private>` tags with a marker, keeping the number of lines.

    Tags may nest. With `unclosed`, one that is never closed hides the rest of the text.
    """
    if "<" not in text:
        return text
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    for tag in re.finditer(_PRIVATE_TAG, text):
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            spans.append((opened.pop(), tag.end()))
    if opened and unclosed:
        spans.append((opened[0], len(text)))
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += text[position:start], PRIVATE, "\n" * text.count("\n", start, end)
            position = end
    return "".join([*pieces, text[position:]])


def count_open_private(text: str) -> int:
    """Count the `<private>` tags that are still open at the end of the text."""
    depth = 0
    for tag in re.finditer(_PRIVATE_TAG, text):
        depth = max(depth + (-1 if tag[1] else 1), 0)
    return depth


def _locate(text: str) -> list[tuple[str, re.Match[str]]]:
    """Find each secret once. Where two overlap, the wider and then the more specific wins."""
    located: list[tuple[str, re.Match[str]]] = []
    for kind, found in sorted(_find_candidates(text), key=_extent):
        if not located or found.end("secret") > located[-1][1].end("secret"):
            located.append((kind, found))
    return located


def _extent(candidate: tuple[str, re.Match[str]]) -> tuple[int, int]:
    start, end = candidate[1].span("secret")
    return start, -end


def _skim(text: str) -> str:
    """Return the text in lower case, with `:` as `=`, and without blanks or quotes."""
    return text.encode("ascii", "replace").lower().translate(_SIGNS, b" \t\"'").decode()


def _find_candidates(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    skimmed = _skim(text)
    possible = [cue for part, cues in _CUES_BY_PART.items() if part in skimmed for cue in cues]
    present = {cue for cue in possible if cue in skimmed}
    for kind in [kind for kind in _KINDS if not present.isdisjoint(kind.cues)] if present else ():
        for found in re.finditer(kind.pattern, text):
            if not re.search(_PLACEHOLDER, found["secret"]) and kind.is_real(found):
                yield kind.name, found
    if surroundings := " ".join(_find_long_words(text)):
        from lorepipe.protocol.vendor_keys import list_patterns

        for name, pattern in list_patterns(surroundings):
            for found in re.finditer(f"{_BOUNDARY}(?P<secret>{pattern})", text):
                if _looks_random(found["body"]) and not re.search(_PLACEHOLDER, found["secret"]):
                    yield name, found


def _find_long_words(text: str) -> Iterator[str]:
    """Yield each word that is long enough for a key, with what precedes it. No pattern is used."""
    raw = text.encode("ascii", "replace")
    shape, end = raw.translate(_SHAPES) + b" ", 0
    while (start := shape.find(_RUN, end)) >= 0:
        end = shape.find(b" ", start)
        word = raw[start:end]
        is_hash = not word.strip(b"0123456789abcdef") and raw[start - 1 : start] != b"."
        if not is_hash and word.strip(b"abcdefghijklmnopqrstuvwxyz_-"):
            yield text[max(start - _PREFIX_REACH, 0) : end]


def _looks_random(body: str) -> bool:
    """Tell a key from an identifier that starts as keys do, and from `aaaa` or `12345678`."""
    in_sequence = sum(ord(other) - ord(one) in (0, 1) for one, other in pairwise(body))
    is_varied = len(set(body)) > 4 and in_sequence < 0.8 * len(body)
    return is_varied and not re.fullmatch(_WORDS, body)
