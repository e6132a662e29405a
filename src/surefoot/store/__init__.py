"""What lives on the operator's disk: the event log, backups and settings."""
