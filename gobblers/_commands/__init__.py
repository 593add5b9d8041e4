"""One module for each command, with a `main(arguments)`. Each is imported only when run."""
