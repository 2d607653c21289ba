"""Moved to `lorepipe.cache`."""

from lorepipe.cache import Row as Row
from lorepipe.cache import Store as Store
