"""One module per executable: read arguments, call the library, write lines."""
