"""Broken-server jobs with hidden judges, run in a sandbox. See docs/drills.md."""
