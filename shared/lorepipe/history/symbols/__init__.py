"""The functions, methods and classes that records are about, followed to where they are today."""

from lorepipe.history.symbols.queries import for_target, touching
from lorepipe.history.symbols.target import LineRange, Target, parse_target

__all__ = ["LineRange", "Target", "for_target", "parse_target", "touching"]
