"""The command line: its table of subcommands, and parsing."""
