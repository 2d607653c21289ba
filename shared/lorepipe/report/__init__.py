"""Findings as documents: for a pull request, a code scanner or a browser."""
