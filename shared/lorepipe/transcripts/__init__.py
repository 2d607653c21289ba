"""Conversations between people and coding agents, as each host stores them."""
