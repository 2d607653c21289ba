"""Splits English text into sentences, words and stems."""
