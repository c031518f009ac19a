"""One module per command, each exporting `command`. They import heavy libraries only when they run."""
