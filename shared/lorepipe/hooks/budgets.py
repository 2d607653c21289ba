"""How much a host hook may say, and how long it may index."""

from argparse import ArgumentTypeError

from msgspec import Struct

from lorepipe.cli import numbers
from lorepipe.delivery.briefing import DEFAULT_BUDGET
from lorepipe.git.config import Config
from lorepipe.hosts.events import Host

INDEX_SECONDS = 2.0


class Budgets(Struct):
    tokens: int | None = None
    index_seconds: float = INDEX_SECONDS

    def tokens_for(self, host: Host, config: Config) -> tuple[int, str]:
        """The budget, and what is wrong with the setting if it had to be passed over."""
        tokens, problem = self.tokens, ""
        if tokens is None and (configured := config.get("commitlore.injectbudget")):
            try:
                tokens = numbers.count(configured.strip())
            except ArgumentTypeError as error:
                problem = f"commitlore.injectBudget: {error}, so {DEFAULT_BUDGET} is used"
        return min(tokens or DEFAULT_BUDGET, host.most_tokens), problem
