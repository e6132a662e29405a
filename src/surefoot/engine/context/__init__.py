"""All that the model is told."""
