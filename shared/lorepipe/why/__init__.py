"""Answers "why is it like this?" from commit messages, records and decision documents."""
