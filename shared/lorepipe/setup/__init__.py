"""Setting a repository up, taking it down again, and proving that it works."""
