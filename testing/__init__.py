"""Helpers for the tests: real repositories, and the installed tools."""
