"""The agent hosts: their hook payloads, replies and settings."""
