"""One module per command, each with `run(arguments)`, which returns the exit code."""
