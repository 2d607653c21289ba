"""The work journal: where the work stands, and which claims were checked."""
