"""Briefing whoever takes the work up."""
