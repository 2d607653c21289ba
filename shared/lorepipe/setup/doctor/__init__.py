"""Proving each link of the set-up by running it. `checkup.EXAMINATIONS` lists the links."""
