"""Does a record in front of an agent change the code that it writes? See docs/experiment.md."""
