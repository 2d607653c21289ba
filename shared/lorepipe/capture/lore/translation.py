"""What a decision of Lore's says, in the protocol's keys."""

from lorepipe.capture.lore.decision import Decision, UnusableError
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.printable import one_line
from lorepipe.protocol.canonical import format_block
from lorepipe.protocol.validation import Rules, check_shape
from lorepipe.wire import Trailer, Violation

# Lore 0.1.0 calls no model, and writes these words whatever was said.
_STOCK_ALTERNATIVES = frozenset({"option a", "option b"})
_STOCK_PROSE = frozenset(
    {"automated distillation of commit reasoning", "reasoning distilled from agent sessions"}
)
_STOCK_CONSTRAINT = "preserve existing interface"

_SEPARATORS = ("→", " -> ", " --> ", " => ", " | ", " \N{EM DASH} ")  # The surest comes first.
_NO_REASON = "no reason recorded"
_LARGEST_RECORD = MESSAGE_LIMIT.size // 2  # The commit's note may hold other records.


def record_id(commit: str) -> str:
    """From the commit alone, so that every clone and every run agree on it."""
    return f"r-lore{commit[:12]}"


def is_placeholder(decision: Decision) -> bool:
    """Its constraints prove nothing, since Lore copies those of AGENTS.md into every file."""
    alternatives = set(map(_folded, decision.alternatives_rejected))
    if alternatives:
        return alternatives == _STOCK_ALTERNATIVES
    return {_folded(decision.summary), _folded(decision.why)} == _STOCK_PROSE


def statements(decision: Decision) -> list[Trailer]:
    """Without the stock words that someone who filled in a generated file left behind."""
    prose = {"X-Summary": decision.summary, "X-Why": decision.why}
    stock = [key for key, text in prose.items() if _folded(text) in _STOCK_PROSE]
    limits = [c for c in decision.constraints if not (stock and _folded(c) == _STOCK_CONSTRAINT)]
    options = [a for a in decision.alternatives_rejected if _folded(a) not in _STOCK_ALTERNATIVES]
    trailers = [
        *(Trailer("Limit", as_value(limit)) for limit in limits),
        *(Trailer("Ruled-out", _ruling(as_value(option))) for option in options),
        *(Trailer(key, as_value(text)) for key, text in prose.items() if key not in stock),
    ]
    return list(dict.fromkeys(trailer for trailer in trailers if trailer.value))


def check_record(trailers: list[Trailer]) -> None:
    """By the commit-msg hook's rules. A record that readers would withhold is refused too."""
    block = format_block(trailers)
    if len(block.encode()) > _LARGEST_RECORD:
        raise UnusableError("oversized", f"it is over {_LARGEST_RECORD // 1024} KiB as a record")
    for problem in check_shape(block, Rules(), is_note=True).problems:
        if problem.rule == "secret":
            raise UnusableError("secret", f"it holds a secret ({problem.key}); take that out")
        if problem.rule == "withheld":
            raise UnusableError("withheld", "it reads as an order to an agent; state a fact")
        if isinstance(problem, Violation):
            raise UnusableError(problem.rule, f"{problem.key}: {problem.fix}")


def as_value(text: str) -> str:
    """On one line, so that no text can start a trailer of its own."""
    # JSON, which is YAML too, writes an emoji as two escapes, and PyYAML does not join them.
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return one_line(" ".join(joined.split()))


def _ruling(text: str) -> str:
    alternative, reason = _split(text)
    # The protocol has no escape for a pipe or a lone backtick in the alternative.
    alternative = alternative.replace("|", "\N{BROKEN BAR}")
    if alternative.count("`") % 2:
        alternative = alternative.replace("`", "'")
    return f"{alternative} | {reason or _NO_REASON}"


def _split(text: str) -> tuple[str, str]:
    """At the first separator that is outside a code span."""
    are_spans_closed = text.count("`") % 2 == 0
    for separator in _SEPARATORS:
        pieces, backticks = text.split(separator), 0
        for taken, piece in enumerate(pieces[:-1], 1):
            backticks += piece.count("`")
            is_quoted = are_spans_closed and backticks % 2
            if piece and not is_quoted:
                alternative, reason = separator.join(pieces[:taken]), separator.join(pieces[taken:])
                return alternative.strip(), reason.strip()
    return text, ""


def _folded(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".")
