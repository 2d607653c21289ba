"""The functions, methods and classes of a source file."""
