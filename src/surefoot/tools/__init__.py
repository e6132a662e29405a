"""The one route every action takes: validate, gate, record, run, redact, record."""
