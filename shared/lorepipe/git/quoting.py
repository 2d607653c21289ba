"""File names as git quotes them: in the manner of C, when they hold unusual bytes."""

import re

_LETTERS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")


def unquote(name: bytes) -> bytes:
    if len(name) > 1 and name.startswith(b'"') and name.endswith(b'"'):
        return re.sub(rb"\\([0-3][0-7][0-7]|.)", _unescape, name[1:-1])
    return name


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8)]) if len(code) == 3 else code.translate(_LETTERS)
