"""From what was said while working, to records in git."""
