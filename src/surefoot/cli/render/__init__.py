"""Showing events and asking questions: in a terminal, in a log, or as JSON lines."""
