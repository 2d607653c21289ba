"""The only door to git, and readers of the text that git writes."""
