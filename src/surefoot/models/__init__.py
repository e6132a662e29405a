"""Model providers and the embedded model."""
