"""The work journal: goals, open tasks, and claims with how they were checked."""
