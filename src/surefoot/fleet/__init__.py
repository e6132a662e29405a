"""Runbooks and rollouts."""
