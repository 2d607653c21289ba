"""A repository's memory: the index, and the one query that every route uses."""
