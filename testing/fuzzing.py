"""Damaged forms of a sample, and the long fuzz: `python -m testing.fuzzing SECONDS [PARSER...]`.

That needs atheris, which steers by coverage. It saves an input that breaks a parser as `crash-*`.
"""

import json
import random
import sys
import tempfile
from itertools import cycle
from pathlib import Path

SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"'`\\|:#<>[]{}()*-+@=,/~$\x1b\x7f\x85\xc3\xff"),
    *map(str.encode, ["\n\n", "\n ", *"\u2028\ufeffİß²٣語😀"]),
    *(b"\\ud83d", b"\\u0000", b"\\400", b"1e999", b"-1", b"0", b"9" * 20, b"9" * 5000, b"[" * 2000),
]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, "", "\0", "\ud83d", "{", [], [[]], [None], {}]


def damaged(sample, chance):
    """A few cuts, copies and insertions. JSON is as often kept whole, but given odd values."""
    if chance.random() < 0.5 and (values := _json_values(sample)):
        for _ in range(chance.randint(1, 2)):
            holder, key = chance.choice(list(_slots(values)))
            holder[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))
        return "".join(f"{json.dumps(value)}\n" for value in values).encode()
    raw = bytearray(sample)
    for _ in range(chance.randint(1, 5)):
        start, other = chance.randint(0, len(raw)), chance.randint(0, len(raw))
        inserted = chance.choice([b"", raw[other : other + 40], *chance.choices(SPLINTERS, k=4)])
        raw[start : start + chance.choice([0, 0, 0, 1, 1, 4, 40, len(raw)])] = inserted
    return bytes(raw)


def nested(sample, depth):
    """JSON with each of its values in turn replaced by arrays or objects, nested this deep."""
    values = _json_values(sample)
    nests = cycle(["[" * depth + "]" * depth, '{"a":' * depth + "1" + "}" * depth])
    for (holder, key), nest in zip(list(_slots(values)), nests, strict=False):
        held, holder[key] = holder[key], "<nest>"
        yield "".join(f"{json.dumps(v)}\n" for v in values).replace('"<nest>"', nest).encode()
        holder[key] = held


def _json_values(raw):
    for pieces in ([raw], raw.splitlines()):
        try:
            return [json.loads(piece) for piece in pieces]
        except (ValueError, RecursionError):
            continue
    return []


def _slots(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _slots(value)


def main(seconds, *names):
    """An input's first byte picks its parser, so that one run serves them all."""
    import atheris

    with atheris.instrument_imports(include=["lorepipe"]):
        from testing.parsers import PARSERS
    parsers = [PARSERS[name] for name in names or PARSERS]

    def attempt(raw):
        if raw:
            parsers[raw[0] % len(parsers)].survive(raw[1:])

    def mutate(raw, most, seed):
        rest = damaged(raw[1:], random.Random(seed)) if seed % 2 else atheris.Mutate(raw[1:], most)
        return (raw[:1] + rest)[:most]

    with tempfile.TemporaryDirectory() as corpus:
        for number, parser in enumerate(parsers):
            for at, sample in enumerate(parser.samples):
                Path(corpus, f"{number}-{at}").write_bytes(bytes([number]) + sample)
        flags = [f"-max_total_time={seconds}", "-timeout=30", "-max_len=8192"]
        atheris.Setup(["fuzz", corpus, *flags], attempt, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
