"""The server behind the workbench page."""
