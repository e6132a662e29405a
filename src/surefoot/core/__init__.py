"""Pure values: the plan, events, questions and the fold. No I/O."""
