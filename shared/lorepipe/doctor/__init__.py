"""Checks that try each link of the set-up."""
