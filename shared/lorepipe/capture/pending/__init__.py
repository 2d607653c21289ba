"""Captures that wait for their commit, or for a person."""
