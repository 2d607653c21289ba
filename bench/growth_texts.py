"""Ways to grow a small sample to any size: one long line, many short lines, many paragraphs."""

import re
from functools import partial
from itertools import count

UNITS = (b"a", b" ", b"redis ", b"w%x ", b"not (`a.", b"\n")


def growths(sample):
    """Named functions from a size to a text. Each repeats one part of the sample, in its place."""
    yield "the whole, repeated", partial(grown, b"", _numbered(sample), b"")
    yield "the whole, varied but for its ids", partial(grown, b"", _varied(sample) + b"\n", b"")
    for number, line in enumerate(re.finditer(rb".+\n?", sample), 1):
        before, after = sample[: line.start()], sample[line.end() :]
        own = _numbered(line[0])
        for name, unit in (("repeated", _plain(line[0])), ("varied", own), ("apart", own + b"\n")):
            yield f"line {number}, {name}", partial(grown, before, unit, after)
        # In JSON, the last string of a line is the one that is read.
        strings = list(re.finditer(rb'"[^"]{12,}"', line[0]))
        cut = line.start() + (strings[-1].end() - 1 if strings else len(line[0].rstrip()))
        words = strings[-1][0][1:-1] if strings else line[0].strip()
        for unit in (*UNITS, _plain(words) + b" "):
            grow = partial(grown, sample[:cut], unit, sample[cut:])
            yield f"line {number}, lengthened by {unit[:20].decode(errors='replace')!r}", grow


def _plain(text):
    return text.replace(b"%", b"")


def _varied(text):
    return _plain(text).replace(b"cookie holds", b"cookie%x holds")


def _numbered(text):
    """With a counter in its ids, or else in its last long word, so that no two copies are equal."""
    plain = _plain(text)
    counted = re.sub(rb"\b(r-[a-z]+|t(?=\d))", rb"\1%x", plain)
    last = list(re.finditer(rb"[a-z]{4,}+", plain))[-1:]
    if counted == plain and last:
        return plain[: last[0].end()] + b"%x" + plain[last[0].end() :]
    return counted


def grown(before, unit, after, size):
    room = size - len(before) - len(after)
    if b"%x" not in unit:
        return before + unit * (room // len(unit)) + after
    text = bytearray(before)
    for number in count():
        copy = unit.replace(b"%x", b"%x" % number)
        if (room := room - len(copy)) < 0:
            break
        text += copy
    return bytes(text + after)
