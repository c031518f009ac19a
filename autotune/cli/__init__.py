"""The command line: thin wrappers that parse flags, call the Python API and print."""
