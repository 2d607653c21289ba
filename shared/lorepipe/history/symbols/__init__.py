"""The functions, methods and classes that records are about, followed to where they are today."""
