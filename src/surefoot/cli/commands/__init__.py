"""What each subcommand does. `args/table.py` names the functions."""
