"""Carrying records through a squash."""
