"""Open a transcript, and tell its format from its content: a host's JSON, or plain text."""

import codecs
import re
from collections.abc import Callable, Iterator

from lorepipe.errors import LorepipeError
from lorepipe.protocol.secrets import count_open_private, strip_private
from lorepipe.text import STRAY_BYTES, decode
from lorepipe.transcripts import claude, codex, copilot, gemini, qwen
from lorepipe.transcripts.source import (
    CHUNK,
    Extent,
    MessageList,
    Rows,
    TranscriptFile,
    open_source,
    source_of,
)
from lorepipe.transcripts.turns import (
    Conversation,
    Speaker,
    Turn,
    make_result,
    pieces,
    split_prompt,
    strings_in,
)
from lorepipe.wire import Gap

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

Reader = Callable[[Rows], Iterator[Turn]]

_UNOPENED = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd",  # As Codex keeps its older rollouts.
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"PK\x03\x04": "a zip archive",
    b"SQLite format 3": "a database",
    b"%PDF-": "a PDF file",
}
_SNIFFED = 8000
_JSON_START = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+"')


def open_transcript(path: str) -> Conversation:
    """Open the transcript in a file, where `-` is stdin."""
    return _Transcript(open_source(path))


def transcript_of(text: str) -> Conversation:
    """Open a transcript that is already in memory."""
    return _Transcript(source_of(text))


class _Transcript:
    def __init__(self, source: TranscriptFile) -> None:
        self._source = source
        self._read = _detect(source)
        self.gaps: list[Gap] = []

    def __iter__(self) -> Iterator[Turn]:
        rows = Rows(self._source)
        for turn in _without_private(self._read(rows), rows):
            # A command may succeed in silence.
            if turn.command or (turn.text and not turn.text.isspace()):
                yield turn
        self.gaps = rows.gaps


def _read_labelled(source: TranscriptFile, unlabelled: Speaker = "person") -> Iterator[Turn]:
    """Read plain text whose labels say who spoke.

    Text before any label counts as the person's, since it is they who handed it in.
    """
    is_export = _REPLY_SIGN in source.read(0, CHUNK)
    labels = re.compile(rf"(?im)^(?:{_FENCE}|{_SIGN if is_export else _LABEL})")
    speaker, line, in_fence = unlabelled, 1, False
    for piece in pieces(_decode_chunks(source)):
        position, block = 0, re.sub(_COLOUR, "", piece) if "\x1b" in piece else piece
        for label in labels.finditer(block):
            if label["fence"]:
                in_fence = not in_fence
            elif not in_fence:
                yield from _split_passage(speaker, block[position : label.start()], line)
                line += block.count("\n", position, label.end())
                speaker, position = next(name for name in _NAMES if label[name]), label.end()
        yield from _split_passage(speaker, block[position:], line)
        line += block.count("\n", position)


def _is_labelled(line: str) -> bool:
    return bool(re.match(f"(?i){_LABEL}", line))


def _decode_chunks(source: TranscriptFile) -> Iterator[str]:
    texts = codecs.iterdecode(source.chunks(), "utf-8", STRAY_BYTES)
    return (text.replace("\r\n", "\n").removesuffix("\r") for text in texts)


def _split_passage(speaker: Speaker, text: str, line: int) -> Iterator[Turn]:
    """Yield a passage's turn, or several if the host put blocks into the person's message."""
    if speaker != "person" or "<" not in text:
        yield _turn(speaker, text, line)
        return
    position = 0
    for part in split_prompt(line, text):
        start = max(text.find(part.text, position), position)
        line, position = line + text.count("\n", position, start), start
        yield _turn(part.speaker, part.text, line)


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


def _without_private(turns: Iterator[Turn], rows: Rows) -> Iterator[Turn]:
    """Yield turns without their `<private>` text. In JSON, an open tag ends with its row."""
    depth, line, is_plain = 0, 0, False
    for turn in turns:
        is_plain = turn.last_line is not None
        if turn.line != line and not (is_plain and depth):
            depth, line = 0, turn.line
        for piece in rows.restore(turn):
            text = "<private>" * depth + piece.text
            piece.text, depth = strip_private(text), count_open_private(text)
            piece.command = piece.command and strip_private(piece.command)
            yield piece
    if depth and is_plain:
        rows.lose("private-unclosed", line)


def _detect(source: TranscriptFile) -> Reader:
    head = source.read(source.start, _SNIFFED)
    if kind := next((kind for mark, kind in _UNOPENED.items() if head.startswith(mark)), None):
        raise LorepipeError(f"{source.name} is {kind}, not text; unpack or export it first")
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > len(head) // 20:
        raise LorepipeError(f"{source.name} is not text; name a transcript in JSON or plain text")
    starts_as_json = _JSON_START.match(head)
    if starts_as_json and _messages(source).is_found:
        return _read_document
    rows = Rows(source)
    has_objects = False
    for span in rows.lines():
        row = rows.decode(span)
        for host in (codex, copilot, qwen, gemini, claude):
            if host.recognises(row):
                read: Reader = host.read
                return read
        has_objects = has_objects or bool(row)
        if not row and not _may_precede_rows(source, span):
            is_one_value = starts_as_json and _ends_as_json(source)
            return _read_unknown_document if is_one_value else _read_text
    return _read_unknown_rows if has_objects or starts_as_json else _read_text


def _may_precede_rows(source: TranscriptFile, span: Extent) -> bool:
    """Whether a line is blank, a torn row, or a stray first line such as `tail -c` leaves."""
    line = source.read(span.start, min(span.end, span.start + _SNIFFED))
    if line.isspace() or line.startswith(b'{"'):
        return True
    row_follows = source.read(span.end, span.end + 2) == b'{"'
    return span.line == 1 and row_follows and not _is_labelled(decode(line))


def _ends_as_json(source: TranscriptFile) -> bool:
    return source.read(max(source.end - 16, 0), source.end).rstrip().endswith((b"}", b"]"))


def _messages(source: TranscriptFile) -> MessageList:
    is_array = source.read(source.start, _SNIFFED).lstrip().startswith(b"[")
    return MessageList(source, Extent(1, source.start, source.end), depth=0 if is_array else 1)


def _read_text(rows: Rows) -> Iterator[Turn]:
    return _read_labelled(rows.source)


def _read_document(rows: Rows) -> Iterator[Turn]:
    """Read one value that holds all messages: Gemini's older chats, or a list of roles."""
    messages, session, line = _messages(rows.source), claude.Session(rows), 1
    has_rows = is_known = False
    for span in messages:
        line, row, has_rows = span.line, rows.decode(span), True
        if gemini.recognises(row):
            is_known = True
            yield from gemini.read_message(line, row)
        elif claude.recognises(row):
            is_known = True
            yield from session.turns(line, row)
        elif is_known:
            rows.skip(line, row)
    if has_rows and not is_known:
        yield from _read_unknown_document(rows)
    if not messages.is_whole:
        rows.lose("transcript-cut", line)


def _read_unknown_rows(rows: Rows) -> Iterator[Turn]:
    """Read rows of no known host as a tool's output, which is trusted least."""
    for line, row in rows:
        rows.lose("unknown-format", line)
        yield make_result(line, strings_in(row))


def _read_unknown_document(rows: Rows) -> Iterator[Turn]:
    rows.lose("unknown-format", 1)
    return _read_labelled(rows.source, unlabelled="tool")
