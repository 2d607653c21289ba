"""Checking the journal's claims."""
