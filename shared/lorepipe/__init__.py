"""The library behind the lorepipe tools. Only `lorepipe.wire` is public."""

__version__ = "0.2.0"
