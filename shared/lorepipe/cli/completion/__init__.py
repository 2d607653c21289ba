"""Completion scripts for shells, written from argparse's parsers, so that Tab starts no Python."""
