"""Conversations as text, with or without labels that say who spoke."""

import codecs
import re
from collections.abc import Iterator

from lorepipe.decoding import STRAY_BYTES
from lorepipe.transcripts.pieces import pieces
from lorepipe.transcripts.source import CHUNK, Source
from lorepipe.transcripts.turns import Speaker, Turn

_NAMES: dict[Speaker, str] = {
    "person": "user|human|person|developer|me|you",
    "agent": "assistant|agent|ai|model|claude(?: code)?|codex|gemini|cursor|copilot|chatgpt",
    "tool": "(?:tool|function)(?:[ _-](?:result|output|response|call|use))?|system",
}
_NAME = "|".join(f"(?P<{speaker}>{names})" for speaker, names in _NAMES.items())
_LABEL = (
    r"(?:\[[\d:T .Z/-]{4,30}\] ?)?"  # A time.
    r"(?:(?P<heading>#{1,4} )|(?P<bracket>\[))?(?P<bold>\*\*)?"
    rf"(?:{_NAME})(?: ?\([^()\n]{{1,60}}\))?"
    r"(?(bracket)\](?!\():?|(?:\*\*)?(?::(?:\*\*)?|(?(heading)$|(?(bold)$|(?!)))))[ \t]*+"
)
_COLOUR = r"\x1b\[[0-9;]*+m"  # A terminal's log keeps them.
_FENCE = r"(?P<fence>```[^`\n]*+$)"
# Claude Code's `/export` has signs for labels. Elsewhere `>` only starts a quotation.
_REPLY_SIGN = "\n\u23fa ".encode()
_SIGN = r"(?P<person>[>\u276f] )|(?P<tool> *+\u23bf)|(?P<agent>\u23fa )"


def read(source: Source, unlabelled: Speaker = "person") -> Iterator[Turn]:
    """Text before any label is taken for the person's, since it is they who handed it in."""
    is_export = _REPLY_SIGN in source.read(0, CHUNK)
    labels = re.compile(rf"(?im)^(?:{_FENCE}|{_SIGN if is_export else _LABEL})")
    speaker, line, in_fence = unlabelled, 1, False
    for piece in pieces(_decoded(source)):
        position, block = 0, re.sub(_COLOUR, "", piece) if "\x1b" in piece else piece
        for label in labels.finditer(block):
            if label["fence"]:
                in_fence = not in_fence
            elif not in_fence:
                yield _turn(speaker, block[position : label.start()], line)
                line += block.count("\n", position, label.end())
                speaker, position = next(name for name in _NAMES if label[name]), label.end()
        yield _turn(speaker, block[position:], line)
        line += block.count("\n", position)


def is_labelled(line: str) -> bool:
    return bool(re.match(f"(?i){_LABEL}", line))


def _decoded(source: Source) -> Iterator[str]:
    texts = codecs.iterdecode(source.chunks(), "utf-8", STRAY_BYTES)
    return (text.replace("\r\n", "\n").removesuffix("\r") for text in texts)


def _turn(speaker: Speaker, text: str, line: int) -> Turn:
    line += text.count("\n", 0, len(text) - len(text.lstrip()))
    text = text.strip()
    return Turn(
        speaker=speaker,
        kind="result" if speaker == "tool" else "speech",
        text=text,
        line=line,
        last_line=line + text.count("\n"),
    )
