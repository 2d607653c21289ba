"""Checks that prove a set-up by running each part of it."""
