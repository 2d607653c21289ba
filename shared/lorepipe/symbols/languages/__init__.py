"""What counts as a symbol in each language. A module offers one `Language` per grammar."""
