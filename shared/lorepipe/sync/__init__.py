"""Sharing notes with a remote: merged by record, never forced, and private until their commit."""
