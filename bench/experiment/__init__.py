"""Does a record in front of an agent change the code that it writes? See README.md."""
