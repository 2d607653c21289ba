"""How much a host hook may say, and how long it may index."""

from argparse import ArgumentTypeError

from msgspec import Struct

from lorepipe.cli import numbers
from lorepipe.delivery.briefing import CHARACTERS_PER_TOKEN, DEFAULT_BUDGET
from lorepipe.git.config import Config
from lorepipe.hosts.events import Host

INDEX_SECONDS = 2.0


class Budgets(Struct):
    tokens: int | None = None
    index_seconds: float = INDEX_SECONDS
    spent: int = 0
    """Tokens that the answer holds already."""

    def after(self, said: str) -> "Budgets":
        spent = len(said) // CHARACTERS_PER_TOKEN + 1 if said else 0
        return Budgets(self.tokens, self.index_seconds, self.spent + spent)

    def tokens_for(self, host: Host, config: Config | None) -> tuple[int, str]:
        """The budget, and what is wrong with the setting if it had to be passed over."""
        tokens, problem = self.tokens, ""
        if tokens is None and config and (configured := config.get("commitlore.injectbudget")):
            try:
                tokens = numbers.count(configured.strip())
            except ArgumentTypeError as error:
                problem = f"commitlore.injectBudget: {error}, so {DEFAULT_BUDGET} is used"
        return min(tokens or DEFAULT_BUDGET, host.most_tokens) - self.spent, problem
