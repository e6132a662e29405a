"""Hosts reached through OpenSSH's own client."""
