"""Pure rules: shell analysis, verdicts and redaction."""
