"""The tool loop, and the two modes that decide what it is run for."""
