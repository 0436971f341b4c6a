"""The command line. A command parses, calls a method of `Project`, and prints."""
