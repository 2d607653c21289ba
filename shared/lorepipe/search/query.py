"""What someone typed. It is only ever text: nothing in it is an operator."""

from collections.abc import Iterable

from lorepipe.errors import LorepipeError
from lorepipe.search.analysis import query_terms, spelling, terms
from lorepipe.search.passages import Passage

_QUOTES = "\"'`"


class Query:
    def __init__(self, text: str, keys: Iterable[str] = ()) -> None:
        """With `keys`, only the values of those keys are read."""
        self.text = text.replace("\0", " ").strip()
        if not self.text:
            raise LorepipeError("the query is empty; give some words to look for")
        self.keys = sorted({key.lower() for key in keys})
        self.terms = query_terms(self.text)
        is_quoted = bool(self.terms) and self.text[0] == self.text[-1] and self.text[0] in _QUOTES
        self.spelling = spelling(self.text[1:-1] if is_quoted else self.text)

    def finds(self, passage: Passage) -> bool:
        if self.spelling in spelling(passage.text):
            return True
        return not set(self.terms).isdisjoint(terms(passage.text))
