"""Runbooks and host lists as files."""
