"""Text as a model would read it, without the disguises that hide words from a pattern."""

import re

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
_LATIN = str.maketrans(_LOOK_ALIKES)


def unveil(text: str) -> str:
    """Lower case, without accents, styled letters, terminal escapes or invisible characters."""
    if "\x1b" in text or "\x9b" in text:
        text = re.sub(_TERMINAL_ESCAPE, "", text)
    plain = text if _is_usual(text) else re.sub(_UNUSUAL, _unveil_run, text)
    return re.sub("  +", " ", plain.lower()) if "  " in plain else plain.lower()


def _is_usual(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _USUAL)


def _unveil_run(run: re.Match[str]) -> str:
    return run[0].translate(_PLAIN)


def latinise(unveiled: str) -> str:
    """Letters of other scripts as the Latin ones that they look like."""
    return unveiled if unveiled.isascii() else unveiled.translate(_LATIN)
