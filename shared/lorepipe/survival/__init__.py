"""Keeping records through squashes and rewrites, and across clones."""
